package faults

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/managerclient"
	"github.com/pi-operator/pi-operator/internal/pi/sessionfile"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
)

// envelope is room for what surrounds the bulk of an entry or a frame.
const envelope = 128 << 10

// largeReply returns an entry of nearly size bytes. A block, repeated, takes nearly all that an entry
// may have outside long strings, and one long string takes the rest.
func largeReply(ids, block string, size int) string {
	var blocks string
	if block != "" {
		blocks = strings.Repeat(block+",", (protocol.MaxFrameBytes-2*envelope)/(len(block)+1))
	}
	return fmt.Sprintf(`{"type":"message",%s"message":{"role":"assistant","content":[%s{"type":"text","text":"%s"}]}}`+"\n",
		ids, blocks, strings.Repeat("x", size-len(blocks)-envelope))
}

func sessionWith(version int, entry string) io.Reader {
	return io.MultiReader(strings.NewReader(fmt.Sprintf(`{"type":"session","version":%d,"id":"large"}`+"\n", version)), strings.NewReader(entry))
}

func startAlone(b *testing.B, flags ...string) *bt.Bridge {
	session := bt.New(b, bt.Options{StandIn: true, Pod: true, Fast: true, Huge: true, Flags: flags})
	session.StartBridge()
	return session
}

// reportPeak ends the bridge, so that the next figure is of a new process.
func reportPeak(b *testing.B, session *bt.Bridge, step string) {
	b.ReportMetric(float64(peakMemory(b, []int{session.Process().PID()})>>20), step+"-MiB")
	session.KillAll()
}

// BenchmarkLargestEntry reports the bridge's peak memory. Run it with -benchtime 1x.
func BenchmarkLargestEntry(b *testing.B) {
	for _, shape := range []struct{ name, block string }{
		{"string", ""},
		{"texts", `{"type":"text","text":"` + strings.Repeat(`a line\n`, 2000) + `"}`},
		{"calls", `{"type":"toolCall","name":"n"}`},
	} {
		b.Run(shape.name+"/capture", func(b *testing.B) { capture(b, shape.block) })
		b.Run(shape.name+"/import", func(b *testing.B) { importForkAndRead(b, shape.block) })
		b.Run(shape.name+"/migrate", func(b *testing.B) {
			session := startAlone(b)
			bt.Must(b, errorOf(session.Client.Import(bt.Context(b), sessionWith(1, largeReply("", shape.block, sessionfile.MaxLineBytes)))))
			reportPeak(b, session, "migrate")
		})
	}
	b.Run("rebuild", rebuild)
}

func capture(b *testing.B, block string) {
	session := startAlone(b)
	session.StartLauncher()
	last := session.Writer().Run("hello").Entries.Last
	file, err := os.OpenFile(session.State().Conversation.File, os.O_WRONLY|os.O_APPEND, 0)
	bt.Must(b, err)
	_, err = file.WriteString(largeReply(fmt.Sprintf(`"id":"large","parentId":%q,`, last), block, sessionfile.MaxLineBytes))
	bt.Must(b, errors.Join(err, file.Close()))
	session.KillAll()
	session.Start()
	bt.Equal(b, "the cursor", session.AwaitPiAfter(1).History.Cursor, "large")
	reportPeak(b, session, "capture")
}

func importForkAndRead(b *testing.B, block string) {
	source, fork := startAlone(b), startAlone(b, "--await-seed")
	bt.Must(b, errorOf(source.Client.Import(bt.Context(b), sessionWith(sessionfile.Version, largeReply(`"id":"large",`, block, sessionfile.MaxLineBytes)))))
	reportPeak(b, source, "import")

	source.StartBridge()
	bundle, err := source.Manager.Fork(bt.Context(b), managerclient.ForkQuery{})
	bt.Must(b, err)
	bt.Must(b, errors.Join(errorOf(fork.Manager.SeedFrom(bt.Context(b), protocol.ForkOrigin{}, bundle)), bundle.Close()))
	reportPeak(b, source, "fork")
	reportPeak(b, fork, "seed")

	source.StartBridge()
	ctx, failures := bt.Context(b), make([]error, 4)
	var readers sync.WaitGroup
	for i := range failures {
		readers.Go(func() {
			failures[i] = errors.Join(errorOf(source.Observer.Timeline(ctx, client.TimelineQuery{})), errorOf(source.Observer.Tools(ctx, client.PageQuery{})))
		})
	}
	readers.Wait()
	bt.Must(b, errors.Join(failures...))
	export, err := source.Observer.Export(ctx, client.ExportQuery{})
	bt.Must(b, err)
	bt.Must(b, errors.Join(errorOf(io.Copy(io.Discard, export)), export.Close()))
	reportPeak(b, source, "4-readers")
}

// rebuild has Pi write nothing of a turn whose prompt and reply each fill a frame. Text with escapes costs most.
func rebuild(b *testing.B) {
	session := startAlone(b, "--ping-interval", "1h")
	session.StartLauncher()
	w := session.Writer()
	w.Run("hello")
	file := session.State().Conversation.File
	bt.Must(b, errors.Join(os.Remove(file), os.Symlink(os.DevNull, file)))
	bt.Equal(b, "the turn is rebuilt", w.Run(strings.Repeat(strings.Repeat("x", 62)+`"`, (protocol.MaxFrameBytes-envelope)/64)).Entries.Rebuilt, true)
	reportPeak(b, session, "rebuild")
}
