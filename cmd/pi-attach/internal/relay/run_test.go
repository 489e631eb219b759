package relay

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"log"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/config"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/handles"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/settings"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
	"github.com/pi-operator/pi-operator/test/bridgetest"
)

func TestMain(m *testing.M) { bridgetest.Main(m) }

// direct is a back end with one bridge, which has the right settings and keeps no local file.
type direct struct{ client *client.Client }

func (d direct) Open(context.Context, handles.Target, func(string)) (Link, error) { return d, nil }
func (d direct) Client() *client.Client                                           { return d.client }
func (direct) Drift(context.Context, *client.Session) (settings.Drift, error) {
	return settings.Same, nil
}
func (direct) Renew(context.Context) error                        { return nil }
func (direct) Track(context.Context, protocol.Conversation) error { return nil }
func (direct) File() string                                       { return "" }
func (direct) Sync(context.Context) error                         { return nil }
func (direct) Localize(_ rpc.CommandType, response []byte) []byte { return response }
func (direct) Leave(context.Context, bool)                        {}

// runRelay returns a function that writes lines to a relay and reads the next response.
func runRelay(t *testing.T, backend Backend, startTimeout time.Duration) func(lines ...string) gjson.Result {
	until := startRelay(t, backend, startTimeout)
	return func(lines ...string) gjson.Result { return until(rpc.TypeResponse, lines...) }
}

// startRelay returns a function that writes lines to a relay and reads the next frame of a type.
func startRelay(t *testing.T, backend Backend, startTimeout time.Duration) func(kind string, lines ...string) gjson.Result {
	input, toRelay := io.Pipe()
	fromRelay, output := io.Pipe()
	c := new(config.Config)
	c.StartTimeout.Duration = startTimeout
	done := make(chan error, 1)
	ctx := bridgetest.Context(t)
	go func() {
		defer output.Close()
		done <- Run(ctx, Options{Config: c, Backend: backend, In: input, Out: output, Log: log.New(io.Discard, "", 0)})
	}()
	t.Cleanup(func() {
		_, _ = toRelay.Close(), fromRelay.Close()
		bridgetest.Must(t, <-done)
	})
	frames := bufio.NewScanner(fromRelay)
	return func(kind string, lines ...string) gjson.Result {
		for _, line := range lines {
			_, err := io.WriteString(toRelay, line+"\n")
			bridgetest.Must(t, err)
		}
		for frames.Scan() {
			if rpc.TypeOf(frames.Bytes()) == kind {
				return gjson.Parse(frames.Text())
			}
		}
		t.Fatal("the relay ended without a frame of the type " + kind)
		return gjson.Result{}
	}
}

func TestAPromptSentIntoADyingConnectionIsRefusedInTimeAndDoesNotRunLater(t *testing.T) {
	t.Parallel()
	b := bridgetest.Start(t, bridgetest.Options{StandIn: true})
	proxy := b.Proxy()
	ask := runRelay(t, direct{proxy.Client()}, 200*time.Millisecond)
	awaitPi := func() {
		bridgetest.Eventually(t, "Pi to answer", func() bool { return ask(`{"type":"get_state"}`).Get("success").Bool() })
	}
	awaitPi()

	proxy.BlackHole()
	// The refusal of the second line shows that the first has been dealt with.
	bridgetest.Equal(t, "the first response", ask(`{"type":"prompt","message":"too late"}`, "not json").Get("command").Str, "parse")
	proxy.SetDown(true)
	bridgetest.Mentions(t, ask().Get("error").Str, "not sent again", "can't be reached")

	proxy.SetDown(false)
	awaitPi()
	bridgetest.Equal(t, "Pi got the prompt", strings.Contains(b.StandInInput(), "too late"), false)
}

func TestADaemonIsToldThatABudgetStoppedItsTurnAndRefusesTheNext(t *testing.T) {
	t.Parallel()
	b := bridgetest.Start(t, bridgetest.Options{Flags: []string{"--budget", `{"total":{"tokens":40}}`}})
	until := startRelay(t, direct{b.Proxy().Client()}, time.Minute)
	last := until(rpc.TypeAgentEnd, `{"type":"prompt","message":"loop true"}`).Get("messages.@reverse.0")
	bridgetest.Equal(t, "the stop reason", last.Get("stopReason").Str, "error")
	bridgetest.Mentions(t, last.Get("errorMessage").Str, "of its 40 tokens")
	bridgetest.Mentions(t, until(rpc.TypeResponse, `{"type":"prompt","message":"more"}`).Get("error").Str, "raise its total budget")
}

// blank previews a conversation with no history.
type blank struct {
	Backend
	Previewer
}

func (blank) Preview(handles.Target, rpc.CommandType) (json.RawMessage, error) {
	return json.RawMessage(`{"messages":[]}`), nil
}

func TestAnAbortWaitsForABridgeThatMayBeAtWork(t *testing.T) {
	for _, isBlank := range []bool{false, true} {
		r := &relay{Options: Options{Backend: direct{}}, view: view{out: bufio.NewWriter(io.Discard)}, opening: true, blank: isBlank}
		bridgetest.Equal(t, "answered", r.dispatch(parseCommand([]byte(`{"type":"abort"}`), nil), time.Now()), isBlank)
	}
}

func TestAReadBehindASlowSwitchIsNotAnsweredForTheConversationThatIsLeft(t *testing.T) {
	for _, switching := range []bool{false, true} {
		r := &relay{Options: Options{Backend: blank{}}, view: view{out: bufio.NewWriter(io.Discard)}, opening: true, switching: switching}
		read := parseCommand([]byte(`{"type":"get_messages"}`), nil)
		bridgetest.Equal(t, "answered", r.dispatch(read, time.Now().Add(2*previewAfter)), !switching)
	}
}
