package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const images = "bridge: {image: b}\nsession: {pi: {image: p}}\n"

func load(t *testing.T, text string) (Config, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path)
}

func TestOnlyTheImagesAreRequired(t *testing.T) {
	config, err := load(t, images)
	if err != nil || !config.NetworkPolicy.Enabled || config.WakeWindow.Duration != 2*time.Minute || config.Session.Storage.Size.String() != "10Gi" {
		t.Fatalf("got %+v, %v", config, err)
	}
}

func TestABadFileIsRefusedByField(t *testing.T) {
	for text, field := range map[string]string{
		"":                                       "bridge.image",
		"bridge: {image: b}":                     "session.pi.image",
		images + "wakeWindow: 0s":                "wakeWindow",
		images + "networkPolicy: {enable: true}": `"enable"`,
		images + "networkPolicy: {egress: internet}":                                                      "networkPolicy.egress",
		images + "networkPolicy: {privateRanges: [0.0.0.0/0]}":                                            "networkPolicy.privateRanges",
		images + "networkPolicy: {privateRanges: [192.0.2.1]}":                                            "192.0.2.1",
		images + "networkPolicy: {to: [{ports: [{port: 80}]}]}":                                           "networkPolicy.to[0]",
		images + "networkPolicy: {to: [{ipBlock: {cidr: 10.1.2.3}}]}":                                     "networkPolicy.to[0].ipBlock.cidr",
		"bridge: {image: b}\nsession: {pi: {image: p}, storage: {size: 10}}":                              "session.storage.size",
		"bridge: {image: b}\nsession: {pi: {image: p}, pod: {terminationGracePeriodSeconds: 1}}":          "terminationGracePeriodSeconds",
		"bridge: {image: b}\nsession: {pi: {image: p}, pod: {terminationGracePeriodSeconds: 9999999999}}": "terminationGracePeriodSeconds",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), field) {
			t.Errorf("%q: got %v, want an error that names %s", text, err, field)
		}
	}
}
