package local

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestMain(m *testing.M) {
	if status, ran := RunSubprocess(os.Args); ran {
		os.Exit(status)
	}
	m.Run()
}

func TestTheStarterGetsItsArgumentsAsTheyAreThroughAWrapper(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	const pi = "/no/$HOME/pi"
	cmd := selfCommand(t.Context(), []string{"env"}, self, []string{starterName, t.TempDir(), "--", pi, "--name", ""})
	cmd.Env = append(os.Environ(), settingsVariable+"=any")
	output, err := cmd.CombinedOutput()
	if err == nil || !strings.Contains(string(output), "finding Pi") || !strings.Contains(string(output), pi) || strings.Contains(fmt.Sprint(cmd.Args), pi) {
		t.Errorf("%q gave %v: %s", cmd.Args, err, output)
	}
}
