// Package faults runs the pi-bridge binary with the stand-in, for what does not depend on Pi and for
// faults that real Pi can't be made to show.
package faults

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
)

func TestMain(m *testing.M) { bt.Main(m) }

func start(t *testing.T, flags ...string) *bt.Bridge {
	t.Helper()
	return bt.Start(t, bt.Options{StandIn: true, Flags: flags})
}

func startPod(t *testing.T, flags ...string) *bt.Bridge {
	t.Helper()
	return bt.Start(t, bt.Options{StandIn: true, Pod: true, Flags: flags})
}

// hang starts a turn that goes on until it is stopped.
func hang(w *bt.Peer, script string) {
	w.Prompt(script)
	w.Await("the stand-in to hang", func(r *protocol.Record) bool { return bytes.Contains(r.Frame, []byte(`"hanging"`)) })
}

// attachError returns why an attachment is refused.
func attachError(t *testing.T, c *client.Client, options client.AttachOptions) error {
	session, err := c.Attach(bt.Context(t), options)
	if err == nil {
		return session.Close()
	}
	return err
}

func errorOf[V any](_ V, err error) error { return err }

// contents returns each regular file below dir.
func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	bt.Must(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, path))
		files[path] = string(data)
		return err
	}))
	return files
}
