package mockmodel_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/pi-operator/pi-operator/test/mockmodel"
	"github.com/pi-operator/pi-operator/test/testenv"
)

// pi drives real Pi, the only client whose reading of the mock matters.
type pi struct {
	t      *testing.T
	model  *mockmodel.Model
	stdin  io.Writer
	frames *bufio.Reader
}

func startPi(t *testing.T, version string) *pi {
	t.Helper()
	model, url := testenv.StartModel(t)
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, testenv.PiAt(t, version), "--mode", "rpc", "--model", mockmodel.Name,
		"-e", testenv.Extension(t, "ask"), "-e", testenv.Extension(t, "wake"), "-e", testenv.Extension(t, "misc"))
	cmd.Dir, cmd.Env, cmd.Stderr = t.TempDir(), testenv.PiEnv(t, testenv.AgentDir(t, url)), t.Output()
	stdin, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	return &pi{t: t, model: model, stdin: stdin, frames: bufio.NewReader(stdout)}
}

func (p *pi) send(format string, args ...any) {
	p.t.Helper()
	if _, err := fmt.Fprintf(p.stdin, format+"\n", args...); err != nil {
		p.t.Fatal(err)
	}
}

func (p *pi) prompt(text string) { p.send(`{"type":"prompt","message":%q}`, text) }

// expectText reads up to the first frame that holds marker, and checks the text streamed on the way.
func (p *pi) expectText(want, marker string) {
	p.t.Helper()
	var got strings.Builder
	for line := ""; !strings.Contains(line, marker); {
		var err error
		if line, err = p.frames.ReadString('\n'); err != nil {
			p.t.Fatalf("waiting for %s: %v", marker, err)
		}
		if event := gjson.Get(line, "assistantMessageEvent"); event.Get("type").Str == "text_delta" {
			got.WriteString(event.Get("delta").Str)
		}
	}
	if got.String() != want {
		p.t.Fatalf("streamed %q before %s, want %q", got.String(), marker, want)
	}
}

const settled = `"agent_settled"`

func TestThePromptPicksTheAnswer(t *testing.T) {
	for _, version := range []string{testenv.CurrentPi, testenv.OldestPi} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			p := startPi(t, version)
			for _, turn := range [][2]string{
				{"hello", "echo: hello"},
				{"deltas 3 1", "w0 w1 w2 "},
				{"bash printf 'a  b'", "tool said: a  b"},
				{"fail 400 1", ""},
				{"fail 400 1", "echo: fail 400 1"},
				{"/wake user 0 woken", "echo: woken"},
				{"ask confirm 1", "echo: ask confirm 1"},
			} {
				p.prompt(turn[0])
				p.expectText(turn[1], settled)
			}
			if got, want := p.model.Requests()[1].Texts("user"), []string{"hello", "deltas 3 1"}; !slices.Equal(got, want) {
				t.Errorf("the second request held %q, want %q", got, want)
			}
		})
	}
}

func TestAGateHoldsTheTurnUntilReleased(t *testing.T) {
	t.Parallel()
	p := startPi(t, testenv.PiVersion())
	p.prompt("gate g 2")
	p.expectText("w0 w1 ", `"delta":"w1 "`)
	p.send(`{"type":"get_state"}`)
	p.expectText("", `"isStreaming":true`)
	p.model.Release("g")
	p.expectText("w2 w3 ", settled)
}

func TestASummaryWaitsAtItsGate(t *testing.T) {
	t.Parallel()
	p := startPi(t, testenv.PiVersion())
	// Pi compacts only what lies before its most recent 20,000 tokens.
	for range 2 {
		p.prompt("deltas 1 0 " + strings.Repeat("filler ", 15000))
		p.expectText("w0 ", settled)
	}
	p.send(`{"type":"compact","customInstructions":"hold-summary s"}`)
	select {
	case <-p.model.Reached("s"):
	case <-time.After(time.Minute):
		t.Fatal("no summary request came to the gate")
	}
	p.send(`{"type":"get_state"}`)
	p.expectText("", `"isCompacting":true`)
	p.model.Release("s")
	p.expectText("", `"command":"compact","success":true`)
}
