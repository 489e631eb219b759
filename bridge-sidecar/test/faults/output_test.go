package faults

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
)

func TestFramesWrittenAByteAtATimeArriveWhole(t *testing.T) {
	t.Parallel()
	const prompt = "bytewise a\u2028b\u2029c😀"
	b := start(t)
	w := b.Writer()
	bt.Equal(t, "the reply", w.Run(prompt).Reply, "echo: "+prompt)
	for _, record := range w.Records {
		if record.Kind == protocol.KindRaw || record.Frame != nil && !json.Valid(record.Frame) {
			t.Errorf("a frame came apart: %+v", record)
		}
	}
	b.SameRecords(w.Records)
}

func TestNoiseBecomesRawRecordsAndTheTurnStillEnds(t *testing.T) {
	t.Parallel()
	b := start(t)
	plain, _ := b.Greet(protocol.Hello{Role: protocol.RoleObserver})
	bt.Succeeded(t, b.Writer().Run("banner junk"))

	var noise []string
	for settled := false; !settled; {
		var record protocol.Record
		bt.Must(t, json.Unmarshal(plain.ReadText(), &record))
		if record.Kind == protocol.KindRaw {
			noise = append(noise, strings.TrimSuffix(string(record.Raw), "\n"))
		}
		settled = bt.FrameType(&record) == "agent_settled"
	}
	bt.Equal(t, "the noise", noise, []string{"Welcome to the stand-in", "\x1b[?25h"})
}

func sizesOfLargeFrames(records []*protocol.Record) []int {
	var sizes []int
	for _, record := range records {
		if len(record.Frame) > 1<<20 {
			sizes = append(sizes, len(record.Frame))
		}
	}
	return sizes
}

func TestLargeFramesReplayWhole(t *testing.T) {
	t.Parallel()
	b := bt.Start(t, bt.Options{StandIn: true, Pod: true, Fast: true})
	w := b.Writer()
	w.Call(client.Prompt("frame 5000000 frame 47000000"))
	w.Await("the first", func(r *protocol.Record) bool { return len(r.Frame) == 5_000_000 })
	b.KillBridge()
	b.StartBridge()
	bt.Succeeded(t, w.AwaitTurn())
	bt.Equal(t, "the frames' sizes", sizesOfLargeFrames(w.Records), []int{5_000_000, 47_000_000})
	b.SameRecords(w.Records)
}

func TestAFramePastTheLimitLeavesAMarker(t *testing.T) {
	t.Parallel()
	const size = protocol.MaxFrameBytes + 1
	b := bt.Start(t, bt.Options{StandIn: true, Fast: true})
	w := b.Writer()
	w.Run("deltas 100")
	pids := []int{b.Process().PID(), b.Pi().LauncherPID}
	before := peakMemory(t, pids)
	bt.Succeeded(t, w.Run(fmt.Sprint("frame ", size)))
	bt.Equal(t, "the markers", bt.Events[*protocol.FrameDropped](w.Records), []*protocol.FrameDropped{{Bytes: size, FrameType: "message_update"}})
	if growth := peakMemory(t, pids) - before; growth > size/2 {
		t.Errorf("the bridge and the launcher grew by %d MiB", growth>>20)
	}
	bt.Succeeded(t, w.Run("hello"))
	bt.Equal(t, "Pi's starts", b.State().Pi.Process, 1)
}

// peakMemory sums the processes' resident memory: at its highest where the system records that.
func peakMemory(t testing.TB, pids []int) (total int) {
	t.Helper()
	for _, pid := range pids {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		_, text, found := strings.Cut(string(status), "VmHWM:")
		if !found {
			status, err = exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(pid)).Output()
			text = string(status)
		}
		bt.Must(t, err)
		kilobytes, err := strconv.Atoi(strings.Fields(text)[0])
		bt.Must(t, err)
		total += kilobytes << 10
	}
	return total
}
