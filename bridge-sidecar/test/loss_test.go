package test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
)

func TestTheSamePiFinishesTheTurnWhenTheBridgeIsKilled(t *testing.T) {
	inBothShapes(t, bt.Options{}, func(t *testing.T, b *bt.Bridge) {
		w := b.Writer()
		before := b.State()
		w.Prompt("deltas 400 5")
		for range 3 {
			w.AwaitFrame("message_update")
			b.KillBridge()
			b.StartBridge()
		}
		bt.Succeeded(t, w.AwaitTurn())
		bt.Equal(t, "the streamed text", streamedText(w.Records), modelDeltas(400))

		// This one ends with no bridge at all.
		from := len(w.Records)
		w.Prompt("gate g 50")
		b.AwaitGate("g")
		b.KillBridge()
		b.Model.Release("g")
		bt.Eventually(t, "Pi to store the reply", func() bool {
			stored, _ := os.ReadFile(before.Conversation.File)
			return bytes.Contains(stored, []byte(modelDeltas(100)+`"`))
		})
		b.StartBridge()
		bt.Succeeded(t, w.AwaitTurn())
		bt.Equal(t, "the streamed text", streamedText(w.Records[from:]), modelDeltas(100))

		after := b.State()
		bt.Equal(t, "Pi", after.Pi, before.Pi)
		bt.Equal(t, "the bridge's id", after.Bridge.ID, before.Bridge.ID)
		bt.Equal(t, "its incarnation", after.Bridge.Incarnation, 5)
		bt.Equal(t, "requests to the model", len(b.Model.Requests()), 2)
		b.SameRecords(w.Records)
	})
}

func TestALossFailsTheTurnOnceAndTheConversationResumes(t *testing.T) {
	inBothShapes(t, bt.Options{}, func(t *testing.T, b *bt.Bridge) {
		w := b.Writer()
		conversation := b.State().Conversation.ID
		var asked []string
		for _, loss := range []struct {
			name   string
			cause  func()
			reason protocol.Reason
		}{
			{"pi", func() { b.KillPi() }, protocol.ReasonPiExited},
			{"launcher", func() { replaceLauncher(b) }, protocol.ReasonLauncherLost},
			{"machine", func() { b.KillAll(); b.Start() }, protocol.ReasonLauncherLost},
		} {
			asked = append(asked, "gate "+loss.name+" 1")
			w.Prompt(asked[len(asked)-1])
			b.AwaitGate(loss.name)
			queued := bt.Command(`{"type":"follow_up","message":"never"}`)
			w.Call(queued)
			pi := b.Pi()

			loss.cause()
			bt.Ended(t, w.AwaitTurn(), protocol.OutcomeFailed, loss.reason)
			ready := bt.AwaitEvent[*protocol.PiReady](w)
			if ready.Process <= pi.Process || !ready.Resumed || ready.Conversation.ID != conversation || bt.Runs(pi.PID) {
				t.Fatalf("after the loss of the %s: %+v; the old Pi runs: %t", loss.name, ready, bt.Runs(pi.PID))
			}
			if fate := bt.Fates(w.Records)[queued.Key]; fate != protocol.FateUnknown && fate != protocol.FateNotDelivered {
				t.Fatalf("the follow-up's fate is %q", fate)
			}
			asked = append(asked, "after "+loss.name)
			bt.Succeeded(t, w.Run(asked[len(asked)-1]))
			bt.Equal(t, "the model's input", lastAsked(b), asked)
		}
		bt.Equal(t, "outcomes", b.State().EndedTurns, 6)
	})
}

func replaceLauncher(b *bt.Bridge) {
	b.KillLauncher()
	if b.Pod {
		b.StartLauncher()
	}
}

func TestKillingPiJustAfterTheFirstPromptLosesNoRecordOfIt(t *testing.T) {
	t.Parallel()
	b := bt.Start(t, bt.Options{})
	w, pi := b.Writer(), b.Pi()
	prompt := client.Prompt("hang the very first")
	w.Call(prompt)
	bt.Must(t, syscall.Kill(pi.PID, syscall.SIGKILL))

	turn := w.AwaitTurn()
	bt.Ended(t, turn, protocol.OutcomeFailed, protocol.ReasonPiExited)
	bt.Mentions(t, turn.Message, "KILL")
	holdsPrompt := func(r *protocol.Record) bool {
		return r.Kind == protocol.KindCommand && bytes.Equal(r.Frame, prompt.Frame)
	}
	bt.Equal(t, "the journal holds the prompt", slices.ContainsFunc(b.Records(), holdsPrompt), true)
	bt.Succeeded(t, w.Run("next"))
	bt.Equal(t, "outcomes", b.State().EndedTurns, 2)
}

func TestASubmittedPromptThatIsLostBeforeItsRunFailsOnceWithNoNumber(t *testing.T) {
	t.Parallel()
	b := bt.Start(t, bt.Options{Pod: true, Extensions: []string{"ask"}})
	ctx, o := bt.Context(t), b.Observe(protocol.AfterLast)
	for reason, lose := range map[protocol.Reason]func(){
		protocol.ReasonPiExited:     func() { b.KillPi() },
		protocol.ReasonLauncherLost: func() { replaceLauncher(b) },
	} {
		request := protocol.SubmitRequest{Name: string(reason), Prompt: "early confirm"}
		_, err := b.Manager.Submit(ctx, request)
		bt.Must(t, err)
		bt.AwaitEvent[*protocol.DialogOpened](o)

		lose()
		ended := &bt.AwaitEvent[*protocol.SubmissionEnded](o).Turn
		bt.Ended(t, ended, protocol.OutcomeFailed, reason)
		bt.Equal(t, "its number", ended.Number, 0)
		bt.AwaitEvent[*protocol.PiReady](o)
		again, err := b.Manager.Submit(ctx, request)
		bt.Must(t, err)
		bt.Equal(t, "the turn when submitted again", again, ended)
	}
	bt.Equal(t, "requests to the model", len(b.Model.Requests()), 0)
}

func TestARequestInFlightFailsWhenPiIsKilled(t *testing.T) {
	t.Parallel()
	b := bt.Start(t, bt.Options{})
	w := b.Writer()
	request := bt.Command(`{"type":"bash","command":"echo running; sleep 600"}`)
	_, err := w.Session.Call(bt.Context(t), request, func(record *protocol.Record) {
		if gjson.GetBytes(record.Frame, "type").Str == "bash_execution_update" {
			bt.Equal(t, "the key on the request's output", record.Key, request.Key)
			b.KillPi()
		}
	})
	bt.Mentions(t, err, string(protocol.FateUnknown), "KILL")
	bt.Equal(t, "the signal", b.State().Pi.LastExit.Signal, "SIGKILL")
	again := w.Send(request)
	if !again.Duplicate || again.Fate != protocol.FateUnknown {
		t.Errorf("sent again, it gave %+v", again)
	}
}

func TestARepeatedCallReadsOnToTheRecordThatResolvedIt(t *testing.T) {
	t.Parallel()
	b := bt.Start(t, bt.Options{})
	w, o := b.Writer(), b.Observe(protocol.AfterLast)
	request := bt.Command(`{"type":"bash","command":"echo running; sleep 600"}`)
	w.Send(request)
	w.AwaitFrame("bash_execution_update")
	b.KillPi()
	bt.AwaitEvent[*protocol.CommandResolved](o)

	_, err := w.Session.Call(bt.Context(t), request, nil)
	bt.Mentions(t, err, string(protocol.FateUnknown), "KILL")
	_, err = w.Session.Call(bt.Context(t), request, nil)
	bt.Mentions(t, err, string(protocol.FateUnknown), "behind this session's cursor")
}

func TestWhatAToolLeftBehindEndsWithPi(t *testing.T) {
	t.Parallel()
	b := bt.Start(t, bt.Options{Extensions: []string{"stall"}})
	w := b.Writer()
	w.Call(client.Prompt("/linger"))
	bt.Succeeded(t, w.Run("bash (while :; do echo x >>appended; sleep 0.05; done) >/dev/null 2>&1 & echo $! >appender"))
	var leftovers []int
	for _, name := range []string{"lingerer", "appender"} {
		text, err := os.ReadFile(filepath.Join(b.Workspace, name))
		bt.Must(t, err)
		pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
		bt.Must(t, err)
		bt.Equal(t, name+" runs", bt.Runs(pid), true)
		leftovers = append(leftovers, pid)
	}
	w.Prompt("gate g 1")
	b.AwaitGate("g")

	pi := b.KillPi()
	bt.Ended(t, w.AwaitTurn(), protocol.OutcomeFailed, protocol.ReasonPiExited)
	bt.AwaitEvent[*protocol.PiReady](w)
	for _, pid := range append(leftovers, pi.PID) {
		bt.Equal(t, "a process of the old Pi's exists", bt.Exists(pid), false)
	}
}

func TestAPromptSentAgainUnderItsKeyReachesTheModelOnce(t *testing.T) {
	t.Parallel()
	b := bt.Start(t, bt.Options{Pod: true})
	proxy := b.Proxy()
	w := bt.Attach(t, proxy.Client(), client.AttachOptions{Role: protocol.RoleWriter})
	proxy.DropAnswers()
	prompt := client.Prompt("gate g 1")
	pending, err := w.Session.Enqueue(bt.Context(t), prompt)
	bt.Must(t, err)
	b.AwaitGate("g")
	proxy.Cut()
	first, err := pending.Wait(bt.Context(t))
	bt.Must(t, err)
	bt.Equal(t, "the client's own resend is a duplicate", first.Duplicate, true)

	b.Model.Release("g")
	bt.Succeeded(t, w.AwaitTurn())
	response := w.Records[slices.IndexFunc(w.Records, func(r *protocol.Record) bool { return r.Key == prompt.Key && r.Kind == protocol.KindFrame })]
	b.KillAll()
	b.Start()
	bt.Equal(t, "the answer after a restart", w.Send(prompt),
		&protocol.Accepted{Key: prompt.Key, Seq: first.Seq, Duplicate: true, Fate: protocol.FateDelivered, ResponseSeq: response.Seq})
	w.Refused(&protocol.Command{Key: prompt.Key, Frame: client.Prompt("another").Frame}, protocol.CodeKeyReused)
	b.AwaitPiAfter(1) // A prompt that comes before the loss is known is not delivered.
	w.Run("next")
	bt.Equal(t, "the model's input", lastAsked(b), []string{"gate g 1", "next"})
	bt.Equal(t, "requests to the model", len(b.Model.Requests()), 2)
}

func TestPingsPassWhileAToolIsSilentAndABlackHoleLosesNothing(t *testing.T) {
	t.Parallel()
	b := bt.Start(t, bt.Options{Pod: true})
	proxy := b.Proxy()
	w := bt.Attach(t, proxy.Client(), client.AttachOptions{Role: protocol.RoleWriter, PingInterval: time.Second})
	done := filepath.Join(t.TempDir(), "done")
	w.Prompt("bash until test -e " + done + "; do sleep 0.1; done")
	w.AwaitFrame("tool_execution_start")
	for range 4 {
		before := proxy.BytesUp()
		bt.Eventually(t, "a ping", func() bool { return proxy.BytesUp() > before })
	}
	bt.Must(t, os.WriteFile(done, nil, 0o600))
	bt.Succeeded(t, w.AwaitTurn())

	from := len(w.Records)
	w.Prompt("gate g 50")
	w.AwaitFrame("message_update")
	proxy.BlackHole()
	b.Model.Release("g")
	bt.Succeeded(t, w.AwaitTurn())
	bt.Mentions(t, w.Losses, "silent")
	bt.Equal(t, "the streamed text", streamedText(w.Records[from:]), modelDeltas(100))
	bt.Equal(t, "the generation", w.Session.Welcome().Generation, 1)
	b.SameRecords(w.Records)
}

func TestFilesCutMidRecordKeepTheirWholeRecords(t *testing.T) {
	t.Parallel()
	b := bt.Start(t, bt.Options{})
	w := b.Writer()
	w.Run("one")
	kept := w.Records
	w.Run("two")
	file := b.State().Conversation.File
	w.Detach()
	b.KillAll()
	for _, path := range []string{file, b.Segments()[len(b.Segments())-1]} {
		data, err := os.ReadFile(path)
		bt.Must(t, err)
		bt.Must(t, os.Truncate(path, int64(bytes.LastIndex(data, []byte("echo: two")))))
	}

	b.Start()
	b.SameRecords(kept)
	next := b.Writer()
	if repaired := bt.AwaitEvent[*protocol.JournalRepaired](next); repaired.Bytes == 0 || b.State().Journal.Repairs != 1 {
		t.Errorf("the repair is reported as %+v", repaired)
	}
	bt.AwaitEvent[*protocol.PiReady](next)
	turn := next.Run("three")
	bt.Succeeded(t, turn)
	bt.Equal(t, "the turn's number", turn.Number, 3)
	bt.Equal(t, "the first message", lastAsked(b)[0], "one")
}
