package endpoint

import (
	"testing"

	"github.com/pi-operator/pi-operator/internal/pi/sessionfile"
)

func TestAnAnswerMayHoldTheLargestEntryThatABridgeServes(t *testing.T) {
	if maxAnswerBytes <= sessionfile.MaxLineBytes {
		t.Errorf("an answer may have %d bytes, but one entry %d", maxAnswerBytes, sessionfile.MaxLineBytes)
	}
}
