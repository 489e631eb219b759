// Package control is how the bridge and the keys proxy talk: through three JSON files in a folder that only they
// mount, and that lasts as long as the pod. Each file has one writer, which replaces it in one step. So either
// side may restart at any time, and neither waits for the other.
package control

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

const (
	launchFile    = "launch.json"
	allowanceFile = "allowance.json"
	// UsageFile is the name to watch for new counts.
	UsageFile = "usage.json"
)

// Dir is the shared folder. A file that has not been written reads as the zero value.
type Dir string

// Launch is what a writer has added to Pi's start, with its real keys.
type Launch struct {
	Env  map[string]string `json:"env,omitempty"`
	Args []string          `json:"args,omitempty"`
}

// SetLaunch is for the bridge, before it starts Pi. The proxy uses it from its next request on.
func (d Dir) SetLaunch(launch Launch) error { return d.write(launchFile, launch) }

// Launch is for the proxy.
func (d Dir) Launch() (Launch, error) { return read[Launch](d, launchFile) }

// SetAllowance is for the bridge. The proxy checks each request against it.
func (d Dir) SetAllowance(allowance Allowance) error { return d.write(allowanceFile, allowance) }

// Allowance is for the proxy.
func (d Dir) Allowance() (Allowance, error) { return read[Allowance](d, allowanceFile) }

// SetUsage is for the proxy, which calls it before it passes on the part of a reply that has the counts.
func (d Dir) SetUsage(usage Usage) error { return d.write(UsageFile, usage) }

// Usage is for the bridge. Once Pi has reported a call, that call is in it.
func (d Dir) Usage() (Usage, error) { return read[Usage](d, UsageFile) }

// write does not sync: the folder is in memory, and ends with the pod.
func (d Dir) write(name string, value any) error {
	content, err := json.Marshal(value)
	if err != nil {
		return err
	}
	path := filepath.Join(string(d), name)
	if err := os.WriteFile(path+".new", content, 0o660); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func read[T any](d Dir, name string) (T, error) {
	var value T
	content, err := os.ReadFile(filepath.Join(string(d), name))
	if errors.Is(err, fs.ErrNotExist) {
		return value, nil
	}
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(content, &value); err != nil {
		return value, fmt.Errorf("reading %s: %w", name, err)
	}
	return value, nil
}
