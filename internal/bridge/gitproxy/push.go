package gitproxy

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

const (
	// maxCommands bounds the list of refs that a push starts with, which is held until all of it is checked.
	maxCommands = 1 << 20
	// maxRef leaves room for a reason in the packet that refuses a ref.
	maxRef = 4 << 10

	objectID = `(?:[0-9a-f]{40}|[0-9a-f]{64})`
)

var (
	shallowLine = regexp.MustCompile(`^shallow ` + objectID + `\n?$`)
	// commandLine has an old and a new object, a ref, and perhaps capabilities.
	commandLine = regexp.MustCompile(`^` + objectID + ` ` + objectID + ` ([^\x00-\x20\x7f]+)(?:\x00([ -~]*))?\n?$`)
	// oddRef matches what git allows in no ref's name, and a host might read as another ref.
	oddRef = regexp.MustCompile(`[~^:?*\[\\]|@\{|\.\.|/\.|//|/$`)
)

// commands is the start of a push, which names all that it changes. The pack that follows changes no ref.
type commands struct {
	refs, capabilities []string
	// raw is the bytes that were read.
	raw bytes.Buffer
}

// readCommands refuses whatever it does not know, since the host might act on it.
func readCommands(body io.Reader) (*commands, error) {
	c := new(commands)
	from := io.TeeReader(body, &c.raw)
	for c.raw.Len() <= maxCommands {
		line, err := readPacket(from)
		if errors.Is(err, errFlush) {
			return c, nil
		} else if err != nil {
			return nil, refuse(http.StatusBadRequest, "read the push: %v", err)
		}
		if shallowLine.MatchString(line) {
			continue
		}
		parts := commandLine.FindStringSubmatch(line)
		if parts == nil || len(parts[1]) > maxRef {
			return nil, refuse(http.StatusForbidden, "a push may hold only plain changes of refs, and can't be signed")
		}
		c.refs = append(c.refs, parts[1])
		c.capabilities = append(c.capabilities, strings.Fields(parts[2])...)
	}
	return nil, refuse(http.StatusRequestEntityTooLarge, "the push's list of refs is longer than %d bytes", maxCommands)
}

func (c *commands) asksFor(capability string) bool {
	return slices.ContainsFunc(c.capabilities, func(asked string) bool { return strings.HasPrefix(asked, capability) })
}

// mayPush tells whether ref is a branch that matches one of patterns.
func mayPush(patterns []string, ref string) bool {
	branch, isBranch := strings.CutPrefix(ref, "refs/heads/")
	if !isBranch || oddRef.MatchString(ref) {
		return false
	}
	return slices.ContainsFunc(patterns, func(pattern string) bool { return matches(pattern, branch) })
}

// matches reads a star as git does in a refspec: it stands for any text, slashes included.
func matches(pattern, name string) bool {
	expression := strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")
	matched, _ := regexp.MatchString("^"+expression+"$", name) // What is not valid matches nothing.
	return matched
}

func (p *proxy) checkWritable(repo repository) error {
	if !repo.main {
		return refuse(http.StatusForbidden, "this session may fetch a submodule, but not push to it")
	}
	if len(p.route.Push) == 0 {
		return refuse(http.StatusForbidden, "this session may not push; list its branches in spec.workspace.git.push")
	}
	return nil
}

func (p *proxy) push(r *http.Request, server host, repo repository) (reply, error) {
	if err := p.checkWritable(repo); err != nil {
		return reply{}, err
	}
	asked, err := readCommands(r.Body)
	if err != nil {
		return reply{}, err
	}
	if len(asked.refs) == 0 {
		// Git tries an empty push before a large one.
		return replyOf(nil, resultType(receivePack)), nil
	}
	isRefused := func(ref string) bool { return p.whyRefused(asked, ref) != "" }
	if !slices.ContainsFunc(asked.refs, isRefused) {
		whole := payload{io.MultiReader(&asked.raw, r.Body), r.ContentLength}
		return server.call(r.Context(), repo.path, receivePack, "", whole)
	}
	p.log.Warn("Refused a push", "refs", fmt.Sprintf("%.500s", strings.Join(asked.refs, " ")))
	// Git reads no answer until it has sent its pack.
	if _, err := io.Copy(io.Discard, r.Body); err != nil {
		return reply{}, err
	}
	return p.rejection(asked)
}

// whyRefused says why ref may not be pushed, or nothing.
func (p *proxy) whyRefused(asked *commands, ref string) string {
	if !mayPush(p.route.Push, ref) {
		return fmt.Sprintf("spec.workspace.git.push allows only these branches: %.200s", strings.Join(p.route.Push, ", "))
	}
	// With an option a host can be told to merge the branch into another.
	if asked.asksFor("push-options") {
		return "this session may not push with options"
	}
	return ""
}

// rejection answers as a host does that refuses every ref, so that git prints a reason beside each.
func (p *proxy) rejection(asked *commands) (reply, error) {
	if !asked.asksFor("report-status") {
		return reply{}, refuse(http.StatusForbidden, "the push is not within spec.workspace.git.push")
	}
	var report bytes.Buffer
	write := func(text string) { report.WriteString(text) }
	banded := asked.asksFor("side-band-64k")
	if banded {
		write = func(text string) { report.WriteString(packet(dataBand + text)) }
	}
	write(packet("unpack ok\n"))
	for _, ref := range asked.refs {
		reason := cmp.Or(p.whyRefused(asked, ref), "another ref of this push was refused")
		write(packet("ng " + ref + " " + reason + "\n"))
	}
	write(flush)
	if banded {
		report.WriteString(flush)
	}
	return replyOf(report.Bytes(), resultType(receivePack)), nil
}
