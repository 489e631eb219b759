package history

import (
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

// Prune removes the files of Pi's that reverts have left, as each repeats much of the next. A file
// stays unless a sound copy has exactly its entries. Pi must not be running.
func (s *Store) Prune(current protocol.Conversation) error {
	var failures []error
	for _, r := range s.list() {
		if r.Replaces == "" || r.Replaces == current.File || s.isMissing(r.Replaces) {
			continue
		}
		// On the user's own machine, only the files that reverts made are the bridge's to remove.
		left, ok := s.copyOfFile(r.Replaces)
		if ok && (s.Sessions.Root != "" || left.Replaces != "") {
			failures = append(failures, s.removeFile(left))
		}
	}
	return errors.Join(failures...)
}

func (s *Store) removeFile(r record) error {
	p, err := s.begin(protocol.Conversation{ID: r.ID, File: r.File})
	if err != nil {
		return err
	}
	defer p.follower.dropSource()
	if err := p.finish(); err != nil {
		return err
	}
	if p.compare() != "" || !p.copyIsWhole() {
		return nil
	}
	return s.Sessions.Remove(r.File)
}

// Restore writes a session file again if it is gone and has a copy. The name is one that Pi is about to open.
func (s *Store) Restore(name string) error {
	if !filepath.IsAbs(name) {
		name = filepath.Join(s.Cwd, name)
	}
	r, ok := s.copyOfFile(filepath.Clean(name))
	if !ok || !s.isMissing(r.File) {
		return nil
	}
	view, err := s.view(r, true)
	if err != nil {
		return err
	}
	view.Header = view.ownHeader(s.Cwd)
	return s.writeFile(&view)
}

// OwnerOfFile returns the id of the conversation that belongs in the file on which Pi has begun c, if any.
func (s *Store) OwnerOfFile(c protocol.Conversation) (string, bool) {
	if c.File == "" {
		return "", false
	}
	_, pruned := s.newest(func(r record) bool { return r.Replaces == c.File })
	// If a turn began c, then c has a copy already.
	r, ok := s.newest(func(r record) bool { return r.File == c.File && (r.ID != c.ID || !pruned) })
	return r.ID, ok && r.ID != c.ID
}

func (s *Store) copyOfFile(name string) (record, bool) {
	return s.newest(func(r record) bool { return r.File != "" && r.File == name })
}

func (s *Store) isMissing(name string) bool {
	file, err := s.Sessions.Open(name)
	if err == nil {
		_ = file.Close() // it was not even read
	}
	return errors.Is(err, fs.ErrNotExist)
}
