package podspec_test

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/pi-operator/pi-operator/internal/podspec"
)

func TestEncodeLeavesKubeletNothingToExpand(t *testing.T) {
	want := podspec.Prepare{
		AgentDir: "/data/agent",
		Git:      &podspec.Git{URL: "$(URL)"},
		Setup:    []podspec.Step{{Name: "a", Command: []string{`$(HOME) $$ \$`}, When: podspec.OnChange, Timeout: time.Minute}},
	}
	text := want.Encode()
	got, err := podspec.Decode(text)
	if strings.Contains(text, "$") || err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("%s decodes to %+v, %v", text, got, err)
	}
}
