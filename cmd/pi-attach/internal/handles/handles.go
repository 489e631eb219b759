// Package handles turns what a daemon knows of a conversation, a file or an id, into the bridge that holds it.
package handles

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	piargs "github.com/pi-operator/pi-operator/internal/pi/args"
	"github.com/pi-operator/pi-operator/internal/pi/sessionfile"
)

// Handle names a conversation. A new one may have neither an id nor a file yet.
type Handle struct {
	ID   string `json:"id,omitempty"`
	File string `json:"file,omitempty"`
	// Bridge is the back end's name for the bridge that last held the conversation, if any did.
	Bridge string `json:"bridge,omitempty"`
}

// Target is the conversation that a daemon asks for.
type Target struct {
	Handle
	// ForkOf is the conversation that a new one starts as a copy of.
	ForkOf *Handle
	// Ephemeral is set when nothing is to be kept.
	Ephemeral bool
}

// maxIDBytes leaves room for the rest of a session file's name.
const maxIDBytes = 200

// CheckID refuses an id that Pi would refuse, or that can't be part of a file's name.
func CheckID(id string) error {
	if len(id) > maxIDBytes || !sessionfile.WellFormedID(id) {
		return fmt.Errorf("%.80q is no session id: use up to %d letters, digits, '-', '_' and '.', with a letter or digit at each end", id, maxIDBytes)
	}
	return nil
}

// Resolve finds the conversation that the arguments choose.
func (x Index) Resolve(args piargs.Args) (target Target, err error) {
	if err := args.CheckChoice(); err != nil {
		return target, err
	}
	target.ID = args.Value("--session-id")
	if err := CheckID(target.ID); err != nil && args.Has("--session-id") {
		return target, err
	}
	switch {
	case args.Has("--no-session"):
		target.Ephemeral = true
	case args.Has("--session"):
		target.Handle, err = x.find(args.Value("--session"))
	case args.Has("--fork"):
		return x.resolveFork(args.Value("--fork"), target.ID)
	case args.Has("--session-id"):
		target.Handle, _, err = x.findID(target.ID)
	case args.Has("--continue"):
		if file := x.Folder.newest(func(string) bool { return true }); file != "" {
			target.Handle, err = x.FindFile(file)
		}
	}
	return target, err
}

func (x Index) resolveFork(name, id string) (Target, error) {
	source, err := x.find(name)
	if err != nil || id == "" {
		return Target{ForkOf: &source}, err
	}
	_, taken, err := x.findID(id)
	if taken {
		err = fmt.Errorf("a session with the id %q already exists", id)
	}
	return Target{Handle: Handle{ID: id}, ForkOf: &source}, err
}

// find takes a path, an id or the start of an id.
func (x Index) find(name string) (Handle, error) {
	if strings.ContainsAny(name, `/\`) || strings.HasSuffix(name, ".jsonl") {
		return x.FindFile(name)
	}
	if handle, found, err := x.findID(name); found || err != nil {
		return handle, err
	}
	if file := x.Folder.newest(func(id string) bool { return strings.HasPrefix(id, name) }); file != "" {
		return x.FindFile(file)
	}
	return Handle{}, fmt.Errorf("no such session: no id in %s starts with %q; name the session's file", x.Folder.Sessions, name)
}

func (x Index) findID(id string) (handle Handle, found bool, err error) {
	if file := x.Folder.newest(func(other string) bool { return other == id }); file != "" {
		handle, err = x.FindFile(file)
		return handle, true, err
	}
	handle, found, err = x.Refresh(Handle{ID: id})
	if header, ok := ReadHeader(handle.File); ok && header.ID != id {
		return Handle{ID: id}, false, nil
	}
	return handle, found, err
}

// FindFile refuses a path that is neither there nor known, on which Pi would start blank without a word,
// and a file that Pi would refuse only once a bridge had been started for it.
func (x Index) FindFile(path string) (Handle, error) {
	path = x.Folder.Abs(path)
	header, ok := ReadHeader(path)
	handle, known, err := x.Refresh(Handle{ID: header.ID, File: path})
	if err != nil {
		return handle, err
	}
	switch info, err := os.Stat(path); {
	case ok:
		handle.ID = header.ID
	case known:
		// Its bridge can write the file anew.
	case errors.Is(err, fs.ErrNotExist):
		return handle, fmt.Errorf("no such session: %s does not exist; to start a new conversation there, create it empty", path)
	case err != nil:
		return handle, err
	case info.IsDir() || info.Size() > 0:
		return handle, fmt.Errorf("%s can't be read as a session file of Pi's, which is UTF-8 with no byte order mark and starts with a header", path)
	}
	return handle, nil
}
