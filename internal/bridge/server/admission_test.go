package server

import (
	"log/slog"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
)

// The clock is simulated. On the real one, the time for a hello can be up before a busy machine has dialled them all.
func TestTheOldestSocketWithNoHelloGivesWayAndTheRestTimeOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		link := &quietLink{idleLimit: never, accepted: make(chan net.Conn)}
		httpServer := (&Server{Config: Config{Log: slog.New(slog.DiscardHandler)}}).httpServer(t.Context())
		go func() { _ = httpServer.Serve(link) }()
		defer httpServer.Close()

		options := &websocket.DialOptions{HTTPClient: &http.Client{Transport: &http.Transport{DialContext: link.dial}}}
		lasted := make([]time.Duration, maxAnonymousConns+1)
		for i := range lasted {
			if i == maxAnonymousConns {
				time.Sleep(time.Second)
			}
			began := time.Now()
			conn, _, err := websocket.Dial(t.Context(), "http://localhost"+protocol.PathAttach, options)
			bt.Must(t, err)
			go func() {
				_, _, _ = conn.Read(t.Context())
				lasted[i] = time.Since(began)
				_ = conn.CloseNow()
			}()
		}
		time.Sleep(time.Minute)
		synctest.Wait()

		bt.Equal(t, "how long the oldest lasted", lasted[0], time.Second)
		for _, d := range lasted[1:] {
			bt.Equal(t, "how long a later one lasted", d, protocol.HelloTimeout)
		}
	})
}
