package test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
)

const (
	plainModels    = `{"id":"mock"}`
	thinkingModels = `{"id":"mock","reasoning":true},{"id":"other","reasoning":true},{"id":"third","reasoning":true}`
)

func replaceModels(t *testing.T, b *bt.Bridge, before, after string) {
	path := filepath.Join(b.AgentDir, "models.json")
	models, err := os.ReadFile(path)
	bt.Must(t, err)
	bt.Must(t, os.WriteFile(path, []byte(strings.Replace(string(models), before, after, 1)), 0o600))
}

func startWithModels(t *testing.T, options bt.Options) *bt.Bridge {
	b := bt.New(t, options)
	replaceModels(t, b, plainModels, thinkingModels)
	b.Start()
	b.AwaitPi()
	return b
}

func awaitChoice(b *bt.Bridge, model, level string) {
	b.AwaitState(model+" at "+level, func(s *protocol.State) bool {
		return s.Conversation.Model == model && s.Conversation.ThinkingLevel == level
	})
}

// expectNextPi reads through the next pi_ready, and asks Pi itself as well.
func expectNextPi(t *testing.T, w *bt.Peer, model, level string) {
	t.Helper()
	ready := bt.AwaitEvent[*protocol.PiReady](w).Conversation
	bt.Equal(t, "what pi_ready names", ready.Model+" "+ready.ThinkingLevel, "mock/"+model+" "+level)
	state := w.Call(bt.Command(`{"type":"get_state"}`)).Get("data")
	bt.Equal(t, "what Pi has", state.Get("model.id").Str+" "+state.Get("thinkingLevel").Str, model+" "+level)
}

func TestTheLaterChoiceOfModelAndThinkingLevelHolds(t *testing.T) {
	t.Parallel()
	b := startWithModels(t, bt.Options{Pod: true, PiArgs: []string{"--thinking", "low"}})
	w := b.Writer()
	newPod := func(args ...string) {
		b.KillAll()
		b.PiArgs = args
		b.Start()
	}
	w.Run("hello")
	w.Call(bt.Command(`{"type":"set_model","provider":"mock","modelId":"other"}`))
	w.Call(bt.Command(`{"type":"set_thinking_level","level":"high"}`))
	awaitChoice(b, "mock/other", "high")

	b.KillPi()
	expectNextPi(t, w, "other", "high")
	w.Send(&protocol.Revert{Key: "revert", Turn: 1})
	expectNextPi(t, w, "other", "high")
	newPod("--thinking", "low", "--no-skills")
	expectNextPi(t, w, "other", "high")
	newPod("--thinking", "low", "--model", "mock/third")
	expectNextPi(t, w, "third", "high")
	newPod("--model", "mock/third:minimal")
	expectNextPi(t, w, "third", "minimal")

	bt.Succeeded(t, w.Run("again"))
	bt.Equal(t, "the model's input", lastAsked(b), []string{"hello", "again"})
	bt.Equal(t, "the history", b.State().History.Status, protocol.HistoryInSync)
}

func TestAnExtensionsChoiceHoldsAndAModelThatHasGoneIsNamed(t *testing.T) {
	t.Parallel()
	b := startWithModels(t, bt.Options{Extensions: []string{"pick"}, PiArgs: []string{"--thinking", "off"}})
	w := b.Writer()
	bt.Succeeded(t, w.Run("pick other"))
	b.AwaitState("the other model", func(s *protocol.State) bool { return s.Conversation.Model == "mock/other" })
	b.KillPi()
	bt.Equal(t, "the model", bt.AwaitEvent[*protocol.PiReady](w).Conversation.Model, "mock/other")
	bt.Equal(t, "the omissions", b.State().Pi.Omissions, nil)

	replaceModels(t, b, `"other"`, `"renamed"`)
	b.KillPi()
	bt.Equal(t, "the model", bt.AwaitEvent[*protocol.PiReady](w).Conversation.Model, "mock/mock")
	bt.Mentions(t, b.State().Pi.Omissions, "ModelUnavailable", "mock/other")

	w.Call(bt.Command(`{"type":"set_model","provider":"mock","modelId":"third"}`))
	b.AwaitState("no omission", func(s *protocol.State) bool { return len(s.Pi.Omissions) == 0 })
}
