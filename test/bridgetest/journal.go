package bridgetest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/test/testenv"
)

// How much a failed test prints.
const (
	dumpedLogBytes    = 8 << 10
	dumpedRecords     = 120
	dumpedRecordBytes = 420
)

// Records returns all that the running bridge's journal holds.
func (b *Bridge) Records() []*protocol.Record {
	b.t.Helper()
	var records []*protocol.Record
	for record, err := range b.Observer.Records(Context(b.t), client.RecordsQuery{After: protocol.AfterFirst}) {
		Must(b.t, err)
		records = append(records, record)
	}
	return records
}

// Inspect runs `pi-bridge inspect` on dir. It returns the records printed, and an error with stderr if it failed.
func Inspect(t T, dir string, flags ...string) ([]*protocol.Record, error) {
	t.Helper()
	cmd := exec.Command(testenv.BuildFast(t, "./bridge-sidecar"), append([]string{"inspect", "--dir", dir}, flags...)...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("pi-bridge inspect: %w: %s", err, &stderr)
	}
	var records []*protocol.Record
	for line := range bytes.Lines(output) {
		message, decodeErr := protocol.Unmarshal(bytes.TrimSuffix(line, []byte("\n")))
		record, ok := message.(*protocol.Record)
		if !ok {
			return records, errors.Join(err, decodeErr, fmt.Errorf("pi-bridge inspect printed %.200q", line))
		}
		records = append(records, record)
	}
	return records, err
}

// Log returns all that the session's processes have logged.
func (b *Bridge) Log() string {
	var all strings.Builder
	for _, path := range b.logFiles() {
		data, _ := os.ReadFile(path) // It was just listed.
		all.Write(data)
	}
	return all.String()
}

func (b *Bridge) logFiles() []string {
	var paths []string
	// The launcher of `pi-bridge run` has no terminal, and logs to the session's folder.
	for _, pattern := range []string{filepath.Join(b.root, "*.log"), filepath.Join(b.Dir, "*.log")} {
		matches, _ := filepath.Glob(pattern)
		paths = append(paths, matches...)
	}
	return paths
}

func (b *Bridge) finish() {
	b.t.Helper()
	b.KillAll()
	races, _ := filepath.Glob(filepath.Join(b.root, "race.*"))
	for _, path := range races {
		report, _ := os.ReadFile(path)
		b.t.Errorf("a process had a data race:\n%s", report)
	}
	var records []*protocol.Record
	if _, err := os.Stat(b.JournalDir()); err == nil && !b.Huge {
		records, err = Inspect(b.t, b.Dir)
		if err = cmp.Or(err, CheckJournal(records)); err != nil && !b.Damaged {
			b.t.Errorf("the journal is unsound: %v", err)
		}
	}
	if b.t.Failed() {
		b.dump(records)
	}
}

func (b *Bridge) dump(records []*protocol.Record) {
	b.t.Helper()
	for _, path := range b.logFiles() {
		data, _ := os.ReadFile(path)
		b.t.Logf("the end of %s:\n%s", filepath.Base(path), data[max(0, len(data)-dumpedLogBytes):])
	}
	var text strings.Builder
	for _, r := range records[max(0, len(records)-dumpedRecords):] {
		payload := []byte(r.Frame)
		if r.Event != nil {
			payload, _ = protocol.MarshalEvent(r.Event) // It was just decoded.
		} else if r.Kind == protocol.KindRaw {
			payload = fmt.Appendf(nil, "%q", r.Raw)
		}
		fmt.Fprintf(&text, "%d %s turn=%d %s %s %s\n", r.Seq, r.Time.Format("04:05.000"), r.Turn, r.Kind, r.Key, payload[:min(len(payload), dumpedRecordBytes)])
	}
	b.t.Logf("the end of the journal:\n%s", &text)
}
