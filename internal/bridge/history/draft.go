package history

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/pi/sessionfile"
)

// Draft is a new conversation, with its copy and its session file, that the store does not list
// yet. The caller must Publish or Discard it.
type Draft struct {
	snapshot
	store *Store
}

// Conversation returns the conversation for Pi to open.
func (d *Draft) Conversation() protocol.Conversation { return d.conversation() }

// Publish makes a draft one of the store's conversations, durably.
func (s *Store) Publish(d *Draft) error {
	if err := s.syncTrunk(d.trunk); err != nil {
		return err
	}
	return s.register(d.record)
}

// Discard removes the files of a draft that was never given to Publish. What it can't remove only
// takes up space.
func (d *Draft) Discard() {
	_ = d.store.FS.Remove(d.store.dataName(d.Number))
	_ = d.store.FS.Remove(d.store.indexName(d.Number))
	if d.Read.Offset > 0 {
		_ = d.store.Sessions.Remove(d.File)
	}
}

// Branch makes a conversation that continues the cut, to take the place of current. Its file lies
// beside the one that the cut came from, or else beside that of current.
func (s *Store) Branch(cut *Cut, current protocol.Conversation) (*Draft, error) {
	dir := s.Sessions.Dir
	if near := cmp.Or(cut.view.File, current.File); s.Sessions.Root == "" && s.Sessions.Holds(near) {
		dir = filepath.Dir(near)
	}
	header := cut.header()
	draft, err := s.draft(header, filepath.Join(dir, header.FileName()), cut.shareWith)
	if err != nil {
		return nil, err
	}
	draft.ParentID, draft.Replaces = cut.view.ID, current.File
	return draft, nil
}

func (s *Store) draft(header sessionfile.Header, file string, fill func(*edit) error) (*Draft, error) {
	e := s.edit(snapshot{record: s.newRecord(header.ID, file)})
	e.Header = header
	fillErr := fill(e)
	e.err = cmp.Or(e.err, fillErr)
	err := e.saveData()
	if err == nil && file != "" {
		err = s.writeFile(&e.snapshot)
	}
	if err == nil {
		err = s.saveFirstBatch(e)
	}
	draft := &Draft{snapshot: e.snapshot, store: s}
	if err != nil {
		draft.Discard()
		return nil, fmt.Errorf("write conversation %s: %w", header.ID, err)
	}
	return draft, nil
}

func (s *Store) saveFirstBatch(e *edit) error {
	index, err := s.newIndex(e.record)
	if err != nil {
		return err
	}
	return errors.Join(e.saveBatch(index), index.Close())
}
