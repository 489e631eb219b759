package test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
)

// callTokens is what the mock reports for a call, unless it is told otherwise.
const callTokens = 15

// addPricedModel adds mock/priced, whose tokens cost two millionths of a dollar each, and returns models.json.
func addPricedModel(t *testing.T, b *bt.Bridge) []byte {
	file := filepath.Join(b.AgentDir, "models.json")
	plain, err := os.ReadFile(file)
	bt.Must(t, err)
	const priced = `{"id":"priced","cost":{"input":2,"output":2,"cacheRead":2,"cacheWrite":2}},`
	models := []byte(strings.Replace(string(plain), `"models":[`, `"models":[`+priced, 1))
	bt.Must(t, os.WriteFile(file, models, 0o600))
	return models
}

func usePricedModel(w *bt.Peer) {
	w.Call(bt.Command(`{"type":"set_model","provider":"mock","modelId":"priced"}`))
}

func setBudget(t *testing.T, b *bt.Bridge, budget protocol.Budget) *protocol.State {
	t.Helper()
	state, err := b.Manager.SetSettings(bt.Context(t), protocol.Settings{Budget: budget})
	bt.Must(t, err)
	return state
}

func submitWithin(t *testing.T, b *bt.Bridge, prompt string, limit protocol.Limit) error {
	generation := b.AwaitState("the session to be idle", func(s *protocol.State) bool { return isIdle(s) || !s.BackgroundUntil.IsZero() }).Writer.Generation
	_, err := b.Manager.Submit(bt.Context(t), protocol.SubmitRequest{
		Name: string(client.NewKey()), Owner: "me", Prompt: prompt, Budget: limit, WriterGeneration: &generation,
	})
	return err
}

func stoppedByBudget(t *testing.T, turn *protocol.Turn, mentions ...string) {
	t.Helper()
	bt.Ended(t, turn, protocol.OutcomeAborted, protocol.ReasonBudgetExceeded)
	bt.Mentions(t, turn.Message, mentions...)
}

func TestALimitPerTurnStopsTheTurnWhoeverPromptedIt(t *testing.T) {
	t.Parallel()
	b := bt.Start(t, bt.Options{Extensions: []string{"wake"}, Flags: []string{"--budget", `{"perTurn":{"tokens":100}}`, "--stop-grace", "1m"}})
	w := b.Writer()
	stoppedByBudget(t, w.Run("loop sleep 0.05"), "of its 100 tokens")
	stoppedByBudget(t, w.Run("tokens 95"), "100 of its 100 tokens")
	within := w.Run("tokens 94")
	bt.Succeeded(t, within)
	bt.Equal(t, "the turn's spend", within.Spend, protocol.Spend{Tokens: 99})

	bt.Must(t, submitWithin(t, b, "bash sleep 600", protocol.Limit{Tokens: callTokens}))
	own := w.AwaitTurn()
	stoppedByBudget(t, own, "15 of its 15 tokens")
	bt.Equal(t, "the owner", own.Owner, "me")
	bt.Succeeded(t, w.Run("a lower limit is for its turn alone"))
	bt.Must(t, submitWithin(t, b, "tokens 200", protocol.Limit{Tokens: 1000}))
	stoppedByBudget(t, w.AwaitTurn(), "205 of its 100 tokens")
	bt.Refusal(t, submitWithin(t, b, "hello", protocol.Limit{Tokens: -1}), protocol.CodeBadRequest)

	w.Prompt("/wake user 0 loop sleep 0.05")
	woken := w.AwaitTurn()
	stoppedByBudget(t, woken, "of its 100 tokens")
	bt.Equal(t, "the origin", woken.Origin, protocol.OriginExtension)
	bt.Equal(t, "Pi's starts", b.State().Pi.Process, 1)
}

func TestASpentTotalRefusesPromptsUntilItIsRaised(t *testing.T) {
	t.Parallel()
	b := bt.Start(t, bt.Options{Pod: true, Flags: []string{"--budget", `{"total":{"tokens":100}}`}})
	w := b.Writer()
	bt.Succeeded(t, w.Run("tokens 85"))
	stoppedByBudget(t, w.Run("bash sleep 600"), "session has spent 105 of its 100 tokens")
	// With no keys container, only a new process is sure to make no call while idle.
	b.AwaitPiAfter(1)

	w.Send(&protocol.Revert{Key: client.NewKey(), Turn: 0})
	b.AwaitPiAfter(2)
	b.KillBridge()
	b.StartBridge()
	state := b.State()
	bt.Equal(t, "the spend after a revert and a restart", state.Spend, protocol.Spend{Tokens: 105})
	bt.Equal(t, "the refusal", state.BudgetRefusal.Code, protocol.CodeBudgetExceeded)
	for _, frame := range []string{`{"type":"prompt","message":"more"}`, `{"type":"follow_up","message":"more"}`, `{"type":"compact"}`} {
		bt.Mentions(t, w.Refused(bt.Command(frame), protocol.CodeBudgetExceeded), "raise its total budget")
	}
	bt.Refusal(t, submitWithin(t, b, "more", protocol.Limit{}), protocol.CodeBudgetExceeded)
	bt.Equal(t, "calls of the model", len(b.Model.Requests()), 2)

	bt.Equal(t, "the refusal", setBudget(t, b, protocol.Budget{Total: protocol.Limit{Tokens: 1000}}).BudgetRefusal, nil)
	bt.Succeeded(t, w.Run("more"))
	bt.Equal(t, "Pi's starts", b.State().Pi.Process, 3)
}

func TestALimitOnCostNeedsAPrice(t *testing.T) {
	t.Parallel()
	b := bt.New(t, bt.Options{Pod: true, Flags: []string{"--budget", `{"perTurn":{"costMicros":1000}}`}})
	addPricedModel(t, b)
	b.StartBridge()
	w := b.Writer()
	early := w.Prompt("before the model is known")
	b.StartLauncher()
	dropped := bt.AwaitEvent(w, func(e *protocol.CommandResolved) bool { return e.Key == early })
	bt.Mentions(t, dropped.Message, "no price", "mock/mock")
	bt.Mentions(t, w.Refused(bt.Command(`{"type":"prompt","message":"hello"}`), protocol.CodeNoPrice), "models.json")
	bt.Equal(t, "calls of the model", len(b.Model.Requests()), 0)

	usePricedModel(w)
	bt.Equal(t, "the spend", w.Run("hello").Spend, protocol.Spend{Tokens: callTokens, CostMicros: 2 * callTokens})
	stoppedByBudget(t, w.Run("tokens 595"), "$0.0012 of its $0.001")
}
