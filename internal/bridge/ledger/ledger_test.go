package ledger_test

import (
	"fmt"
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/ledger"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
	"github.com/pi-operator/pi-operator/test/faultfs"
)

const drafted = 3

func replaceByDraft(l *ledger.Ledger) error {
	draft, err := l.Draft(func(yield func(protocol.Turn, error) bool) {
		for number := protocol.TurnNumber(1); number <= drafted; number++ {
			if !yield(protocol.Turn{Number: number}, nil) {
				return
			}
		}
	})
	if err != nil {
		return err
	}
	if err := draft.AddMissing(l); err != nil {
		return err
	}
	return l.Replace(draft)
}

func TestAPowerCutLeavesAllOfADraftOrNoneAndLosesNoEntry(t *testing.T) {
	for step, finished := 1, false; !finished; step++ {
		disk := faultfs.New(uint64(step))
		l, err := ledger.Open(disk, false)
		bt.Must(t, err)
		bt.Must(t, l.Put(ledger.Entry{Turn: protocol.Turn{Name: "command"}}))
		disk.CrashAt(step)
		finished = replaceByDraft(l) == nil

		l, err = ledger.Open(disk.PowerCycle(), false)
		bt.Must(t, err)
		if last := l.Highest(); last != drafted && (last != 0 || finished) {
			t.Errorf("after a cut at step %d the last turn is %d", step, last)
		}
		named, err := l.Named("command")
		bt.Must(t, err)
		bt.Equal(t, fmt.Sprint("whether the earlier entry outlasts a cut at step ", step), named != nil, true)

		// What the cut has left of the draft is in no later one's way.
		bt.Must(t, replaceByDraft(l))
	}
}
