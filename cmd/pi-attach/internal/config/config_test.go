package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

func load(t *testing.T, text string) (*Config, error) {
	path := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PI_ATTACH_CONFIG", path)
	t.Setenv("PI_ATTACH_PI", "")
	return Load()
}

func TestAFileMeansTheSameHoweverItWasSavedAndWhereverPiIsStarted(t *testing.T) {
	const plain = "pi: bin/pi\nidleTimeout: 90s\ncluster:\n  namespace: a\n  kubeconfig: kubeconfig\n  template: {spec: {pi: {thinking: off}}}\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	for name, text := range map[string]string{
		"plain": plain, "a BOM": "\ufeff" + plain, "CRLF": strings.ReplaceAll(plain, "\n", "\r\n"), "UTF-16": utf16, "a document mark": "---\n" + plain,
	} {
		c, err := load(t, text)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		dir := filepath.Dir(c.Path)
		got := fmt.Sprintln(c.Pi, c.Cluster.Kubeconfig, c.IdleTimeout.Duration, c.Cluster.Template.Spec.Pi.Thinking)
		if want := fmt.Sprintln(dir+"/bin/pi", dir+"/kubeconfig", 90*time.Second, "off"); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func TestABareNameOfPiIsLeftToThePath(t *testing.T) {
	if c, err := load(t, "pi: pi-next"); err != nil || c.Pi != "pi-next" {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestOnlyPaseoAndThoseWhoAskAreNudged(t *testing.T) {
	for _, c := range []struct {
		text, agent string
		want        bool
	}{{"", "", false}, {"", "agent-1", true}, {"nudgeAfterReplay: true", "", true}, {"nudgeAfterReplay: false", "agent-1", true}} {
		t.Setenv("PASEO_AGENT_ID", c.agent)
		if got, err := load(t, c.text); err != nil || got.NudgeAfterReplay != c.want {
			t.Errorf("%+v: got %+v, %v", c, got, err)
		}
	}
}

func TestABadDurationIsNamed(t *testing.T) {
	for _, text := range []string{"journalRetention: 30d", "idleTimeout: 600", "replayDelay: -1s", "startTimeout:"} {
		field, _, _ := strings.Cut(text, ":")
		if _, err := load(t, text); !strings.Contains(fmt.Sprint(err), field+" must be at least 1ms, with a unit") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
