package history_test

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/pi-operator/pi-operator/internal/bridge/history"
	"github.com/pi-operator/pi-operator/test/faultfs"
)

// laggard is a bridge that learns of turns long after Pi, and its tools, have moved on.
type laggard struct {
	*rig
	random   *rapid.T
	dialogue []string
	// unseen are the turns that the bridge has yet to settle, and wanted the history through each.
	unseen   []history.Run
	wanted   [][]string
	promises []promise
}

func (l *laggard) meddle() {
	switch rapid.IntRange(0, 24).Draw(l.random, "meddling") {
	case 21:
		l.pi.entry("model_change", `"provider":"p","modelId":"m"`)
	case 22:
		l.pi.write("")
		check(os.Truncate(l.pi.File, 0))
	case 23:
		l.pi.write("")
		check(os.Remove(l.pi.File))
	case 24:
		l.pi.write("{\"torn\n")
	}
}

func (l *laggard) turn() {
	for i, kind := range rapid.SliceOfN(rapid.SampledFrom([]string{"user", "wake", "assistant", "note"}), 1, 4).Draw(l.random, "entries") {
		text := fmt.Sprint(kind, l.pi.serial)
		switch {
		case kind == "note" && i > 0:
			l.pi.note()
		case kind == "wake":
			l.pi.trigger("same")
			l.dialogue = append(l.dialogue, "same")
		default:
			l.pi.say(map[bool]string{true: "assistant", false: "user"}[kind == "assistant"], text)
			l.dialogue = append(l.dialogue, text)
		}
		l.meddle()
	}
	l.unseen, l.wanted = append(l.unseen, l.pi.end()), append(l.wanted, slices.Clone(l.dialogue))
}

func (l *laggard) catchUp(turns int) {
	for range min(turns, len(l.unseen)) {
		run := l.unseen[0]
		run.Previous = l.head
		if rapid.Bool().Draw(l.random, "located") {
			must(l.Locate(run))
		}
		l.promises = append(l.promises, promise{l.settle(run).Entries, l.wanted[0]})
		l.unseen, l.wanted = l.unseen[1:], l.wanted[1:]
	}
}

func TestEveryTurnForksExactlyWhateverTheLagAndTheLosses(t *testing.T) {
	t.Parallel()
	base := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		l := laggard{rig: rigIn(t, must(os.MkdirTemp(base, "")), faultfs.New(1)), random: t}
		defer func() { _ = l.Close() }()
		for range rapid.IntRange(1, 8).Draw(t, "turns") {
			l.turn()
			l.catchUp(rapid.IntRange(0, 2).Draw(t, "settled"))
			if rapid.IntRange(0, 4).Draw(t, "restart") == 4 {
				l.reopen(l.disk.Restart())
			}
		}
		l.catchUp(len(l.unseen))
		for _, p := range l.promises {
			l.wantFork(p.anchor, p.dialogue...)
		}
		wantDialogue(t, must(os.ReadFile(must(l.Prepare(l.pi.Conversation)).File)), l.dialogue...)
	})
}
