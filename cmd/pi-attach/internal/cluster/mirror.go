package cluster

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/tidwall/gjson"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/handles"
	"github.com/pi-operator/pi-operator/internal/pi/sessionfile"
)

func newHeader(id, cwd string) []byte {
	return sessionfile.Header{Version: sessionfile.Version, ID: id, Time: time.Now(), Cwd: cwd}.Line()
}

// entrySource is the part of a bridge's client that a mirror reads from.
type entrySource interface {
	Entries(context.Context, client.EntriesQuery) (*protocol.EntryPage, error)
}

// mirror keeps a local session file up to date with a conversation in a pod. It only ever appends.
type mirror struct {
	id, path, cwd string
	// last is the newest entry of the file when it had size bytes.
	last protocol.EntryID
	size int64
}

var errDiverged = errors.New("the local file has entries that the session lacks")

func (m *mirror) sync(ctx context.Context, source entrySource) error {
	err := m.extend(ctx, source)
	if !errors.Is(err, errDiverged) {
		return err
	}
	aside := fmt.Sprintf("%s.%d.local", m.path, time.Now().UnixMilli())
	if err := os.Rename(m.path, aside); err != nil {
		return err
	}
	log.Printf("%v, as after running Pi on it here; it is kept as %s", err, aside)
	return m.extend(ctx, source)
}

func (m *mirror) extend(ctx context.Context, source entrySource) error {
	if err := os.MkdirAll(filepath.Dir(m.path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(m.path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	// While a daemon reloads, its old and its new child both write here.
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	if err := m.findEnd(file); err != nil {
		return err
	}
	for more := true; more; {
		page, err := source.Entries(ctx, client.EntriesQuery{Conversation: m.id, After: m.last, Limit: protocol.MaxPageSize})
		if protocol.CodeOf(err) == protocol.CodeNotFound && m.last != "" {
			return errDiverged
		}
		if err != nil || len(page.Entries) == 0 {
			return err
		}
		var lines []byte
		for _, entry := range page.Entries {
			lines = append(append(lines, entry...), '\n')
		}
		if err := m.append(file, lines); err != nil {
			return err
		}
		m.last = entryID(page.Entries[len(page.Entries)-1])
		more = page.More
	}
	return nil
}

func entryID(entry []byte) protocol.EntryID { return protocol.EntryID(gjson.GetBytes(entry, "id").Str) }

// firstEntry returns the id of a session file's first entry, or "" if it has none.
func firstEntry(path string) protocol.EntryID {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	reader := bufio.NewReader(file)
	for _, more := sessionfile.ScanHeader(reader); more; {
		line, err := reader.ReadBytes('\n')
		if gjson.ValidBytes(line) {
			return entryID(line)
		}
		more = err == nil
	}
	return ""
}

func (m *mirror) append(file *os.File, lines []byte) error {
	if _, err := file.Write(lines); err != nil {
		return err
	}
	m.size += int64(len(lines))
	return nil
}

// findEnd finds where the file ends, unless it is as the last sync left it.
func (m *mirror) findEnd(file *os.File) error {
	info, err := file.Stat()
	if err != nil || info.Size() == m.size && m.size > 0 {
		return err
	}
	m.last, m.size = "", 0
	if info.Size() == 0 {
		return m.append(file, newHeader(m.id, m.cwd))
	}
	reader := bufio.NewReader(file)
	if header, ok := sessionfile.ScanHeader(reader); !ok || header.ID != m.id || header.Version < sessionfile.Version {
		return errDiverged
	}
	for {
		line, err := reader.ReadBytes('\n')
		if gjson.ValidBytes(line) && entryID(line) != "" {
			m.last = entryID(line)
		}
		switch {
		case err == nil:
			continue
		case !errors.Is(err, io.EOF):
			return err
		}
		m.size = info.Size()
		return m.endLine(file)
	}
}

// endLine ends a last line that was cut short, which Pi then skips, or that an editor left open.
func (m *mirror) endLine(file *os.File) error {
	var last [1]byte
	if _, err := file.ReadAt(last[:], m.size-1); err != nil || last[0] == '\n' {
		return err
	}
	return m.append(file, []byte{'\n'})
}

// fork writes a new conversation with all of source's entries, as Pi's --fork does.
func fork(source string, to handles.Handle, cwd string) error {
	file, err := os.Open(source)
	if err != nil {
		return fmt.Errorf("reading the conversation to fork: %w", err)
	}
	defer file.Close()
	reader := bufio.NewReader(file)
	header, ok := sessionfile.ScanHeader(reader)
	if !ok {
		return fmt.Errorf("%s holds no conversation to fork", source)
	}
	entries, err := io.ReadAll(reader)
	if err != nil {
		return err
	}
	header = sessionfile.Header{Version: header.Version, ID: to.ID, Time: time.Now(), Cwd: cwd, Parent: source}
	return handles.WriteFile(to.File, append(header.Line(), entries...))
}
