package bridgetest

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

// Main is a TestMain that runs more tests at once than there are processors, since they mostly wait.
func Main(m *testing.M) {
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// Must ends the test on an error.
func Must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Equal ends the test unless got is want.
func Equal[V any](t T, what string, got, want V) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %.1000s; want %.1000s", what, toJSON(got), toJSON(want))
	}
}

// Mentions ends the test unless text, which may be an error, holds every part.
func Mentions(t T, text any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(text), part) {
			t.Fatalf("%.1000q does not mention %q", fmt.Sprint(text), part)
		}
	}
}

// Refusal ends the test unless err is the bridge's refusal with code.
func Refusal(t T, err error, code protocol.Code) {
	t.Helper()
	if protocol.CodeOf(err) != code {
		t.Fatalf("got %v; want the refusal %s", err, code)
	}
}

// Ended ends the test unless the turn has the outcome and the reason.
func Ended(t T, turn *protocol.Turn, outcome protocol.Outcome, reason protocol.Reason) {
	t.Helper()
	if turn.Outcome != outcome || turn.Reason != reason {
		t.Fatalf("got the turn %.1000s; want %s, %s", toJSON(turn), outcome, reason)
	}
}

// Succeeded ends the test unless the turn ran to completion.
func Succeeded(t T, turn *protocol.Turn) {
	t.Helper()
	Ended(t, turn, protocol.OutcomeSucceeded, protocol.ReasonCompleted)
}

// SameRecords ends the test unless got is, byte for byte, a stretch of the running bridge's journal.
func (b *Bridge) SameRecords(got []*protocol.Record) {
	b.t.Helper()
	journal := b.Records()
	start := int(got[0].Seq - journal[0].Seq)
	for i, record := range got {
		Equal(b.t, "a record against its replay", record, journal[start+i])
	}
}
