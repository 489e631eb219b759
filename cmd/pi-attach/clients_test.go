package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/pi-operator/pi-operator/test/attachtest"
	"github.com/pi-operator/pi-operator/test/bridgetest"
	"github.com/pi-operator/pi-operator/test/testenv"
)

func TestPisRpcClientFinishesATurnThatItsKilledPredecessorBegan(t *testing.T) {
	m := newMachine(t)
	m.configure(patient)
	script, err := m.command(m.program, "launcher").Output()
	bridgetest.Must(t, err)
	launcher := m.write(filepath.Join(m.home, "pi-attach.mts"), string(script))
	tools := filepath.Dir(filepath.Dir(testenv.Pi(t)))
	module := filepath.Join(tools, "npm", "pi-"+testenv.PiVersion(), "@earendil-works", "pi-coding-agent", "dist", "modes", "rpc", "rpc-client.js")
	start := func(action, argument string) *attachtest.Daemon {
		driver := testenv.Root(t, "cmd", "pi-attach", "testdata", "rpc-client.mts")
		return attachtest.Start(t, m.command(testenv.Tool(t, "node"), driver, module, launcher, action, argument))
	}

	d := start("prompt", "gate g 6")
	file := d.Until("state").Get("sessionFile").Str
	d.UntilText("w5 ")
	d.Kill()

	d = start("resume", file)
	d.UntilText("w5 ")
	m.model.Release("g")
	equal(t, "isStreaming", d.Until("state").Get("isStreaming").Bool(), false)
	equal(t, "the answer", d.Frames.Text(), attachtest.Words(12))
	equal(t, "the model calls", len(m.model.Requests()), 1)
	equal(t, "the client's status", d.Wait(), 0)
}

// editor is an ACP client, as pi-acp's parent.
type editor struct {
	*attachtest.Daemon
	t     *testing.T
	calls int
}

func (e *editor) request(method string, params attachtest.Fields) {
	e.calls++
	e.Send(attachtest.Fields{"jsonrpc": "2.0", "id": e.calls, "method": method, "params": params})
}

func (e *editor) call(method string, params attachtest.Fields) gjson.Result {
	e.t.Helper()
	e.request(method, params)
	answer := e.Await(method, func(f gjson.Result) bool { return !f.Get("method").Exists() && f.Get("id").Int() == int64(e.calls) })
	equal(e.t, "the error of "+method, answer.Get("error").Raw, "")
	return answer.Get("result")
}

func (e *editor) text() string {
	var text strings.Builder
	for _, frame := range e.Frames {
		if update := frame.Get("params.update"); update.Get("sessionUpdate").Str == "agent_message_chunk" {
			text.WriteString(update.Get("content.text").Str)
		}
	}
	return text.String()
}

func TestPiACPLoadsASessionMidTurnAndShowsTheWholeAnswerOnce(t *testing.T) {
	m := newMachine(t)
	m.configure(patient)
	// With a pi on its PATH, pi-acp would ask npm's registry for a newer one.
	bin := t.TempDir()
	bridgetest.Must(t, os.Symlink(testenv.Tool(t, "node"), filepath.Join(bin, "node")))
	m.env = append(m.env, "PATH="+bin, "PI_ACP_PI_COMMAND="+m.program)
	m.write(filepath.Join(m.home, "settings.json"), `{"defaultProvider":"mock","defaultModel":"mock","quietStartup":true}`)
	start := func() *editor {
		e := &editor{Daemon: attachtest.Start(t, m.command(testenv.Tool(t, "pi-acp"))), t: t}
		e.call("initialize", attachtest.Fields{"protocolVersion": 1, "clientCapabilities": attachtest.Fields{}})
		return e
	}
	prompt := func(session, text string) attachtest.Fields {
		return attachtest.Fields{"sessionId": session, "prompt": []attachtest.Fields{{"type": "text", "text": text}}}
	}

	e := start()
	session := e.call("session/new", attachtest.Fields{"cwd": m.project, "mcpServers": []any{}}).Get("sessionId").Str
	e.request("session/prompt", prompt(session, "gate g 6"))
	e.UntilText("w5 ")
	e.Kill()

	e = start()
	e.call("session/load", attachtest.Fields{"sessionId": session, "cwd": m.project, "mcpServers": []any{}})
	m.model.Release("g")
	e.UntilText("w11 ")
	e.UntilText(`"running":false`)
	equal(t, "the answer", e.text(), attachtest.Words(12))
	equal(t, "the next prompt's end", e.call("session/prompt", prompt(session, "next")).Get("stopReason").Str, "end_turn")
	equal(t, "both answers", e.text(), attachtest.Words(12)+"echo: next")
	equal(t, "the model calls", len(m.model.Requests()), 2)
}
