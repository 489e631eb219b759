package history_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/disk"
	"github.com/pi-operator/pi-operator/internal/bridge/history"
)

// longConversation returns a Pi whose file has that many messages with size bytes of text each.
func longConversation(dir string, entries, size int) *scribe {
	pi := &scribe{clock: time.Now()}
	pi.start(dir, "long")
	file := must(os.OpenFile(pi.File, os.O_WRONLY|os.O_APPEND, 0))
	out := bufio.NewWriter(file)
	text, parent := strings.Repeat("word ", size/5), "null"
	for i := range entries {
		pi.leaf = fmt.Sprintf("%08x", i)
		must(fmt.Fprintf(out, `{"type":"message","id":%q,"parentId":%s,"timestamp":"2026-01-02T03:04:05.000Z",`+
			`"message":{"role":%q,"content":[{"type":"text","text":%q}],"timestamp":%d}}`+"\n",
			pi.leaf, parent, []string{"user", "assistant"}[i%2], text, i))
		parent = `"` + pi.leaf + `"`
	}
	check(out.Flush())
	check(file.Close())
	return pi
}

func memory() (live, allocated float64) {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / (1 << 20), float64(stats.TotalAlloc) / (1 << 20)
}

// BenchmarkConversation shows that time per entry does not grow with the conversation, and that the
// memory which stays in use does not grow with its text.
func BenchmarkConversation(b *testing.B) {
	for _, entries := range []int{10_000, 100_000} {
		pi := longConversation(b.TempDir(), entries, 2000)
		volume := disk.OS(b.TempDir())
		var store *history.Store
		measure := func(name string, work func()) {
			b.Run(fmt.Sprintf("%s/entries=%d", name, entries), func(b *testing.B) {
				for b.Loop() {
					work()
				}
				live, _ := memory()
				b.ReportMetric(live, "live-MiB")
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*entries), "ns/entry")
			})
		}
		reopen := func() {
			if store != nil {
				check(store.Close())
			}
			store = openStore(volume, filepath.Dir(pi.File))
		}
		reopen()
		check(store.Sync(pi.Conversation))
		measure("copy", func() {
			volume = disk.OS(b.TempDir())
			reopen()
			check(store.Sync(pi.Conversation))
		})
		measure("open", reopen)
		measure("resume", func() { reopen(); must(store.Prepare(pi.Conversation)) })
		measure("export", func() { must(must(store.Whole(pi.Conversation)).WriteTo(io.Discard)) })
		measure("tools", func() { must(store.Tools(pi.Conversation, 0, 16)) })
		measure("timeline", func() { must(store.Timeline(pi.Conversation, "", 18)) })
		previous := protocol.TurnEntries{Last: protocol.EntryID(pi.leaf)}
		measure("turn", func() {
			run := pi.turn("more")
			run.Previous = previous
			previous = must(store.Settle(run)).Entries
		})
		check(store.Close())
	}
}

func TestALargeEntryPassesThroughLittleMemory(t *testing.T) {
	pi := longConversation(t.TempDir(), 1, 16<<20)
	store := openStore(disk.OS(t.TempDir()), filepath.Dir(pi.File))
	defer store.Close()
	_, before := memory()
	must(store.Prepare(pi.Conversation))
	wantEqual(t, "timeline items", len(must(store.Timeline(pi.Conversation, "", 1)).Items), 1)
	wantEqual(t, "a whole export", must(must(store.Whole(pi.Conversation)).WriteTo(io.Discard)) > 16<<20, true)
	if _, after := memory(); after-before > 4 {
		t.Fatalf("%.1f MiB were allocated for an entry of 16 MiB", after-before)
	}
}
