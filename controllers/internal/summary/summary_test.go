package summary

import (
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

func TestAnyTextBecomesAValidLineWithinItsLimit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text") + string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"))
		limit := rapid.IntRange(8, 64).Draw(t, "limit")
		if line := Line(text, limit); len(line) > limit || !utf8.ValidString(line) || strings.ContainsFunc(line, unicode.IsControl) {
			t.Fatalf("got %q", line)
		}
		if clipped := Clip(text, limit); utf8.ValidString(text) && len(text) <= limit && clipped != text {
			t.Fatalf("text that fits became %q", clipped)
		}
	})
}

func TestDialogsFitTheSchema(t *testing.T) {
	huge := protocol.Dialog{Title: strings.Repeat("é", 5000), Options: make([]string, 100)}
	g, dialogs := NewWithT(t), Dialogs(slices.Repeat([]protocol.Dialog{huge}, protocol.MaxOpenDialogs))
	g.Expect(dialogs).To(HaveLen(16))
	g.Expect(dialogs[0].Options).To(HaveLen(32))
	g.Expect(dialogs[0].Title).To(And(HaveLen(1023), HaveSuffix("é…")))
}

func TestUsageHasATotalAndADecimalCost(t *testing.T) {
	usage := Usage(protocol.Usage{InputTokens: 1, OutputTokens: 2, CacheReadTokens: 3, CacheWriteTokens: 4, CostMicros: 30})
	NewWithT(t).Expect(usage).To(And(HaveField("TotalTokens", int64(10)), HaveField("Cost", "0.00003")))
}

func TestAReasonThatAConditionWouldRefuseIsUnknown(t *testing.T) {
	NewWithT(t).Expect([]string{Reason(""), Reason("no good"), Reason("SetupFailed")}).To(Equal([]string{"Unknown", "Unknown", "SetupFailed"}))
}
