package history

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/disk"
	"github.com/pi-operator/pi-operator/internal/pi/sessionfile"
)

// Import makes a conversation from a session file of any format version. It keeps the file's id,
// and works in Cwd. A fault of the file is a *protocol.Error that names the line.
func (s *Store) Import(file io.Reader) (*Draft, error) {
	return s.receive(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), &importer{})
}

// Inherit is Import for what a Cut of another store wrote, out of its conversation parentID. What
// that store took from Pi, this one takes too.
func (s *Store) Inherit(file io.Reader, parentID string) (*Draft, error) {
	draft, err := s.receive(file, &importer{fromBridge: true})
	if err == nil {
		draft.ParentID = parentID
	}
	return draft, err
}

func (s *Store) receive(text io.Reader, in *importer) (*Draft, error) {
	if err := s.FS.MkdirAll(s.Dir); err != nil {
		return nil, err
	}
	// A line is read twice, as it is checked before it is copied and may not fit in memory.
	name := s.dataName(s.newRecord("", "").Number) + disk.TempSuffix
	spool, err := s.FS.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return nil, err
	}
	defer spool.Close()
	if err := s.FS.Remove(name); err != nil {
		return nil, err
	}
	size, err := io.Copy(io.NewOffsetWriter(spool, 0), io.LimitReader(text, sessionfile.MaxFileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("receive the session file: %w", err)
	}
	if size > sessionfile.MaxFileBytes {
		return nil, protocol.Errorf(protocol.CodeTooLarge, "%v", sessionfile.ErrTooLarge)
	}
	in.source, in.lines = spool, sessionfile.NewScanner(spool, 0, size)
	header, err := in.header()
	if err != nil {
		return nil, err
	}
	now := time.Now().UTC().Truncate(time.Millisecond)
	if !sessionfile.ValidConversationID(header.ID) {
		header.ID = sessionfile.NewConversationID(now)
	}
	header = sessionfile.Header{Version: max(header.Version, sessionfile.Version), ID: header.ID, Time: cmp.Or(header.Time, now), Cwd: s.Cwd}
	// The name has the time of the import, so that it is not that of the user's own file.
	fileName := sessionfile.Header{ID: header.ID, Time: now}.FileName()
	return s.draft(header, filepath.Join(s.Sessions.Dir, fileName), in.fill)
}

type importer struct {
	source     io.ReaderAt
	lines      *sessionfile.Scanner
	fromBridge bool
	version    int64
	// position counts entries, and torn is the newest line that was skipped.
	position int64
	torn     int
}

func (in *importer) refuse(format string, args ...any) error {
	return protocol.Errorf(protocol.CodeBadRequest, "line %d of the session file: %s", in.lines.Line().Number, fmt.Sprintf(format, args...))
}

// next returns the next line that is neither blank nor torn, or io.EOF.
func (in *importer) next() (sessionfile.Entry, error) {
	for in.lines.Scan() {
		line := in.lines.Line()
		if line.Blank() {
			continue
		}
		entry, err := line.Parse()
		switch {
		case errors.Is(err, sessionfile.ErrTorn) && in.version > 0:
			in.torn = line.Number
			continue
		case err != nil:
			return entry, in.refuse("%v; a session file has one whole JSON object on each line", err)
		case !in.fromBridge && !utf8.Valid(line.JSON):
			return entry, in.refuse("the text is not UTF-8; save the file as UTF-8")
		}
		return entry, nil
	}
	return sessionfile.Entry{}, cmp.Or(in.lines.Err(), io.EOF)
}

func (in *importer) header() (sessionfile.Header, error) {
	entry, err := in.next()
	switch {
	case errors.Is(err, io.EOF):
		return sessionfile.Header{}, protocol.Errorf(protocol.CodeBadRequest, "line 1 of the session file: the file is empty")
	case err != nil:
		return sessionfile.Header{}, err
	case !entry.IsHeader():
		return sessionfile.Header{}, in.refuse(`the file must start with Pi's header, {"type":"session",…}`)
	case !in.fromBridge && entry.Version() > sessionfile.Version:
		return sessionfile.Header{}, in.refuse("format version %d is newer than this bridge knows (%d)", entry.Version(), sessionfile.Version)
	}
	in.version = entry.Version()
	return entry.Header(), nil
}

func (in *importer) fill(e *edit) error {
	for e.err == nil {
		entry, err := in.next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			err = in.take(e, entry)
		}
		if errors.Is(err, sessionfile.ErrTooLarge) {
			return protocol.Errorf(protocol.CodeTooLarge, "line %d of the session file: %v", in.lines.Line().Number, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (in *importer) take(e *edit, entry sessionfile.Entry) (err error) {
	if entry.IsHeader() {
		return in.refuse("a second header; import one conversation at a time")
	}
	in.position++
	line, source := in.lines.Line(), in.source
	if changes := entry.Migration(in.version, in.position); len(changes) > 0 {
		line, source, err = line.With(source, changes...)
		if err != nil {
			return err
		}
		if entry, err = line.Parse(); err != nil {
			return in.refuse("%v", err)
		}
	}
	if err := entry.Check(); err != nil {
		return in.refuse("%v", err)
	}
	if err := entry.CheckReply(); err != nil && !in.fromBridge {
		return in.refuse("%v", err)
	}
	if duplicate := e.lookup(entry.ID); duplicate != noRow {
		if e.rows[duplicate].checksum == line.Checksum {
			return nil
		}
		return in.refuse("an earlier entry has the id %q too", entry.ID)
	}
	parent, known := e.parentOf(entry)
	switch {
	case known:
		return e.add(source, line, entry, parent)
	case in.torn > 0:
		return in.refuse("its parent %q is on no earlier line, and line %d is cut short; restore that line", entry.ParentID, in.torn)
	}
	return in.refuse(`its parent %q is on no earlier line; restore that entry, or set "parentId" to an earlier one`, entry.ParentID)
}
