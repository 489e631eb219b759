package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/pi-operator/pi-operator/test/bridgetest"
	"github.com/pi-operator/pi-operator/test/testenv"
)

// These tests are of what a user of plain Pi can count on.

func commandExtension(name, body string) string {
	return fmt.Sprintf(`export default (pi) => pi.registerCommand(%q, { handler: async (_args, ctx) => { %s } });`, name, body)
}

func TestItExitsWhenAnExtensionEndsPi(t *testing.T) {
	m := newMachine(t)
	m.configure(patient)
	extension := m.write(filepath.Join(m.home, "exit.ts"), commandExtension("exit", "ctx.shutdown()"))
	d := m.start("-e", extension)
	d.Run("before")
	file := d.Call("get_state").Get("sessionFile").Str
	d.Call("prompt", "message", "/exit")
	equal(t, "the status", d.Wait(), 0)
	equal(t, "stderr", d.Stderr(), "")

	d = m.start("-e", extension, "--session", file)
	equal(t, "the last answer", d.Call("get_last_assistant_text").Get("text").Str, "echo: before")
}

func TestAChangeOfTrustOrOfTheUsersExtensionsAppliesToAResumedSession(t *testing.T) {
	m := newMachine(t)
	m.configure(patient)
	m.write(filepath.Join(m.project, ".pi", "extensions", "own.ts"), commandExtension("of-project", ""))
	resume := func(trusted bool) string {
		m.write(filepath.Join(m.home, "trust.json"), fmt.Sprintf(`{%q: %t}`, m.project, trusted))
		d := m.start("--session-id", "review")
		defer d.Close()
		d.Run("hello")
		return d.Call("get_commands").Get("commands.#.name").Raw
	}
	contains(t, "the commands of a trusted project", resume(true), "of-project")
	equal(t, "a distrusted project is loaded", strings.Contains(resume(false), "of-project"), false)
	m.write(filepath.Join(m.home, "extensions", "gate.ts"), commandExtension("of-user", ""))
	contains(t, "the commands with a new extension", resume(false), "of-user")
}

func TestAPathThatIsGivenToAnotherConversationLeadsToThatOne(t *testing.T) {
	m := newMachine(t)
	m.configure(patient)
	converse := func(prompt string) string {
		d := m.start()
		defer d.Close()
		d.Run(prompt)
		return d.Call("get_state").Get("sessionFile").Str
	}
	first, second := converse("first"), converse("second")
	bridgetest.Must(t, os.Rename(second, first))
	equal(t, "the last answer", m.start("--session", first).Call("get_last_assistant_text").Get("text").Str, "echo: second")
}

func TestASwitchToASessionWhoseFolderIsGoneIsRefusedAndPiGoesOn(t *testing.T) {
	m := newMachine(t)
	m.configure(patient)
	file := m.write(filepath.Join(m.home, "old.jsonl"), fmt.Sprintf(`{"type":"session","version":3,"id":"old","cwd":%q}`+"\n", m.project+"/removed"))
	d := m.start()
	contains(t, "the refusal", d.Try("switch_session", "sessionPath", file).Get("error"), "working folder")
	equal(t, "the next answer", d.Run("still here"), "echo: still here")
}

func TestCommandsThatArePipedInAreAllAnswered(t *testing.T) {
	m := newMachine(t)
	m.configure(patient)
	m.env = append(m.env, "PI_ATTACH_PI="+m.write(filepath.Join(m.home, "slow"), "#!/bin/sh\nsleep 1\nexec '"+testenv.Pi(t)+"' \"$@\"\n"))
	pipe := func(line string) gjson.Result {
		cmd := m.command(m.program, rpc()...)
		cmd.Stdin = strings.NewReader(line + "\n")
		output, err := cmd.Output()
		bridgetest.Must(t, err)
		return gjson.ParseBytes(output)
	}
	equal(t, "the model", pipe(`{"type":"get_state"}`).Get("data.model.id").Str, "mock")
	bridgetest.Eventually(t, "no bridge to be left", func() bool { return len(m.bridgeDirs()) == 0 })
	contains(t, "the refusal", pipe(`{"type":"prompt","message":"hello"}`).Get("error"), "stdin ended")
}

func TestAProbeThatIsClosedAtOnceLeavesNoBridgeRunning(t *testing.T) {
	m := newMachine(t)
	m.configure(patient)
	d := m.start()
	bridgetest.Eventually(t, "the bridge's process", func() bool {
		dirs := m.bridgeDirs()
		return len(dirs) == 1 && bridgePID(dirs[0]) > 0
	})
	pid := bridgePID(m.onlyBridge())
	d.Signal(syscall.SIGTERM)
	bridgetest.Eventually(t, "the bridge to exit", func() bool { return !bridgetest.Runs(pid) })
}

func TestBackgroundWorkOutlivesTheIdleTimeoutAndNewSettings(t *testing.T) {
	m := newMachine(t)
	m.configure(patient + "idleTimeout: 1s\n")
	d := m.start()
	d.Run("bash (for i in $(seq 2400); do [ -e go ] && break; echo $i >>steps; sleep 0.1; done; touch done) >/dev/null 2>&1 &")
	file, pi := d.Call("get_state").Get("sessionFile").Str, m.state().Pi.PID
	d.Close()
	steps := func() int {
		text, _ := os.ReadFile(filepath.Join(m.project, "steps"))
		return strings.Count(string(text), "\n")
	}
	atClose := steps()
	bridgetest.Eventually(t, "three idle timeouts of work", func() bool { return steps() > atClose+30 })

	d = m.start("--session", file, "--name", "renamed")
	equal(t, "the answer under a harmless change", d.Run("hello"), "echo: hello")
	d.Close()
	d = m.start("--session", file, "--tools", "read")
	contains(t, "a prompt under a stricter policy", d.Try("prompt", "message", "hello").Get("error"), "the background work has ended")
	equal(t, "Pi's process", m.state().Pi.PID, pi)

	m.write(filepath.Join(m.project, "go"), "")
	bridgetest.Eventually(t, "a prompt to be taken", func() bool { return d.Try("prompt", "message", "hello").Get("success").Bool() })
	equal(t, "the old Pi runs", bridgetest.Runs(pi), false)
	_, err := os.Stat(filepath.Join(m.project, "done"))
	bridgetest.Must(t, err)
}
