package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/pi-operator/pi-operator/test/attachtest"
	"github.com/pi-operator/pi-operator/test/bridgetest"
	"github.com/pi-operator/pi-operator/test/testenv"
)

// These tests send what each daemon sends when it starts and when it resumes. They run none of its code.

func TestPaseosSequenceSurvivesAProbeAndANewTemporaryExtension(t *testing.T) {
	m := newMachine(t)
	m.configure(patient)
	m.env = append(m.env, "PASEO_AGENT_ID=agent-1")
	source, err := os.ReadFile(testenv.Extension(t, "supervise"))
	bridgetest.Must(t, err)
	newExtension := func() string { return m.write(filepath.Join(t.TempDir(), "paseo.ts"), string(source)) }

	first := newExtension()
	d := m.start("--extension", first)
	file := midStream(d)
	d.Close()
	bridgetest.Must(t, os.Remove(first))

	probe := attachtest.Start(t, m.command(m.program, "--mode", "rpc"))
	probe.Call("get_commands")
	probe.Close()
	bridgetest.Eventually(t, "the probe's bridge to go", func() bool { return len(m.bridgeDirs()) == 1 })
	equal(t, "the writer's generation after the probe", m.state().Writer.Generation, 1)

	d = m.start("--extension", newExtension(), "--session", file)
	for range 3 {
		d.Call("get_state")
	}
	equal(t, "the capture's disposition", d.Call("prompt", "message", "/capture").Get("disposition").Str, "handled")
	d.Call("get_messages")
	equal(t, "the handshake", d.Frames.Outline(), "get_state! get_state! get_state! notify? prompt! get_messages!")
	d.Frames = nil
	m.model.Release("g")
	d.Until("agent_settled")
	d.Until("message_end")
	equal(t, "the rest of the turn", d.Frames.Outline(),
		"agent_start turn_start message_start:assistant message_update message_end:assistant turn_end agent_end agent_settled message_end:custom")
	equal(t, "the answer", d.Frames.Text(), attachtest.Words(12))

	// Pi could not have started again with the first extension, whose file is gone.
	equal(t, "the next answer", d.Run("next"), "echo: next")
	equal(t, "the starts of Pi", m.state().Pi.Process, 2)
}

func TestT3CodesSequenceSwitchesIntoTheLiveTurnAndAStricterModeAppliesBeforeNewWork(t *testing.T) {
	m := newMachine(t)
	m.configure(patient)
	start := func(mode string) *attachtest.Daemon {
		m.env = append(m.env, "T3_PI_RUNTIME_MODE="+mode)
		return m.start("--extension", testenv.Extension(t, "supervise"))
	}
	d := start("full-access")
	file := d.Call("get_state").Get("sessionFile").Str
	d.Write(`{"type":"prompt","message":"gate g 6"}`)
	equal(t, "the response to a prompt with no id", d.Until("response").Get("id").Exists(), false)
	d.UntilText("w5 ")
	d.Kill()

	d = start("supervised")
	d.Call("get_state")
	d.Call("switch_session", "sessionPath", file)
	equal(t, "the session file", d.Call("get_state").Get("sessionFile").Str, file)
	d.Call("get_entries")
	equal(t, "the handshake", d.Frames.Outline(), "get_state! switch_session! get_state! get_entries!")
	contains(t, "a prompt under the old mode", d.Try("prompt", "message", "bash touch early").Get("error"), "approval settings have changed")
	d.Call("prompt", "message", "/capture")
	m.model.Release("g")
	d.Until("agent_settled")
	equal(t, "the answer", d.Frames.Text(), attachtest.Words(12))

	d.Call("prompt", "message", "bash touch late")
	d.Send(attachtest.Fields{"type": "extension_ui_response", "id": d.UntilText("Allow?").Get("id").Str, "confirmed": false})
	d.Until("agent_settled")
	created, err := os.ReadDir(m.project)
	bridgetest.Must(t, err)
	equal(t, "the files that tools created", len(created), 0)
}

func TestOpenRigsSequenceFindsItAsPiAndGetsTheTurnWithoutReadingHistory(t *testing.T) {
	m := newMachine(t)
	m.configure("replayDelay: 100ms\nstartTimeout: 2m\n")
	ours, real := t.TempDir(), t.TempDir()
	bridgetest.Must(t, os.Symlink(m.program, filepath.Join(ours, "pi")))
	bridgetest.Must(t, os.Symlink(testenv.Pi(t), filepath.Join(real, "pi")))
	m.env = append(m.env, "PI_ATTACH_PI=", "PATH="+ours+":"+real+":"+filepath.Dir(testenv.Tool(t, "node")))
	seat := filepath.Join(m.home, "seat")
	start := func(args ...string) *attachtest.Daemon {
		d := attachtest.Start(t, m.command(filepath.Join(ours, "pi"), rpc(append(args, "--session-dir", seat, "--name", "dev", "--no-approve")...)...))
		d.Write(`{"id":"state","type":"get_state"}`)
		return d
	}

	d := start()
	file := d.Until("response").Get("data.sessionFile").Str
	equal(t, "the session's folder", filepath.Dir(file), seat)
	d.Write(`{"type":"prompt","message":"gate g 6"}`)
	d.UntilText("w5 ")
	d.Kill()
	_, err := os.Stat(file)
	bridgetest.Must(t, err)

	d = start("--session", file)
	d.UntilText("w5 ")
	m.model.Release("g")
	d.Until("agent_end")
	equal(t, "the answer", d.Frames.Text(), attachtest.Words(12))
	d.Close()

	d = start("--fork", file)
	if d.Until("response").Get("data.sessionFile").Str == file {
		t.Fatal("the fork is on its source's file")
	}
	equal(t, "the fork's last answer", d.Call("get_last_assistant_text").Get("text").Str+" ", attachtest.Words(12))
}
