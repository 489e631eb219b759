package engine_test

import (
	"log/slog"
	"net"
	"sync"
	"testing"

	"github.com/coder/websocket"
	"github.com/tidwall/gjson"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/server"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
)

func TestAConnectionAnswersPingsDuringItsRevertAndKeepsItsOrder(t *testing.T) {
	t.Parallel()
	r := readyRig(t)
	r.havePiWrite("{}")
	r.until(atRest)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	bt.Must(t, err)
	var running sync.WaitGroup
	defer running.Wait()
	defer r.stop()
	running.Go(func() {
		_ = server.Serve(listener, server.Config{Engine: r.engine, PingInterval: protocol.PingInterval, Log: slog.New(slog.DiscardHandler)})
	})

	copying, release := r.stall("history/*")
	defer release()

	ctx := bt.Context(t)
	conn, _, err := websocket.Dial(ctx, "ws://"+listener.Addr().String()+protocol.PathAttach, nil)
	bt.Must(t, err)
	defer func() { _ = conn.CloseNow() }()
	accepted := make(chan string, 2)
	running.Go(func() {
		defer close(accepted)
		for {
			_, message, err := conn.Read(ctx)
			if err != nil {
				return
			}
			if gjson.GetBytes(message, "op").Str == "accepted" {
				accepted <- gjson.GetBytes(message, "key").Str
			}
		}
	})
	send := func(message string) { bt.Must(t, conn.Write(ctx, websocket.MessageText, []byte(message))) }
	send(`{"op":"hello","role":"writer","instance":"daemon","after":"last"}`)
	send(`{"op":"revert","key":"revert","turn":1}`)
	send(`{"op":"command","key":"next","frame":` + prompt("hello") + `}`)
	copying()
	bt.Must(t, conn.Ping(ctx))
	bt.Equal(t, "answers during the revert", len(accepted), 0)

	release()
	bt.Equal(t, "the answers", []string{<-accepted, <-accepted}, []string{"revert", "next"})
}
