package gitproxy

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/go-git/gcfg"
)

const (
	// maxObject bounds the commit, a tree and the .gitmodules that are read. Larger objects are passed over.
	maxObject = 1 << 20
	// The types of a pack's objects. Deltas against an offset are not asked for.
	commitType, treeType, blobType, deltaType = 1, 2, 3, 7
	// linkMode is the mode of a tree's entry for a submodule.
	linkMode = "160000"
)

var (
	typeNames  = map[byte]string{commitType: "commit", treeType: "tree", blobType: "blob"}
	errNotSent = errors.New("the host does not send that commit")
)

// moduleList is what one commit says of its submodules.
type moduleList struct {
	modules []module
	// links has the commit of each submodule, by the last name of its path.
	links map[string]string
}

type module struct{ path, url string }

// fetchModules asks for one commit with no history, and reads the pack only until it has passed .gitmodules. It keeps
// no other file, so a repository of any size takes little memory and no disk.
func fetchModules(ctx context.Context, server host, repo string, offer advertisement, commit string) (moduleList, error) {
	if !commitID.MatchString(commit) {
		return moduleList{}, errNotSent
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answer, err := server.call(ctx, repo, uploadPack, "", payloadOf(fetchRequest(offer, commit)))
	if err != nil {
		return moduleList{}, err
	}
	defer answer.Close()
	// The list of shallow commits and a NAK come before the pack.
	from := bufio.NewReader(answer)
	if skipList(from) != nil {
		return moduleList{}, errNotSent
	}
	line, _ := readPacket(from)
	if !strings.HasPrefix(line, "NAK") {
		return moduleList{}, errNotSent
	}
	pack := &packReader{from: bufio.NewReader(bandReader(from)), hash: sha1.New()}
	if len(commit) == hex.EncodedLen(sha256.Size) {
		pack.hash = sha256.New()
	}
	return pack.findModules(commit)
}

func fetchRequest(offer advertisement, commit string) []byte {
	want := "want " + commit + " side-band-64k no-progress shallow"
	filter := ""
	for _, capability := range offer.capabilities {
		if capability == "filter" {
			filter = packet(fmt.Sprintf("filter blob:limit=%d\n", maxObject))
		}
		// Some hosts refuse a client that does not take their way of acknowledging commits.
		if capability == "filter" || capability == "multi_ack_detailed" || strings.HasPrefix(capability, "object-format=") {
			want += " " + capability
		}
	}
	return []byte(packet(want+"\n") + packet("deepen 1\n") + filter + flush + packet("done\n"))
}

type packReader struct {
	from    *bufio.Reader
	hash    hash.Hash
	inflate io.ReadCloser
	content bytes.Buffer
}

// findModules counts on the order in which git packs: commits, then trees, then files.
func (p *packReader) findModules(commit string) (moduleList, error) {
	var header struct {
		Signature      [4]byte
		Version, Count uint32
	}
	if err := binary.Read(p.from, binary.BigEndian, &header); err != nil {
		return moduleList{}, fmt.Errorf("read the pack: %w", err)
	}
	links := map[string]string{}
	var rootTree, gitmodules string
	for range header.Count {
		kind, id, err := p.next()
		if err != nil {
			return moduleList{}, fmt.Errorf("read the pack: %w", err)
		}
		switch {
		case id == "":
		case id == commit:
			line, _, _ := strings.Cut(p.content.String(), "\n")
			rootTree = strings.TrimPrefix(line, "tree ")
		case id == gitmodules:
			modules, err := parseModules(p.content.Bytes())
			return moduleList{modules: modules, links: links}, err
		case id == rootTree:
			gitmodules = p.readTree(links)
			if gitmodules == "" {
				return moduleList{}, nil
			}
		case kind == treeType:
			p.readTree(links)
		}
	}
	return moduleList{}, errors.New("the host sent .gitmodules, or the folder that holds it, too large or only as a delta")
}

// next reads an object into p.content. The id is empty for a delta and for an object that is too large.
func (p *packReader) next() (kind byte, id string, err error) {
	kind, err = p.readHeader()
	if err != nil {
		return 0, "", err
	}
	if p.inflate == nil {
		p.inflate, err = zlib.NewReader(p.from)
	} else {
		err = p.inflate.(zlib.Resetter).Reset(p.from, nil)
	}
	if err != nil {
		return 0, "", err
	}
	p.content.Reset()
	if _, err := p.content.ReadFrom(io.LimitReader(p.inflate, maxObject)); err != nil {
		return 0, "", err
	}
	beyond, err := io.Copy(io.Discard, p.inflate)
	if err != nil || beyond > 0 || typeNames[kind] == "" {
		return kind, "", err
	}
	p.hash.Reset()
	fmt.Fprintf(p.hash, "%s %d\x00", typeNames[kind], p.content.Len())
	p.hash.Write(p.content.Bytes())
	return kind, hex.EncodeToString(p.hash.Sum(nil)), nil
}

// readHeader passes over an object's size, whose bytes have their top bit set while more follow, and a delta's base.
func (p *packReader) readHeader() (kind byte, err error) {
	b, err := p.from.ReadByte()
	kind = b >> 4 & 7
	for err == nil && b&0x80 != 0 {
		b, err = p.from.ReadByte()
	}
	if err == nil && kind == deltaType {
		_, err = p.from.Discard(p.hash.Size())
	}
	return kind, err
}

// readTree adds the submodules of the tree in p.content to links, and returns the id of its .gitmodules, if any.
func (p *packReader) readTree(links map[string]string) (gitmodules string) {
	entries := p.content.Bytes()
	for {
		label, rest, _ := bytes.Cut(entries, []byte{0})
		if len(rest) < p.hash.Size() {
			return gitmodules
		}
		id := rest[:p.hash.Size()]
		entries = rest[len(id):]
		mode, name, _ := strings.Cut(string(label), " ")
		if mode == linkMode && len(links) < maxSubmodules {
			links[name] = hex.EncodeToString(id)
		} else if name == ".gitmodules" {
			gitmodules = hex.EncodeToString(id)
		}
	}
}

func parseModules(data []byte) ([]module, error) {
	text, err := decodeText(data)
	if err != nil {
		return nil, err
	}
	byName := map[string]module{}
	err = gcfg.ReadWithCallback(strings.NewReader(text), func(section, name, key, value string, _ bool) error {
		if !strings.EqualFold(section, "submodule") {
			return nil
		}
		m := byName[name]
		switch strings.ToLower(key) {
		case "path":
			m.path = value
		case "url":
			m.url = value
		}
		byName[name] = m
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read .gitmodules: %w", err)
	}
	return slices.Collect(maps.Values(byName)), nil
}
