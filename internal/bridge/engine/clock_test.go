package engine_test

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/engine"
	"github.com/pi-operator/pi-operator/internal/bridge/volume"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
	"github.com/pi-operator/pi-operator/test/faultfs"
)

// absentLauncher never connects. Unlike a socket, it lets a simulated clock run.
type absentLauncher struct {
	net.Listener
	ctx context.Context
}

func (l absentLauncher) Accept() (net.Conn, error) {
	<-l.ctx.Done()
	return nil, net.ErrClosed
}

func (absentLauncher) Close() error { return nil }

func runWithoutPi(t *testing.T, config engine.Config) *engine.Engine {
	config.Launchers, config.Log = absentLauncher{ctx: t.Context()}, slog.New(slog.DiscardHandler)
	e, err := engine.Open(config)
	bt.Must(t, err)
	var running sync.WaitGroup
	running.Go(func() { _ = e.Run(t.Context()) })
	t.Cleanup(func() {
		running.Wait()
		bt.Must(t, e.Close())
	})
	return e
}

func settled(t *testing.T, e *engine.Engine) protocol.State {
	synctest.Wait()
	state, err := e.State(t.Context())
	bt.Must(t, err)
	return state
}

func TestAFullJournalWaitsFiveMinutesForAWriterThatHasLeft(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		e := runWithoutPi(t, engine.Config{Store: faultfs.New(1), Settings: protocol.Settings{JournalMaxBytes: protocol.MinJournalBytes}})
		journal := func() protocol.Journal { return settled(t, e).Journal }

		var err error
		var writer *engine.Attachment
		for i := 0; journal().Full == ""; i++ {
			if writer != nil {
				writer.Detach()
			}
			writer, err = e.Attach(ctx, &protocol.Hello{Role: protocol.RoleWriter, Instance: "daemon", Client: fmt.Sprintf("%0256d", i)})
			bt.Must(t, err)
		}
		time.Sleep(time.Hour)
		bt.Equal(t, "drops while the writer is attached", journal().Drops, 0)
		writer.Detach()
		time.Sleep(5*time.Minute - time.Second)
		bt.Equal(t, "drops while the writer may come back", journal().Drops, 0)
		time.Sleep(time.Second)
		if got := journal(); got.Full != "" || got.Drops != 1 {
			t.Errorf("the journal is %+v", got)
		}
	})
}

func TestTheReserveMakesRoomForAPromptAndGrowsBack(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		const capacity = 64 << 20
		ctx, store := t.Context(), faultfs.New(1)
		// others is what Pi's tools have written.
		var others, freeFiles atomic.Int64
		freeFiles.Store(1000)
		usage := func() volume.Usage {
			return volume.Usage{CapacityBytes: capacity, FreeBytes: capacity - others.Load() - store.Used(), FreeFiles: freeFiles.Load()}
		}
		leaveFree := func(bytes int64) {
			others.Store(capacity - store.Used() - bytes)
			store.SetCapacity(capacity - others.Load())
		}
		pieces := func() int {
			entries, err := store.ReadDir("reserve")
			bt.Must(t, err)
			return len(entries)
		}
		reserve, err := volume.OpenReserve(store, capacity)
		bt.Must(t, err)
		e := runWithoutPi(t, engine.Config{Store: store, Usage: usage, Reserve: reserve, Settings: protocol.Settings{State: protocol.LifecycleClosed}})
		awaitSpace := func(space protocol.Space) {
			t.Helper()
			<-e.Changed()
			bt.Equal(t, "the space", settled(t, e).Volume.Space, space)
		}
		bt.Equal(t, "the space at first", settled(t, e).Volume.Space, "")
		bt.Equal(t, "pieces at first", pieces(), 16)

		freeFiles.Store(0)
		awaitSpace(protocol.SpaceFull)
		freeFiles.Store(1000)
		leaveFree(4 << 20)
		awaitSpace(protocol.SpaceLow)
		leaveFree(0)
		awaitSpace(protocol.SpaceFull)
		bt.Equal(t, "bytes in use", settled(t, e).Volume.UsedBytes, capacity)
		bt.Equal(t, "pieces while Pi needs none", pieces(), 16)

		_, err = e.Configure(ctx, protocol.Settings{})
		bt.Must(t, err)
		_, err = e.Submit(ctx, protocol.SubmitRequest{Name: "tidy", Prompt: "bash rm big"})
		bt.Must(t, err)
		bt.Equal(t, "the space that Pi works in", settled(t, e).Volume.Space, protocol.SpaceFull)
		bt.Equal(t, "what is free for Pi", usage().FreeBytes, 2<<20)
		for range 20 {
			leaveFree(0)
			time.Sleep(time.Minute)
			synctest.Wait()
		}
		bt.Equal(t, "pieces that a tool can't take", pieces(), 10)

		leaveFree(capacity / 2)
		awaitSpace("")
		bt.Equal(t, "pieces once there is room", pieces(), 16)
		_, err = e.Control(ctx, &protocol.Archive{})
		bt.Must(t, err)
		synctest.Wait()
		bt.Equal(t, "pieces of an archive", pieces(), 0)
	})
}
