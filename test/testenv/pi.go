package testenv

import (
	"cmp"
	"net/http/httptest"
	"os"
	"path/filepath"

	"github.com/pi-operator/pi-operator/test/mockmodel"
)

// The releases of Pi that hack/tools pins.
const (
	CurrentPi = "1.10.0"
	OldestPi  = "1.3.0"
)

// PiVersion is the release under test: $PI_TEST_VERSION, or else CurrentPi.
func PiVersion() string { return cmp.Or(os.Getenv("PI_TEST_VERSION"), CurrentPi) }

// Pi returns the path of the pi under test. Run it with [PiEnv] and "--model", [mockmodel.Name].
func Pi(t T) string {
	t.Helper()
	return PiAt(t, PiVersion())
}

// PiAt returns the path of one release of pi.
func PiAt(t T, version string) string {
	t.Helper()
	return Tool(t, "pi-"+version)
}

// StartModel serves a mock model on loopback until the test ends.
func StartModel(t T) (model *mockmodel.Model, url string) {
	model = mockmodel.New()
	server := httptest.NewServer(model)
	t.Cleanup(func() {
		// Close alone would wait for requests that hang or stand at a gate.
		_ = server.Config.Close()
		server.Close()
	})
	return model, server.URL
}

// AgentDir returns a scratch agent directory whose models.json points at the mock model at modelURL.
func AgentDir(t T, modelURL string) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "models.json"), []byte(mockmodel.ModelsJSON(modelURL)), 0o600); err != nil {
		t.Fatalf("preparing Pi's agent directory: %v", err)
	}
	return dir
}

// PiEnv returns the whole environment for Pi, or for a program that starts it. It takes only PATH from the
// test's own, so that a developer's provider keys and Pi settings never reach a test.
func PiEnv(t T, agentDir string) []string {
	t.Helper()
	return []string{
		"PATH=" + filepath.Dir(Tool(t, "node")) + string(os.PathListSeparator) + os.Getenv("PATH"),
		"HOME=" + agentDir,
		"PI_CODING_AGENT_DIR=" + agentDir,
		"PI_OFFLINE=1",
		"NODE_COMPILE_CACHE=" + filepath.Join(toolsDir(t), "cache", "node"),
	}
}

// Extension returns the path of test/extensions/NAME.ts, for Pi's --extension flag.
func Extension(t T, name string) string {
	t.Helper()
	path := Root(t, "test", "extensions", name+".ts")
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("no test extension %q: %v", name, err)
	}
	return path
}
