package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/pi-operator/pi-operator/internal/bridge/disk"
	"github.com/pi-operator/pi-operator/internal/bridge/engine"
	"github.com/pi-operator/pi-operator/internal/bridge/journal"
	"github.com/pi-operator/pi-operator/internal/bridge/ledger"
	"github.com/pi-operator/pi-operator/internal/bridge/seal"
	"github.com/pi-operator/pi-operator/internal/bridge/volume"
)

// inspect reads a volume without a bridge, and changes nothing in it.
func inspect(args []string) error {
	c := newCommand("inspect", "--dir DIR [--verify | --salvage NEWDIR]\n\nWith neither flag, it prints each record as a line of JSON.")
	verify := c.Bool("verify", false, "check the journal, the turn ledger and an archive's seal, and print no records")
	salvageTo := c.String("salvage", "", "copy the bridge's data, with the journal up to its first damage, to a new `folder`")
	if err := c.parse(args, false); err != nil {
		return err
	}
	v := volume.Volume(c.dir)
	if _, err := os.Stat(filepath.Join(v.Store(), engine.JournalDir)); err != nil {
		return fmt.Errorf("%s holds no journal: %w", c.dir, err)
	}
	switch store := disk.OS(v.Store()); {
	case *salvageTo != "":
		return salvage(v, volume.Volume(*salvageTo))
	case *verify:
		return verifyStore(store)
	default:
		return printRecords(store)
	}
}

func printRecords(store disk.FS) error {
	out := bufio.NewWriterSize(os.Stdout, 64<<10)
	_, err := journal.Verify(store, engine.JournalDir, func(entry journal.Entry) error {
		if entry.Seq == 0 {
			return nil
		}
		_, err := out.Write(entry.Data)
		if entry.Body != nil {
			_, err = io.Copy(out, entry.Body)
		}
		return errors.Join(err, out.WriteByte('\n'))
	})
	return errors.Join(err, out.Flush())
}

func verifyStore(store disk.FS) error {
	report, err := journal.Verify(store, engine.JournalDir, nil)
	summarize("intact", report)
	turns, ledgerErr := ledger.Open(store, true)
	if ledgerErr == nil {
		ledgerErr = turns.Close()
	}
	sealed, sealErr := seal.Exists(store)
	if sealed {
		sealErr = seal.Verify(store)
		if sealErr == nil {
			fmt.Fprintln(os.Stderr, "the archive matches its seal")
		}
	}
	return errors.Join(err, ledgerErr, sealErr)
}

func summarize(what string, report journal.Report) {
	fmt.Fprintf(os.Stderr, "%s: records %d to %d, %d bytes in %d segments\n", what, report.First, report.Last, report.Size, len(report.Segments))
	if report.Torn > 0 {
		fmt.Fprintf(os.Stderr, "a torn tail of %d bytes follows, which a bridge cuts when it starts\n", report.Torn)
	}
}

func salvage(from, to volume.Volume) error {
	if _, err := os.Stat(to.Store()); err == nil {
		return fmt.Errorf("%s already holds a bridge's data; name a new folder", to)
	}
	if err := os.MkdirAll(to.Store(), 0o700); err != nil {
		return err
	}
	if err := os.CopyFS(to.Store(), withoutJournal{os.DirFS(from.Store())}); err != nil {
		return err
	}
	report, err := journal.Salvage(disk.OS(from.Store()), disk.OS(to.Store()), engine.JournalDir)
	if err != nil {
		return err
	}
	summarize("salvaged", report)
	if report.Damage != nil {
		fmt.Fprintf(os.Stderr, "left behind, from here on: %v\n", report.Damage)
	}
	return nil
}

// withoutJournal also hides the seal, which a salvaged journal would not match.
type withoutJournal struct{ fs.FS }

func (f withoutJournal) ReadDir(name string) (kept []fs.DirEntry, err error) {
	entries, err := fs.ReadDir(f.FS, name)
	for _, entry := range entries {
		if name != "." || entry.Name() != engine.JournalDir && entry.Name() != seal.FileName {
			kept = append(kept, entry)
		}
	}
	return kept, err
}
