// Package test runs the pi-bridge binary with real Pi, of the release in $PI_TEST_VERSION.
package test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
	"github.com/pi-operator/pi-operator/test/mockmodel"
)

func TestMain(m *testing.M) { bt.Main(m) }

// lastAsked returns the user's messages in the model's newest request.
func lastAsked(b *bt.Bridge) []string {
	requests := b.Model.Requests()
	return requests[len(requests)-1].Texts("user")
}

func streamedText(records []*protocol.Record) string {
	var text strings.Builder
	for _, update := range bt.Frames(records, "message_update") {
		text.WriteString(update.Get("assistantMessageEvent.delta").Str)
	}
	return text.String()
}

func modelDeltas(count int) string {
	var text strings.Builder
	for i := range count {
		text.WriteString(mockmodel.Delta(i))
	}
	return text.String()
}

// inBothShapes runs a test with `pi-bridge run` and with a pod's two processes.
func inBothShapes(t *testing.T, options bt.Options, test func(*testing.T, *bt.Bridge)) {
	t.Parallel()
	for name, pod := range map[string]bool{"run": false, "pod": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			options := options
			options.Pod = pod
			test(t, bt.Start(t, options))
		})
	}
}

func startWithPiSettings(t *testing.T, options bt.Options, settings string) *bt.Bridge {
	b := bt.New(t, options)
	bt.Must(t, os.WriteFile(filepath.Join(b.AgentDir, "settings.json"), []byte(settings), 0o600))
	b.Start()
	return b
}
