package client_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/endpoint"
)

func firstWatchError(ctx context.Context, c *client.Client) error {
	for _, err := range c.WatchState(ctx) {
		if err != nil {
			return err
		}
	}
	return nil
}

func TestAWatchHangsUpWhenItsCallerBreaksOff(t *testing.T) {
	t.Parallel()
	hungUp := make(chan struct{})
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, `{"lastTurn":1}`)
		w.(http.Flusher).Flush()
		<-r.Context().Done()
		close(hungUp)
	})
	for _, err := range c.WatchState(context.Background()) {
		check(t, err)
		break
	}
	select {
	case <-hungUp:
	case <-bounded(t).Done():
		t.Error("the connection is still open")
	}
}

func TestACancelledWatchEndsWithTheCause(t *testing.T) {
	t.Parallel()
	cause := errors.New("enough")
	for _, answered := range []bool{false, true} {
		ctx, cancel := context.WithCancelCause(bounded(t))
		c := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if answered {
				fmt.Fprintln(w, `{"lastTurn":1}`)
				w.(http.Flusher).Flush()
			} else {
				cancel(cause)
			}
			<-r.Context().Done()
		})
		var last error
		for _, last = range c.WatchState(ctx) {
			cancel(cause)
		}
		if !errors.Is(last, cause) {
			t.Errorf("answered %v: ended with %v", answered, last)
		}
	}
}

func TestAWatchPassesOnARefusal(t *testing.T) {
	t.Parallel()
	err := firstWatchError(bounded(t), serve(t, answering(http.StatusUnauthorized, `{"code":"unauthorized"}`)))
	if protocol.CodeOf(err) != protocol.CodeUnauthorized {
		t.Errorf("ended with %v", err)
	}
}

func TestAWatchRefusesOversizedHeaders(t *testing.T) {
	t.Parallel()
	err := firstWatchError(bounded(t), serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Padding", strings.Repeat("x", 1<<17))
	}))
	if err == nil || !strings.Contains(err.Error(), "headers are longer than") {
		t.Errorf("ended with %.200v", err)
	}
}

func TestAnIdleConnectionIsClosedAfterTheIdleTimeout(t *testing.T) {
	t.Parallel()
	closed := make(chan struct{})
	server := httptest.NewUnstartedServer(answering(http.StatusOK, "{}"))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			close(closed)
		}
	}
	server.Start()
	defer server.Close()
	c, err := client.New(server.URL, "", nil, func(o *endpoint.Options) { o.IdleTimeout = time.Millisecond })
	check(t, err)
	_, err = c.State(bounded(t))
	check(t, err)
	select {
	case <-closed:
	case <-time.After(25 * time.Second):
		t.Error("the connection is kept as if by default")
	}
}
