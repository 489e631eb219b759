package history

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/pi/sessionfile"
)

// ErrUnusable means that Pi must not be started on the conversation yet: its file is damaged and
// could not be written anew.
var ErrUnusable = errors.New("the session file could not be rebuilt")

// Resume is how Pi can reopen a conversation.
type Resume struct {
	// File is the session file. It is another than before only if that name was of no more use.
	File string
	// Repair says why the file had to be written anew, if it had to.
	Repair string
}

// Prepare makes sure that Pi finds the whole conversation in its file: on a missing file Pi starts
// blank, and at a damaged line it forgets all before it, both without a word. Pi must not be
// running. Unless the error is ErrUnusable, Pi can be started in spite of it.
func (s *Store) Prepare(c protocol.Conversation) (Resume, error) {
	resume := Resume{File: c.File}
	p, err := s.begin(c)
	if err != nil {
		return resume, err
	}
	p.mendGaps()
	if errors.Is(p.readErr, sessionfile.ErrOutside) || errors.Is(p.readErr, sessionfile.ErrTooLarge) {
		return resume, p.finish()
	}
	fault := p.compare()
	if fault == "" {
		_ = s.Sessions.Share(p.File) // Pi's user is usually the same, and else Pi reports it
	}
	if fault == "" && !p.copyIsWhole() {
		if p, err = p.restart(); err != nil {
			return resume, err
		}
	}
	err = p.commit()
	if fault == "" {
		return resume, err
	}
	if err == nil {
		err = p.rewrite()
	}
	switch {
	case err != nil && len(p.rows) > 0:
		return resume, fmt.Errorf("%w: %s: %w", ErrUnusable, fault, err)
	case err != nil:
		return resume, err
	case len(p.rows) > 0:
		resume.Repair = fmt.Sprintf("The session file was rebuilt from the bridge's copy, with %d entries: %s.", len(p.rows), fault)
	}
	resume.File = p.File
	return resume, p.commit()
}

// copyIsWhole reports whether the stored lines still match their checksums.
func (p *pass) copyIsWhole() bool {
	cut := Cut{store: p.store, view: p.base, rows: p.base.allRows()}
	return !errors.Is(cut.write(io.Discard, p.Header), ErrDamaged)
}

// restart gives up the copy, and makes a new one from Pi's file.
func (p *pass) restart() (*pass, error) {
	_ = p.saveData() // only to close the file
	fresh := p.store.newRecord(p.ID, p.File)
	fresh.ParentID, fresh.Replaces = p.ParentID, p.Replaces
	p.store.activate(&follower{snapshot: snapshot{record: fresh}})
	return p.store.begin(p.conversation())
}

// compare returns how the file differs from the copy, in the eyes of Pi, which skips bad lines.
func (p *pass) compare() (fault string) {
	file, err := p.store.Sessions.Open(p.File)
	if errors.Is(err, fs.ErrNotExist) {
		return "it was missing"
	} else if err != nil {
		return fmt.Sprintf("it could not be read (%v)", err)
	}
	defer file.Close()
	size, _ := sessionfile.Size(file) // 0 if it is no longer fit to be read
	next, headed := 0, false
	lines := sessionfile.NewScanner(file, 0, size)
	for lines.Scan() {
		line := lines.Line()
		if headed && next < len(p.rows) && p.rows[next].isLine(line) {
			next++
			continue
		}
		entry, err := line.Parse()
		switch {
		case err != nil:
		case !headed:
			headed = entry.IsHeader() && string(entry.ID) == p.ID
			if !headed {
				return "its header was gone or another conversation's"
			}
		case next < len(p.rows):
			return fmt.Sprintf("entry %s was missing or changed at line %d", p.rows[next].id, line.Number)
		default:
			return fmt.Sprintf("line %d was no entry of the conversation", line.Number)
		}
	}
	switch {
	case lines.Err() != nil:
		return fmt.Sprintf("it could not be read (%v)", lines.Err())
	case !headed:
		return "its header was gone"
	case next < len(p.rows):
		return fmt.Sprintf("it ended before entry %s", p.rows[next].id)
	}
	return ""
}

// rewrite writes the file from the copy. A conversation with no entries gets a header, so that it
// keeps its id.
func (p *pass) rewrite() error {
	s := p.store
	p.Header = p.ownHeader(s.Cwd)
	p.follower.dropSource()
	err := s.writeFile(&p.snapshot)
	if err == nil || s.Sessions.Root == "" || p.follower.index == nil {
		return err
	}
	// A tool may have put a file or a link in the place of a folder on the way.
	moved := p.snapshot
	moved.File = filepath.Join(s.Sessions.Dir, sessionfile.Header{ID: p.ID, Time: time.Now()}.FileName())
	if !sessionfile.ValidConversationID(p.ID) || s.writeFile(&moved) != nil {
		return err
	}
	p.snapshot = moved
	return s.register(moved.record)
}

// ownHeader returns the header of the copy, or one like it if that was never seen.
func (s *snapshot) ownHeader(cwd string) sessionfile.Header {
	if s.Header.ID != "" {
		return s.Header
	}
	return sessionfile.Header{Version: sessionfile.Version, ID: s.ID, Cwd: cwd, Time: time.Now().UTC().Truncate(time.Millisecond)}
}

// writeFile gives Pi the whole of a copy, and notes that the file has nothing more to read.
func (s *Store) writeFile(view *snapshot) error {
	cut := &Cut{store: s, view: *view, rows: view.allRows()}
	err := s.Sessions.Replace(view.File, func(w io.Writer) error { return cut.write(w, view.Header) })
	if err != nil {
		return err
	}
	view.Read = position{}
	if file, err := s.Sessions.Open(view.File); err == nil {
		defer file.Close()
		view.Read.Offset = cut.size(view.Header)
		view.Read.Tail = tailBefore(file, view.Read.Offset)
	}
	return nil
}
