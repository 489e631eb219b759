package keyslink

import (
	"slices"
	"testing"

	"github.com/pi-operator/pi-operator/internal/bridge/launchspec"
)

func TestWithNoKeysContainerEachKeyOfALaunchIsNamed(t *testing.T) {
	var none *Link
	names, err := none.Exposed(launchspec.Spec{Env: map[string]string{"OPENAI_API_KEY": "key-0123456789", "PLAIN": "text"}})
	if want := []string{"OPENAI_API_KEY"}; err != nil || !slices.Equal(names, want) {
		t.Errorf("got %q, %v; want %q", names, err, want)
	}
}
