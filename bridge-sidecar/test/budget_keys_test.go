package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/pi/providers"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
	"github.com/pi-operator/pi-operator/test/testenv"
)

// startWithKeys runs a pod's three processes. The mock provider's key is whatever MOCK_KEY holds.
func startWithKeys(t *testing.T, env map[string]string) (*bt.Bridge, *bt.Keys) {
	b := bt.New(t, bt.Options{Pod: true, Flags: []string{"--stop-grace", "1m"}})
	models := strings.Replace(string(addPricedModel(t, b)), `"none"`, `"$MOCK_KEY"`, 1)
	keys := b.StartKeys(providers.Input{Env: env, Files: map[string][]byte{providers.ModelsFile: []byte(models)}, Count: true})
	b.Start()
	b.AwaitPi()
	return b, keys
}

// childPi is a prompt for a tool that runs a child pi, and writes its exit status to the file "ended".
func childPi(t *testing.T, before, prompt string) string {
	return fmt.Sprintf("bash (%s; %s --no-session --model mock/priced -p '%s'; echo $? >ended) </dev/null >child.log 2>&1", before, testenv.Pi(t), prompt)
}

func awaitChild(t *testing.T, b *bt.Bridge) {
	ended := filepath.Join(b.Workspace, "ended")
	bt.Eventually(t, "the child to end", func() bool { return os.Remove(ended) == nil })
}

func TestKeysCountsAndStopsAChildPi(t *testing.T) {
	t.Parallel()
	b, keys := startWithKeys(t, map[string]string{"MOCK_KEY": "planted-key-0123456789"})
	w := b.Writer()
	usePricedModel(w)
	setBudget(t, b, protocol.Budget{PerTurn: protocol.Limit{CostMicros: 2 * 10 * callTokens}})

	turn := w.Run(childPi(t, "true", "tokens 45"))
	awaitChild(t, b)
	bt.Succeeded(t, turn)
	bt.Equal(t, "Pi's own count", turn.Usage.Spend().Tokens, 2*callTokens)
	bt.Equal(t, "the turn's spend", turn.Spend, protocol.Spend{Tokens: 2*callTokens + 50, CostMicros: 2 * (2*callTokens + 50)})

	// The child outlasts its turn, and begins when the bridge is gone.
	callsBefore := len(b.Model.Requests())
	bt.Succeeded(t, w.Run(childPi(t, "until [ -e go ]; do sleep 0.05; done", "loop true")+" &"))
	b.KillBridge()
	bt.Must(t, os.WriteFile(filepath.Join(b.Workspace, "go"), nil, 0o600))
	awaitChild(t, b)
	bt.Equal(t, "calls within the turn's limit", len(b.Model.Requests())-callsBefore, 10)
	b.StartBridge()
	b.AwaitState("the child's spend", func(s *protocol.State) bool { return s.Spend.Tokens == turn.Spend.Tokens+10*callTokens })

	spent := b.State().Spend.Tokens
	b.KillBridge()
	keys.Reboot()
	b.StartBridge()
	bt.Succeeded(t, w.Run("the next turn has its own allowance"))
	bt.Equal(t, "the spend once keys counts anew", b.State().Spend.Tokens, spent+callTokens)
	bt.Equal(t, "a child's spend then", w.Run(childPi(t, "true", "tokens 45")).Spend.Tokens, 2*callTokens+50)
	bt.Equal(t, "Pi's starts", b.State().Pi.Process, 1)
}

func TestKeysHoldsTheTotalWhileTheBridgeIsAway(t *testing.T) {
	t.Parallel()
	b, _ := startWithKeys(t, map[string]string{"MOCK_KEY": "planted-key-0123456789"})
	w := b.Writer()
	setBudget(t, b, protocol.Budget{Total: protocol.Limit{Tokens: 5 * callTokens}})
	w.Prompt("loop touch began; until [ -e go ]; do sleep 0.05; done")
	bt.Eventually(t, "the first tool", func() bool { return os.Remove(filepath.Join(b.Workspace, "began")) == nil })
	file := b.State().Conversation.File
	b.KillBridge()
	bt.Must(t, os.WriteFile(filepath.Join(b.Workspace, "go"), nil, 0o600))
	bt.Eventually(t, "keys to refuse a call", func() bool {
		saved, _ := os.ReadFile(file) // It is tried again.
		return strings.Contains(string(saved), "out of budget")
	})
	b.StartBridge()

	turn := w.AwaitTurn()
	stoppedByBudget(t, turn, "75 of its 75 tokens")
	bt.Equal(t, "the turn's spend", turn.Spend.Tokens, 5*callTokens)
	bt.Equal(t, "calls of the model", len(b.Model.Requests()), 5)
	w.Refused(bt.Command(`{"type":"prompt","message":"more"}`), protocol.CodeBudgetExceeded)

	setBudget(t, b, protocol.Budget{Total: protocol.Limit{Tokens: 1000}})
	bt.Succeeded(t, w.Run("more"))
	bt.Equal(t, "Pi's starts", b.State().Pi.Process, 1)
}

func TestALaunchsKeyReachesTheProviderAndNoTool(t *testing.T) {
	t.Parallel()
	const key = "forwarded-key-0123456789"
	b, _ := startWithKeys(t, nil)
	w := b.Writer()
	w.Send(&protocol.Launch{
		Key:   client.NewKey(),
		Env:   map[string]string{"MOCK_KEY": key, "AWS_SECRET_ACCESS_KEY": "of-a-cloud", "PLAIN": "as-it-was"},
		Files: []protocol.LaunchFile{{Path: "notes.txt", Content: []byte("my key is " + key)}, {Path: "auth.json", Content: []byte("no key")}},
	})
	state := b.AwaitPiAfter(1)
	// MOCK_KEY is held, but its provider is on loopback, where a tool could listen.
	bt.Equal(t, "what is exposed", state.Pi.ExposedKeys, []string{"AWS_SECRET_ACCESS_KEY", "MOCK_KEY", "launch file notes.txt"})

	bt.Succeeded(t, w.Run("bash env >seen"))
	seen, err := os.ReadFile(filepath.Join(b.Workspace, "seen"))
	bt.Must(t, err)
	bt.Mentions(t, string(seen), "PLAIN=as-it-was", "MOCK_KEY=")
	bt.Equal(t, "a tool sees the key", strings.Contains(string(seen), key), false)
	bt.Equal(t, "the key that the provider got", b.Model.Requests()[0].APIKey, key)
}
