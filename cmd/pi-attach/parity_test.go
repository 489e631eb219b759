package main

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pi-operator/pi-operator/test/attachtest"
	"github.com/pi-operator/pi-operator/test/bridgetest"
	"github.com/pi-operator/pi-operator/test/testenv"
)

func exercise(d *attachtest.Daemon) attachtest.Frames {
	for _, read := range []string{"get_state", "get_available_models", "get_commands", "get_messages"} {
		d.Call(read)
	}
	d.Run("hello, wörld \u2028 🙂")
	d.Run("bash true")
	d.Run("fail 400")
	for _, line := range []string{`{"type":"get_last_assistant_text"}`, `{"id":7,"type":"get_state"}` + "\r", `{"id":"x","type":"nonsense"}`, `{"id":"y"}`, `[]`} {
		d.Write(line)
		d.Until("response")
	}
	d.Write("{not json")
	d.Until("response")
	d.Call("bash", "command", "printf direct")
	d.Call("set_session_name", "name", "parity")
	d.Try("get_entries", "since", "unknown")

	d.Request("prompt", "message", "/ask select")
	d.Send(attachtest.Fields{"type": "extension_ui_response", "id": d.Until("extension_ui_request").Get("id").Str, "value": "green"})
	d.Until("response")

	d.Call("prompt", "message", "gate never 3")
	d.UntilText("w2 ")
	d.Try("prompt", "message", "too early")
	d.Call("follow_up", "message", "later")
	d.Call("clear_queue")
	d.Call("abort")

	d.Call("get_session_stats")
	d.Call("fork", "entryId", d.Call("get_fork_messages").Get("messages.1.entryId").Str)
	d.Call("get_messages")
	d.Call("new_session")
	d.Call("get_state")
	return d.Frames
}

// volatile matches what differs between any two runs of Pi, and the wording of a JSON error.
var volatile = regexp.MustCompile(`"(timestamp|durationMs|wall_time_seconds)":[\d.]+|"(sessionFile|entryId|responseId)":"[^"]*"|[0-9a-f]{8}-[0-9a-f-]{27}|call_\w+|Failed to parse command: .*?","`)

func normalize(t *testing.T, frames attachtest.Frames) (lines []string) {
	for _, frame := range frames {
		// The bridge clears Pi's queue before an abort, and Pi then reports the empty queue again.
		if frame.Get("type").Str == "queue_update" && frame.Get("followUp.#").Int() == 0 {
			continue
		}
		// Pi writes out a message that it is still filling, so these show how far the model happened to be.
		members := frame.Value().(map[string]any)
		if members["type"] == "message_update" {
			delete(members, "usage")
		} else if members["type"] == "message_start" && frame.Get("message.role").Str == "assistant" {
			members["message"] = "assistant"
		}
		sorted, err := json.Marshal(members)
		bridgetest.Must(t, err)
		lines = append(lines, volatile.ReplaceAllString(string(sorted), "_"))
	}
	return lines
}

func TestTheSameCommandsGiveTheSameFramesAsPi(t *testing.T) {
	m := newMachine(t)
	m.configure(patient)
	args := rpc("-e", testenv.Extension(t, "ask"))
	want := normalize(t, exercise(attachtest.Start(t, m.command(testenv.Pi(t), args...))))
	frames := exercise(attachtest.Start(t, m.command(m.program, args...)))
	got := normalize(t, frames)
	for i := range min(len(got), len(want)) {
		equal(t, "frame "+frames[i:i+1].Outline(), got[i], want[i])
	}
	equal(t, "the number of frames", len(got), len(want))
	for _, frame := range frames {
		equal(t, "a byte beyond ASCII in "+frame.Raw, slices.Max([]byte(frame.Raw)) > 127, false)
	}
}

func TestOtherModesGoToTheRealPi(t *testing.T) {
	m := newMachine(t)
	version, err := m.command(m.program, "--version").Output()
	bridgetest.Must(t, err)
	equal(t, "the version", string(version), testenv.PiVersion()+"\n")

	m.env = append(m.env, "PI_ATTACH_PI="+m.write(filepath.Join(m.home, "fake"), "#!/bin/sh\nprintf '[%s]' \"$@\"\n"))
	for _, args := range [][]string{{"-p", "two words"}, {"--mode", "rpc", "--no-session"}, {"--mode", "rpc", "--help"}, {"--name", "--mode", "rpc"}} {
		output, err := m.command(m.program, args...).Output()
		bridgetest.Must(t, err)
		equal(t, "Pi's arguments", string(output), "["+strings.Join(args, "][")+"]")
	}
	equal(t, "the bridges", len(m.bridgeDirs()), 0)
}

func TestAFaultAtStartEndsItWithTheCause(t *testing.T) {
	const cluster = "cluster:\n  namespace: a\n  kubeconfig: ~/kubeconfig\n"
	for name, c := range map[string]struct {
		config, want string
		args         []string
	}{
		"an extension that Pi can't load": {args: []string{"-e", "missing.ts"}, want: "missing.ts"},
		"a session that is nowhere":       {args: []string{"--session", "gone.jsonl"}, want: "gone.jsonl does not exist"},
		"a file that is no session":       {args: []string{"--session", "~/wrapper"}, want: "wrapper can't be read as a session file"},
		"a session id that is a path":     {args: []string{"--session-id", "../x"}, want: "is no session id"},
		"a misspelt setting":              {config: "idleTimeot: 1m", want: `unknown field "idleTimeot"`},
		"no time to start in":             {config: "startTimeout: 0s", want: "startTimeout must be at least 1ms"},
		"a Pi that is missing":            {config: "pi: ~/nowhere", want: "nowhere"},
		"a Pi that starts pi-attach":      {config: "pi: ~/wrapper", args: []string{"--version"}, want: "keeps starting pi-attach"},
		"a cluster with no workspace":     {config: cluster, want: "the pod can't see"},
		"an upload that is missing":       {config: cluster + "  template: {spec: {workspace: {claimName: c}}}", args: []string{"--skill", "gone"}, want: "uploading --skill gone"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			m.configure(c.config)
			m.write(filepath.Join(m.home, "wrapper"), "#!/bin/sh\nexec '"+m.program+"' \"$@\"\n")
			m.kubeconfig(func(http.ResponseWriter, *http.Request) { t.Error("the cluster was called") })
			if strings.HasPrefix(c.config, "pi:") {
				m.env = append(m.env, "PI_ATTACH_PI=")
			}
			d := m.start(c.args...)
			equal(t, "the status", d.Wait(), 1)
			contains(t, "stderr", d.Stderr(), c.want)
			bridgetest.Eventually(t, "no bridge to be left", func() bool { return len(m.bridgeDirs()) == 0 })
		})
	}
}

func TestAPromptThatWaitedTooLongOrWasAbortedNeverRuns(t *testing.T) {
	m := newMachine(t)
	m.configure("startTimeout: 200ms\n")
	slow := "#!/bin/sh\nuntil [ -e go ] || [ \"$1\" = --version ]; do sleep 0.05; done\nexec '" + testenv.Pi(t) + "' \"$@\"\n"
	m.env = append(m.env, "PI_ATTACH_PI="+m.write(filepath.Join(m.home, "slow"), slow))
	d := m.start()
	contains(t, "the refusal", d.Try("prompt", "message", "late").Get("error"), "never will")
	d.Write(`{"type":"prompt","message":"stopped"}` + "\n" + `{"type":"abort"}`)
	contains(t, "the refusal", d.Until("response").Get("error"), "aborted before Pi got it")

	bridgetest.Must(t, os.WriteFile(filepath.Join(m.project, "go"), nil, 0o600))
	bridgetest.Eventually(t, "Pi to answer", func() bool { return d.Try("get_state").Get("success").Bool() })
	equal(t, "the answer", d.Run("in time"), "echo: in time")
	equal(t, "the model calls", len(m.model.Requests()), 1)
}

func TestTheDoctorStartsPiAndLeavesNothingBehind(t *testing.T) {
	m := newMachine(t)
	report, err := m.command(m.program, "doctor").CombinedOutput()
	contains(t, "the report", string(report), "runs; models: 1")
	bridgetest.Must(t, err)
	bridgetest.Eventually(t, "no bridge to be left", func() bool { return len(m.bridgeDirs()) == 0 })
}
