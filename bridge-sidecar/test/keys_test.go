package test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"syscall"
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/pi/providers"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
	"github.com/pi-operator/pi-operator/test/mockmodel"
	"github.com/pi-operator/pi-operator/test/testenv"
)

// Each of three providers has a wire format of its own, takes only its own key, and has that key from another place.
func TestPiAndItsChildrenUseKeysThatTheyDoNotHave(t *testing.T) {
	t.Parallel()
	const inVariable, inAuth, inModels = "planted-variable-0123", "planted-auth-0123", "planted-models-0123"
	b := bt.New(t, bt.Options{Pod: true})
	model, url := testenv.StartModel(t)
	b.Model = model
	httpProxy := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("a request for %s went to the HTTP proxy", r.Host)
	}))
	defer httpProxy.Close()
	keys := b.StartKeys(providers.Input{
		Env: map[string]string{"ANTHROPIC_API_KEY": inVariable + "\n", "HTTP_PROXY": httpProxy.URL},
		Files: map[string][]byte{
			providers.SettingsFile: []byte(`{"retry": {"baseDelayMs": 200, "maxRetries": 8}}`),
			providers.AuthFile:     fmt.Appendf(nil, `{"google": {"type": "api_key", "key": %q}}`, inAuth),
			providers.ModelsFile: fmt.Appendf(nil, `{"providers": {
				"anthropic": {"baseUrl": %q, "models": [{"id": "claude"}]},
				"google": {"baseUrl": %q, "models": [{"id": "gemini"}]},
				"mock": {"baseUrl": %q, "api": "openai-completions", "apiKey": %q, "models": [{"id": "mock"}]},
				"wrong": {"baseUrl": %[3]q, "api": "openai-completions", "apiKey": "$ANTHROPIC_API_KEY", "models": [{"id": "mock"}]}
			}}`, url+mockmodel.KeyPath(inVariable), url+mockmodel.KeyPath(inAuth)+"/v1beta", url+mockmodel.KeyPath(inModels)+"/v1", inModels),
		},
	}, "--outlast", b.LinkDir())
	b.Flags = append(b.Flags, "--outlast", b.LinkDir())
	b.Start()
	b.AwaitPi()
	writer := b.Writer()
	use := func(provider, model string) {
		writer.Call(bt.Command(fmt.Sprintf(`{"type":"set_model","provider":%q,"modelId":%q}`, provider, model)))
	}

	use("wrong", "mock")
	turn := writer.Run("hello")
	bt.Equal(t, "the outcome with another provider's key", turn.Outcome, protocol.OutcomeFailed)
	bt.Mentions(t, turn.Message, "incorrect API key: *****")

	// Two calls of 15 tokens each: one for the tool, and one for the reply.
	const search = `bash (env; cd "$PI_CODING_AGENT_DIR"; cat auth.json models.json) | grep -c 'plante[d]' || true`
	for provider, model := range map[string]string{"anthropic": "claude", "google": "gemini", "mock": "mock"} {
		use(provider, model)
		turn := writer.Run(search)
		bt.Succeeded(t, turn)
		bt.Equal(t, provider+"'s reply", turn.Reply, "tool said: 0\n")
		bt.Equal(t, provider+"'s tokens", turn.Spend.Tokens, 30)
	}

	turn = writer.Run("bash " + testenv.Pi(t) + " --no-extensions --no-session --model google/gemini -p 'tokens 1000' </dev/null")
	bt.Mentions(t, turn.Reply, "tool said: echo: tokens 1000")
	bt.Equal(t, "the tokens with a child's", turn.Spend.Tokens, 30+1005)

	for name, interrupt := range map[string]func(){"bridge": func() { b.KillBridge(); b.StartBridge() }, "keys": keys.Restart} {
		before := len(model.Requests())
		writer.Prompt("gate " + name + " 2")
		b.AwaitGate(name)
		interrupt()
		model.Release(name)
		turn := writer.AwaitTurn()
		bt.Succeeded(t, turn)
		bt.Equal(t, "the reply", turn.Reply, "w0 w1 w2 w3 ")
		bt.Equal(t, "the calls when killing "+name, len(model.Requests())-before, map[string]int{"bridge": 1, "keys": 2}[name])
	}

	// Kubelet signals a pod's containers in no order.
	b.Signal(keys.Process.PID(), syscall.SIGTERM)
	b.SignalBridge(syscall.SIGTERM)
	writer.Prompt("gate drain 2")
	b.AwaitGate("drain")
	b.Signal(b.Launcher().PID(), syscall.SIGTERM)
	bt.AwaitEvent[*protocol.ShuttingDown](writer)
	model.Release("drain")
	bt.Succeeded(t, writer.AwaitTurn())
	bt.AwaitEvent[*protocol.PiExited](writer)
	bt.Equal(t, "the exit statuses", []int{b.Launcher().Wait(), b.Process().Wait(), keys.Process.Wait()}, []int{0, 0, 0})
}
