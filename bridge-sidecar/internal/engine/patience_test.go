package engine_test

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/internal/disk/faultfs"
	"github.com/pi-operator/pi-operator/bridge-sidecar/internal/engine"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	bt "github.com/pi-operator/pi-operator/internal/bridgetest"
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

func TestAFullJournalWaitsFiveMinutesForAWriterThatHasLeft(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		e, err := engine.Open(engine.Config{
			Store: faultfs.New(1), Launchers: absentLauncher{ctx: ctx}, Log: slog.New(slog.DiscardHandler),
			Settings: protocol.Settings{JournalMaxBytes: protocol.MinJournalBytes},
		})
		bt.Must(t, err)
		defer e.Close()
		var running sync.WaitGroup
		defer running.Wait()
		defer stop()
		running.Go(func() { _ = e.Run(ctx) })
		journal := func() protocol.Journal {
			synctest.Wait()
			state, err := e.State(ctx)
			bt.Must(t, err)
			return state.Journal
		}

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
