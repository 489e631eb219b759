package main

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/test/attachtest"
	"github.com/pi-operator/pi-operator/test/bridgetest"
	"github.com/pi-operator/pi-operator/test/testenv"
)

// patient keeps a slow test machine from being taken for a daemon that reads no history.
const patient = "replayDelay: 1m\nstartTimeout: 2m\n"

func TestSuccessorsFinishTurnsKilledMidStreamMidToolAndMidDialog(t *testing.T) {
	m := newMachine(t)
	m.configure(patient)
	attachtest.Handover{
		T: t, Tag: "g", Release: m.model.Release, Requests: m.model.Requests,
		Start: func(args ...string) *attachtest.Daemon {
			return m.start(append(args, "-e", testenv.Extension(t, "ask"))...)
		},
		Touch: func(name string) { m.write(filepath.Join(m.project, name), "") },
	}.Run()
	equal(t, "the starts of Pi", m.state().Pi.Process, 1)
}

func TestEveryWayOfClosingDetachesAndTheNewestAttachmentWins(t *testing.T) {
	m := newMachine(t)
	m.configure(patient)
	d := m.start("--session-id", "review")
	file := midStream(d)
	equal(t, "the status after EOF", d.Close(), 0)

	resume := func(args ...string) *attachtest.Daemon {
		d := m.start(args...)
		equal(t, "isStreaming", d.Call("get_state").Get("isStreaming").Bool(), true)
		return d
	}
	d = resume("--session-id", "review")
	d.Signal(syscall.SIGTERM)
	equal(t, "the status after SIGTERM", d.Wait(), 143)

	m.configure(patient + "abortOnClose: true\n")
	older := resume("--continue")
	older.Call("bash", "command", "true")
	m.configure(patient)
	d = resume("--session", "rev")
	equal(t, "the status of the fenced attachment", older.Wait(), 1)
	contains(t, "its stderr", older.Stderr(), "a newer attachment has taken this session over")

	m.model.Release("g")
	equal(t, "the outcome", m.awaitTurn(1).Outcome, protocol.OutcomeSucceeded)
	contains(t, "the history", d.Call("get_messages"), attachtest.Words(12))
	equal(t, "the session file", d.Call("get_state").Get("sessionFile").Str, file)
	equal(t, "the frames of a daemon whose history holds the whole turn", d.Frames.Outline(), "get_state! get_messages! get_state!")
}

func TestAnEarlierDaemonsResponseIsNotPassedOnAndAnUnseenTurnQueuesAPrompt(t *testing.T) {
	m := newMachine(t)
	m.configure(patient)
	d := m.start()
	file := midStream(d)
	slow := d.Request("bash", "command", "echo started; until [ -e go ]; do sleep 0.05; done")
	equal(t, "the id of the command's progress", d.Until("bash_execution_update").Get("id").Str, slow)
	d.Kill()

	d = m.start("--session", file)
	d.Call("get_state")
	m.write(filepath.Join(m.project, "go"), "")
	bridgetest.Eventually(t, "the old command's response", func() bool { return len(m.state().Commands) == 0 })
	d.Call("get_state")
	equal(t, "the disposition", d.Call("prompt", "message", "next").Get("disposition").Str, "queued")
	m.model.Release("g")
	d.Until("agent_settled")
	equal(t, "the responses", d.Frames.Of("response").Outline(), "get_state! get_state! prompt!")
	equal(t, "both answers", d.Frames.Text(), attachtest.Words(12)+"echo: next")
}

func expectOneFailure(t *testing.T, d *attachtest.Daemon, cause string) {
	t.Helper()
	d.Until("agent_settled")
	equal(t, "isStreaming", d.Call("get_state").Get("isStreaming").Bool(), false)
	contains(t, "the frames", d.Frames.Outline(), "message_end:assistant turn_end agent_end agent_settled get_state!")
	equal(t, "the ends", len(d.Frames.Of("agent_end")), 1)
	ends := d.Frames.Of("message_end")
	equal(t, "the stop reason", ends[len(ends)-1].Get("message.stopReason").Str, "error")
	contains(t, "the error", ends[len(ends)-1].Get("message.errorMessage"), cause)
}

func TestLossOfPiFailsTheTurnOnceAndKeepsTheDaemonsModel(t *testing.T) {
	m := newMachine(t)
	m.configure(patient)
	models, err := os.ReadFile(filepath.Join(m.home, "models.json"))
	bridgetest.Must(t, err)
	m.write(filepath.Join(m.home, "models.json"), strings.Replace(string(models), `{"id":"mock"}`, `{"id":"mock"},{"id":"other"}`, 1))
	d := m.start()
	d.Call("set_model", "provider", "mock", "modelId", "other")
	midStream(d)
	pending := d.Request("bash", "command", "echo started; sleep 100")
	d.Until("bash_execution_update")

	m.kill(m.state().Pi.PID)
	contains(t, "the answer to a command in flight", d.UntilText(pending), "may or may not")
	expectOneFailure(t, d, "SIGKILL")
	equal(t, "the next answer", d.Run("again"), "echo: again")
	equal(t, "the model", d.Call("get_state").Get("model.id").Str, "other")
	equal(t, "the prompts that the model got last", strings.Join(m.model.Requests()[1].Texts("user"), ", "), "gate g 6, again")
}

func TestLossOfPiWithNobodyAttachedReachesOnlyTheNextDaemon(t *testing.T) {
	t.Parallel()
	t.Run("that reads the history", func(t *testing.T) { loseUnattended(t, patient, true) })
	t.Run("that stays silent", func(t *testing.T) { loseUnattended(t, "replayDelay: 100ms\nstartTimeout: 2m\n", false) })
}

func loseUnattended(t *testing.T, config string, readsHistory bool) {
	m := newMachine(t)
	m.configure(config)
	d := m.start()
	file := midStream(d)
	d.Kill()
	m.kill(m.state().Pi.PID)
	m.awaitTurn(1)
	bridgetest.Eventually(t, "Pi to resume", func() bool { return m.state().Pi.Phase == protocol.PiRunning })

	d = m.start("--session", file)
	if readsHistory {
		d.Call("get_messages")
		expectOneFailure(t, d, "SIGKILL")
	} else {
		contains(t, "the error", d.Until("message_end").Get("message.errorMessage"), "SIGKILL")
		d.Until("agent_settled")
	}
	d.Close()

	d = m.start("--session", file)
	d.Call("get_messages")
	d.Call("get_state")
	equal(t, "the next daemon's frames", d.Frames.Outline(), "get_messages! get_state!")
}

func TestDeathOfTheBridgeDoesNotReachTheDaemon(t *testing.T) {
	m := newMachine(t)
	m.configure(patient)
	d := m.start()
	midStream(d)
	before := m.state()
	m.kill(bridgePID(m.onlyBridge()))
	m.model.Release("g")
	equal(t, "the conversation", d.Call("get_state").Get("sessionId").Str, before.Conversation.ID)
	if len(d.Frames.Of("agent_settled")) == 0 {
		d.Until("agent_settled")
	}
	equal(t, "the answer", d.Frames.Text(), attachtest.Words(12))
	equal(t, "Pi's process", m.state().Pi.PID, before.Pi.PID)
	equal(t, "stderr", d.Stderr(), "")
}

func TestAnUnattendedTurnIsAbortedAndTheIdleBridgeLeavesOnlyTheData(t *testing.T) {
	m := newMachine(t)
	m.configure(patient + "unattendedTimeout: 100ms\nidleTimeout: 1s\n")
	d := m.start()
	file := midStream(d)
	processes := []int{bridgePID(m.onlyBridge()), m.state().Pi.PID}
	d.Kill()
	bridgetest.Eventually(t, "the bridge and Pi to exit", func() bool { return !slices.ContainsFunc(processes, bridgetest.Runs) })
	running, err := m.command("ps", "-Aww", "-o", "args").Output()
	bridgetest.Must(t, err)
	equal(t, "a process names the state folder", strings.Contains(string(running), m.home), false)

	d = m.start("--session", file)
	messages := d.Call("get_messages").Get("messages").Array()
	equal(t, "how the turn ended", messages[len(messages)-1].Get("stopReason").Str, "aborted")
	equal(t, "the bridge's reason", m.awaitTurn(1).Reason, protocol.ReasonUnattended)
}

func TestItExitsThoughTheDaemonHasStoppedReadingAndTheBridgeIsNotItsChild(t *testing.T) {
	m := newMachine(t)
	m.configure(patient)
	d := m.start()
	d.Call("prompt", "message", "deltas 2000 0")
	equal(t, "the outcome with nobody reading", m.awaitTurn(1).Outcome, protocol.OutcomeSucceeded)

	// Paseo ends its child's whole tree.
	table, err := m.command("ps", "-A", "-o", "ppid=").Output()
	bridgetest.Must(t, err)
	equal(t, "pi-attach has a child", slices.Contains(strings.Fields(string(table)), strconv.Itoa(d.PID())), false)
	equal(t, "the status", d.Close(), 0)
}

func TestAJournalPastItsRetentionGoesAndItsConversationStays(t *testing.T) {
	m := newMachine(t)
	m.configure(patient + "idleTimeout: 1s\njournalRetention: 1ms\n")
	d := m.start()
	d.Run("kept")
	file, old := d.Call("get_state").Get("sessionFile").Str, m.onlyBridge()
	d.Close()
	bridgetest.Eventually(t, "the bridge to exit", func() bool { return bridgePID(old) == 0 })

	d = m.start()
	d.Call("switch_session", "sessionPath", file)
	equal(t, "the last answer", d.Call("get_last_assistant_text").Get("text").Str, "echo: kept")
	equal(t, "the old folder is there", slices.Contains(m.bridgeDirs(), old), false)
}

func TestAbortOnCloseStopsTheTurn(t *testing.T) {
	m := newMachine(t)
	m.configure(patient + "abortOnClose: true\n")
	d := m.start()
	midStream(d)
	d.Close()
	equal(t, "the reason", m.awaitTurn(1).Reason, protocol.ReasonAborted)
}

func TestADaemonThatDiesMidStreamIsLeftInOrderAndNoneOfItsFilesStaysOpen(t *testing.T) {
	m := newMachine(t)
	m.configure(patient + "abortOnClose: true\n")
	extra, inherited, err := os.Pipe()
	bridgetest.Must(t, err)
	defer extra.Close()
	cmd := m.command(m.program, rpc()...)
	cmd.ExtraFiles = []*os.File{inherited}
	d := attachtest.Start(t, cmd)
	bridgetest.Must(t, inherited.Close())
	midStream(d)

	d.CloseOutput()
	d.Request("get_state")
	equal(t, "the status", d.Wait(), 0)
	equal(t, "the reason", m.awaitTurn(1).Reason, protocol.ReasonAborted)
	bridgetest.Must(t, extra.SetReadDeadline(time.Now().Add(attachtest.Patience)))
	_, err = io.ReadAll(extra)
	bridgetest.Must(t, err)
}

func TestAConversationThatPiHasLeftGetsABridgeOfItsOwn(t *testing.T) {
	m := newMachine(t)
	m.configure(patient)
	d := m.start()
	d.Run("first")
	source := d.Call("get_state").Get("sessionFile").Str
	d.Call("clone")
	clone := midStream(d)

	other := m.start("--session", source)
	equal(t, "the source's last answer", other.Call("get_last_assistant_text").Get("text").Str, "echo: first")
	equal(t, "a switch to the live file", d.Call("switch_session", "sessionPath", clone).Raw, `{"cancelled":false}`)
	contains(t, "a switch to nowhere", d.Try("switch_session", "sessionPath", "gone.jsonl").Get("error"), "does not exist")
	contains(t, "a switch to another kind of file", d.Try("switch_session", "sessionPath", "~/models.json").Get("error"), "can't be read as a session")
	equal(t, "isStreaming", d.Call("get_state").Get("isStreaming").Bool(), true)

	// As in Pi, leaving a conversation ends its run.
	d.Frames = nil
	d.Call("switch_session", "sessionPath", source)
	contains(t, "the frames", d.Frames.Outline(), "agent_settled switch_session!")
	equal(t, "the status of the daemon that had the source", other.Wait(), 1)
	equal(t, "the session file", d.Call("get_state").Get("sessionFile").Str, source)
}

func TestAnAnswerThatDoesNotFitCancelsTheDialog(t *testing.T) {
	m := newMachine(t)
	m.configure(patient)
	d := m.start("-e", testenv.Extension(t, "ask"))
	d.Request("prompt", "message", "/ask confirm")
	d.Send(attachtest.Fields{"type": "extension_ui_response", "id": d.Until("extension_ui_request").Get("id").Str, "confirmed": "no"})
	notice := d.Await("the notice", func(f gjson.Result) bool { return f.Get("method").Str == "notify" })
	equal(t, "what the extension got", notice.Get("message").Str, "answer: false")
}
