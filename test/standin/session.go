package main

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// session is a session file of version 3. As in Pi, a new one appears only with its first message.
type session struct {
	id, file string
	// unwritten goes in front of the next entry: a new file's header, or the end of a torn line.
	unwritten []byte
	ids       []string
	entries   []json.RawMessage
	messages  int
}

func openSession(file, dir, id string) (*session, error) {
	cwd, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	s := &session{id: cmp.Or(id, newUUID())}
	dir = cmp.Or(dir, os.Getenv("PI_CODING_AGENT_SESSION_DIR"),
		filepath.Join(cmp.Or(os.Getenv("PI_CODING_AGENT_DIR"), os.TempDir()), "sessions"))
	if s.file, err = filepath.Abs(cmp.Or(file, filepath.Join(dir, "standin_"+s.id+".jsonl"))); err != nil {
		return nil, err
	}
	text, err := os.ReadFile(s.file)
	if len(text) > 0 {
		return s, s.load(text)
	}
	s.unwritten = append(encode(object{"type", "session", "version", 3, "id", s.id, "timestamp", now(), "cwd", cwd}), '\n')
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	} else if err != nil {
		return nil, err
	}
	return s, s.flush()
}

func (s *session) load(text []byte) error {
	s.id = ""
	for line := range bytes.Lines(text) {
		var entry struct{ Type, ID string }
		switch {
		case json.Unmarshal(line, &entry) != nil:
		case entry.Type == "session":
			s.id = entry.ID
		default:
			s.ids, s.entries = append(s.ids, entry.ID), append(s.entries, line)
			if entry.Type == "message" {
				s.messages++
			}
		}
	}
	if s.id == "" {
		return fmt.Errorf("%s is not a valid pi session", s.file)
	}
	if !bytes.HasSuffix(text, []byte("\n")) {
		s.unwritten = []byte("\n")
	}
	return nil
}

func (s *session) appendMessage(message object) error {
	id := randomHex(4)
	entry := encode(object{"type", "message", "id", id, "parentId", s.leaf(), "timestamp", now(), "message", message})
	s.ids, s.entries, s.messages = append(s.ids, id), append(s.entries, entry), s.messages+1
	s.unwritten = slices.Concat(s.unwritten, entry, []byte("\n"))
	return s.flush()
}

func (s *session) flush() error {
	if err := os.MkdirAll(filepath.Dir(s.file), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(s.file, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(s.unwritten)
	s.unwritten = nil
	return errors.Join(err, f.Close())
}

func (s *session) leaf() *string {
	if len(s.ids) == 0 {
		return nil
	}
	return &s.ids[len(s.ids)-1]
}

// after returns the entries that follow since, or all if that is nil.
func (s *session) after(since *string) ([]json.RawMessage, bool) {
	first := 0
	if since != nil {
		if first = slices.Index(s.ids, *since) + 1; first == 0 {
			return nil, false
		}
	}
	return append([]json.RawMessage{}, s.entries[first:]...), true
}

func now() string { return time.Now().UTC().Format("2006-01-02T15:04:05.000Z") }

func randomHex(size int) string {
	random := make([]byte, size)
	_, _ = rand.Read(random)
	return hex.EncodeToString(random)
}

func newUUID() string {
	return randomHex(4) + "-" + randomHex(2) + "-" + randomHex(2) + "-" + randomHex(2) + "-" + randomHex(6)
}
