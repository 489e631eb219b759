package test

import (
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
)

const quickRetriesAndCompaction = `{"retry":{"baseDelayMs":10},"compaction":{"keepRecentTokens":1}}`

func TestARetryOrAnOverflowStaysInsideItsTurn(t *testing.T) {
	t.Parallel()
	b := startWithPiSettings(t, bt.Options{}, quickRetriesAndCompaction)
	w := b.Writer()
	bt.Succeeded(t, w.Run("something to compact"))

	for i, prompt := range []string{"fail 503 1", "overflow"} {
		from := len(w.Records)
		turn := w.Run(prompt)
		bt.Succeeded(t, turn)
		bt.Equal(t, "the turn's number", turn.Number, protocol.TurnNumber(i+2))
		bt.Equal(t, "agent_end frames in "+prompt, len(bt.Frames(w.Records[from:], "agent_end")), 2)
		bt.Equal(t, "agent_settled frames in "+prompt, len(bt.Frames(w.Records[from:], "agent_settled")), 1)
	}
	bt.Equal(t, "outcomes", b.State().EndedTurns, 3)
}

func TestAProvidersErrorFailsTheTurnWithItsReason(t *testing.T) {
	t.Parallel()
	b := startWithPiSettings(t, bt.Options{}, quickRetriesAndCompaction)
	w := b.Writer()
	for _, status := range []string{"401", "503"} {
		turn := w.Run("fail " + status)
		bt.Ended(t, turn, protocol.OutcomeFailed, protocol.ReasonModelError)
		bt.Mentions(t, turn.Message, status)
	}
	bt.Succeeded(t, w.Run("hello"))
	bt.Equal(t, "Pi's starts", b.State().Pi.Process, 1)
}

func TestATurnTellsItsOriginReplyUsageAndPlace(t *testing.T) {
	t.Parallel()
	b := bt.Start(t, bt.Options{})
	w := b.Writer()
	first := w.Run("hello")
	bt.Equal(t, "origin", first.Origin, protocol.OriginWriter)
	bt.Equal(t, "generation", first.Generation, 1)
	bt.Equal(t, "prompt and reply", []string{first.Prompt, first.Reply}, []string{"hello", "echo: hello"})
	bt.Equal(t, "end cursor", first.EndCursor, w.Last().Cursor)
	bt.Equal(t, "the start of its replay", bt.AwaitEvent[*protocol.TurnStarted](b.Observe(first.StartCursor)).Number, 1)

	from := len(w.Records)
	second := w.Run("bash echo hi")
	var want protocol.Usage
	for _, end := range bt.Frames(w.Records[from:], "message_end") {
		want = want.Add(protocol.Usage{InputTokens: end.Get("message.usage.input").Int(), OutputTokens: end.Get("message.usage.output").Int()})
	}
	if want.InputTokens == 0 || second.Usage.InputTokens != want.InputTokens || second.Usage.OutputTokens != want.OutputTokens {
		t.Errorf("the turn used %+v, and its messages %+v", second.Usage, want)
	}
	bt.Equal(t, "the session's usage", b.State().Usage, first.Usage.Add(second.Usage))

	page, err := b.Observer.Turns(bt.Context(t), 0, 1)
	bt.Must(t, err)
	bt.Equal(t, "the first page", page, &protocol.TurnPage{Turns: []protocol.Turn{*first}, More: true})
}

func TestSteersAndFollowUpsJoinTheTurn(t *testing.T) {
	t.Parallel()
	b := bt.Start(t, bt.Options{})
	w := b.Writer()
	w.Prompt("gate g 1")
	b.AwaitGate("g")
	steer, followUp := bt.Command(`{"type":"steer","message":"left"}`), bt.Command(`{"type":"follow_up","message":"later"}`)
	w.Call(steer)
	w.Call(followUp)
	bt.Equal(t, "a plain prompt during the turn", w.Call(client.Prompt("rude")).Get("success").Bool(), false)
	var fates []protocol.Fate
	for _, command := range b.State().Commands {
		if command.Origin == protocol.OriginWriter {
			fates = append(fates, command.Fate)
		}
	}
	bt.Equal(t, "unresolved commands", fates, []protocol.Fate{protocol.FateQueued, protocol.FateQueued})

	b.Model.Release("g")
	turn := w.AwaitTurn()
	bt.Succeeded(t, turn)
	bt.Equal(t, "the reply", turn.Reply, "echo: later")
	bt.Equal(t, "the model's input", lastAsked(b), []string{"gate g 1", "left", "later"})
	bt.Equal(t, "the steer's fate", bt.Fates(w.Records)[steer.Key], protocol.FateDelivered)
	bt.Equal(t, "the follow-up's fate", bt.Fates(w.Records)[followUp.Key], protocol.FateDelivered)
	bt.Equal(t, "turns", b.State().LastTurn, 1)
}

func TestAWakeWithNobodyAttachedIsATurnOfItsOwn(t *testing.T) {
	t.Parallel()
	b := bt.Start(t, bt.Options{Extensions: []string{"wake"}})
	for i, kind := range []string{"user", "custom"} {
		w := b.Writer()
		w.Call(client.Prompt("/wake " + kind + " 500 gate " + kind + " 1"))
		w.Ack()
		w.Detach()
		b.AwaitGate(kind)
		b.Model.Release(kind)
		b.AwaitState("the wake to settle", func(s *protocol.State) bool { return s.EndedTurns == int64(i+1) })

		later := b.Writer()
		turn := later.AwaitTurn()
		bt.Succeeded(t, turn)
		bt.Equal(t, "origin", turn.Origin, protocol.OriginExtension)
		bt.Equal(t, "the replayed text", streamedText(later.Records), modelDeltas(2))
		later.Ack()
		later.Detach()
	}
}

func TestACommandThatStartsNoRunLeavesNoTurnOpen(t *testing.T) {
	t.Parallel()
	b := bt.Start(t, bt.Options{Extensions: []string{"misc"}})
	w := b.Writer()
	for _, command := range []string{"/noop", "/mark here", "/throw"} {
		bt.Equal(t, command, w.Call(client.Prompt(command)).Get("data.disposition").Str, "handled")
	}
	bt.Mentions(t, bt.Frames(w.Records, "entry_appended"), "here")
	bt.Mentions(t, bt.Frames(w.Records, "extension_error"), "boom")
	idle := b.AwaitState("idleness", func(s *protocol.State) bool { return !s.IdleSince.IsZero() })
	bt.Equal(t, "the active turn", idle.ActiveTurn, nil)

	turn := w.Run("hello")
	bt.Succeeded(t, turn)
	bt.Equal(t, "the turn's number", turn.Number, 1)
}

func TestASlowCompactionBeforeThePromptsResponseIsWaitedFor(t *testing.T) {
	t.Parallel()
	b := startWithPiSettings(t, bt.Options{Flags: []string{"--stop-grace", "200ms"}}, `{"compaction":{"enabled":false,"keepRecentTokens":1}}`)
	w := b.Writer()
	w.Run("hello")
	w.Run("tokens 900000")
	w.Call(bt.Command(`{"type":"set_auto_compaction","enabled":true}`))
	b.Model.HoldSummaries("summary")
	prompt := client.Prompt("after the compaction")
	w.Send(prompt)
	b.AwaitGate("summary")
	w.AwaitFrame("compaction_start")
	w.Ack()
	w.Detach()
	b.KillBridge()
	b.StartBridge()

	next := b.Writer()
	bt.Equal(t, "compacting", next.Session.Welcome().State.Compacting, true)
	bt.Equal(t, "the prompt's fate", next.Send(prompt).Fate, protocol.FatePending)
	b.Model.Release("summary")
	bt.Equal(t, "the late response", next.Call(prompt).Get("data.disposition").Str, "started")
	bt.Succeeded(t, next.AwaitTurn())
	state := b.State()
	bt.Equal(t, "Pi's starts", state.Pi.Process, 1)
	bt.Equal(t, "turns", state.LastTurn, 3)
}

func TestASubmittedPromptRunsOnceAndRespectsTheWriter(t *testing.T) {
	t.Parallel()
	b := bt.Start(t, bt.Options{Pod: true, Extensions: []string{"misc"}})
	ctx, o := bt.Context(t), b.Observe(protocol.AfterLast)
	submit := func(name, prompt string, generation *protocol.Generation) error {
		_, err := b.Manager.Submit(ctx, protocol.SubmitRequest{Name: name, Prompt: prompt, WriterGeneration: generation})
		return err
	}
	_, err := b.Manager.Submission(ctx, "first")
	bt.Refusal(t, err, protocol.CodeNotFound)
	bt.Must(t, submit("first", "gate g 1", nil))
	b.AwaitGate("g")
	bt.Refusal(t, submit("second", "hello", nil), protocol.CodeBusy)
	b.Model.Release("g")
	turn := o.AwaitTurn()
	bt.Succeeded(t, turn)
	bt.Equal(t, "origin", turn.Origin, protocol.OriginPiTurn)

	again, err := b.Manager.Submit(ctx, protocol.SubmitRequest{Name: "first", Prompt: "gate g 1"})
	bt.Must(t, err)
	bt.Equal(t, "the turn when submitted again", again, turn)
	bt.Refusal(t, submit("first", "another prompt", nil), protocol.CodeKeyReused)

	generation := b.Writer().Session.Welcome().Generation
	bt.Refusal(t, submit("second", "/noop", nil), protocol.CodeWriterAttached)
	bt.Refusal(t, submit("second", "/noop", new(generation+1)), protocol.CodeFenced)
	bt.Must(t, submit("second", "/noop", &generation))
	bt.Ended(t, &bt.AwaitEvent[*protocol.SubmissionEnded](o).Turn, protocol.OutcomeSucceeded, protocol.ReasonHandled)
	bt.Equal(t, "requests to the model", len(b.Model.Requests()), 1)
}

func TestAMessageQueuedBeforeANewSessionIsDropped(t *testing.T) {
	t.Parallel()
	b := bt.Start(t, bt.Options{})
	w := b.Writer()
	lost, kept := bt.Command(`{"type":"follow_up","message":"lost"}`), bt.Command(`{"type":"follow_up","message":"kept"}`)
	w.Call(lost)
	w.Call(bt.Command(`{"type":"new_session"}`))
	w.Call(kept)
	bt.Succeeded(t, w.Run("hello"))
	bt.Equal(t, "the model's input", lastAsked(b), []string{"hello", "kept"})
	bt.Equal(t, "the fate of the first", bt.Fates(w.Records)[lost.Key], protocol.FateDropped)
	bt.Equal(t, "the fate of the second", bt.Fates(w.Records)[kept.Key], protocol.FateDelivered)
}
