package tunnel

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

// These are the writers that a real client never is. The tests of the bridge have the real one.
func TestACallFailsClearlyIfItsWriter(t *testing.T) {
	for name, c := range map[string]struct {
		answer func(w *Writer, id uint64, leave func())
		want   string
		body   int
	}{
		"is silent":                    {func(*Writer, uint64, func()) {}, "has been silent for 1ms", 0},
		"is silent on a large request": {func(*Writer, uint64, func()) {}, "has been silent for 1.001s", protocol.TunnelSlowRate},
		"leaves":                       {func(_ *Writer, _ uint64, leave func()) { leave() }, "went away during the call", 0},
		"sends data before a status": {func(w *Writer, id uint64, _ func()) {
			w.Take(&protocol.TunnelResponse{ID: id, Data: []byte("a")})
		}, "has the status 0", 0},
		"switches protocols": {func(w *Writer, id uint64, _ func()) {
			w.Take(&protocol.TunnelResponse{ID: id, Status: http.StatusSwitchingProtocols})
		}, "has the status 101", 0},
	} {
		t.Run(name, func(t *testing.T) {
			tunnel, err := Listen("127.0.0.1:0")
			if err != nil {
				t.Fatal(err)
			}
			defer tunnel.Close()
			if strings.HasPrefix(name, "is silent") {
				tunnel.receipt = time.Millisecond
			}
			var running sync.WaitGroup
			defer running.Wait()
			ctx, leave := context.WithCancel(t.Context())
			defer leave()
			writer := tunnel.Attach(ctx, []string{"tools"}, nil)
			running.Go(func() {
				writer.Run(func(message protocol.Message) error {
					if request, ok := message.(*protocol.TunnelRequest); ok {
						c.answer(writer, request.ID, leave)
					}
					return nil
				})
			})
			request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, tunnel.URL()+"tools", strings.NewReader(strings.Repeat("x", c.body)))
			response, err := http.DefaultTransport.RoundTrip(request)
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			text, _ := io.ReadAll(response.Body)
			if response.StatusCode < 500 || !strings.Contains(string(text), c.want) {
				t.Errorf("got %d %q, want %q", response.StatusCode, text, c.want)
			}
		})
	}
}

func TestAWriterThatWasFencedFirstDoesNotDisplaceItsSuccessor(t *testing.T) {
	tunnel := &Tunnel{changed: make(chan struct{})}
	fenced := make(chan struct{})
	close(fenced)
	successor := tunnel.Attach(t.Context(), []string{"tools"}, nil)
	tunnel.Attach(t.Context(), []string{"tools"}, fenced)
	if got, err := tunnel.awaitWriter(t.Context(), "tools"); got != successor {
		t.Errorf("the call does not go to the successor: %v", err)
	}
}

func TestTheTunnelListensOnlyOnLoopback(t *testing.T) {
	if _, err := Listen(":0"); err == nil || !strings.Contains(err.Error(), "not a loopback address") {
		t.Errorf("got %v", err)
	}
}
