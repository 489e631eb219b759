package args

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pi-operator/pi-operator/test/testenv"
)

// reading is enough of a command line's meaning to show which words each flag took.
type reading struct {
	AgentDir, Name, Session string
	Version                 bool
	// Flags are the extensions'.
	Flags map[string]string
}

func read(words []string) *reading {
	args := Parse(words)
	r := &reading{args.Value("--agent-dir"), args.Value("--name"), args.Value("--session"), args.Has("--version"), map[string]string{}}
	for _, option := range args {
		if _, own := ownFlag(option.Name); !own && strings.HasPrefix(option.Name, "--") && option.Name != "--" {
			r.Flags[strings.TrimSuffix(option.Name, "=")] = option.Value
		}
	}
	return r
}

func TestEveryFlagIsReadAsPisOwnParserReadsIt(t *testing.T) {
	tools := filepath.Dir(filepath.Dir(testenv.PiAt(t, testenv.CurrentPi)))
	dist := filepath.Join(tools, "npm", "pi-"+testenv.CurrentPi, "@earendil-works", "pi-coding-agent", "dist")
	source, err := os.ReadFile(filepath.Join(dist, "cli", "args.js"))
	if err != nil {
		t.Fatal(err)
	}
	flags := []string{"--agent-dir", "--mcp-config", "--mcp-config=a=b", "--name=x", "-z"}
	for _, match := range regexp.MustCompile(`arg === "(-+[a-z][a-z-]*)"`).FindAllSubmatch(source, -1) {
		flags = append(flags, string(match[1]))
	}
	for _, f := range ownFlags {
		if !slices.Contains(flags, f.name) || f.short != "" && !slices.Contains(flags, f.short) {
			t.Errorf("Pi has no flag %s %s", f.name, f.short)
		}
	}
	var lines [][]string
	for _, flag := range flags {
		for _, rest := range []string{"word", "@file", "-v", "--name n", "--session s", "--own value", "---text", "-- -v", "--agent-dir d word"} {
			lines = append(lines, slices.Concat([]string{flag}, strings.Fields(rest), []string{"last"}))
		}
	}

	input, encodeErr := json.Marshal(lines)
	node := exec.Command(testenv.Tool(t, "node"), "testdata/parse.mjs", dist)
	node.Stdin, node.Stderr = bytes.NewReader(input), os.Stderr
	output, runErr := node.Output()
	var want []*reading
	if err := errors.Join(encodeErr, runErr, json.Unmarshal(output, &want)); err != nil {
		t.Fatal(err)
	}
	for i, line := range lines {
		if got := read(line); !reflect.DeepEqual(got, want[i]) {
			t.Errorf("%q: got %+v, and Pi reads %+v", line, got, want[i])
		}
	}
}

func TestAnExtensionsFlagIsTheSameInBothSpellings(t *testing.T) {
	for given, want := range map[string]string{"--mcp-config a": "--mcp-config b", "--mcp-config=a": "--mcp-config=b"} {
		args := Parse(strings.Fields(given))
		if args.Value("--mcp-config") != "a" || !args[0].Is(Path) || !args[0].Is(Harmless) {
			t.Errorf("%s is read as %+v", given, args)
		}
		if got := strings.Join(args[0].WithValue("b").Words, " "); got != want {
			t.Errorf("%s with another value is %s", given, got)
		}
	}
}
