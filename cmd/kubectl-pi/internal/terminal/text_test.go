package terminal

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"
)

var hostile = rapid.Custom(func(t *rapid.T) string {
	pieces := []string{"\x1b", "[", "]", "31m", "\a", "\r", "\b", "\x7f", "\x9b", "\xc2", "\u009b", "\u202e", "\u2066", "\n", "\t", " ", "word", "漢字", "e\u0301"}
	return strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "pieces"), "")
})

func harmless(s string) bool {
	return utf8.ValidString(s) && !strings.ContainsAny(s, "\u202e\u2066") &&
		!strings.ContainsFunc(s, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' })
}

func TestNoControlCodeSurvivesHoweverTextIsSplit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := hostile.Draw(t, "text")
		at := rapid.IntRange(0, len(text)).Draw(t, "at")
		if got := Clean(text[:at]) + Clean(text[at:]); !harmless(got) {
			t.Fatalf("got %q", got)
		}
	})
}

func TestColouredOutputKeepsItsWords(t *testing.T) {
	if got := Clean("\x1b[1;31mFAIL\x1b(B\x1b[m \x1b]8;;file:///a\x1b\\a.go\x1b]8;;\a\r\n"); got != "FAIL a.go\n" {
		t.Errorf("got %q", got)
	}
}

func TestCleanedJSONHasTheSameValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := strings.ToValidUTF8(hostile.Draw(t, "text"), "")
		encoded, _ := json.Marshal(text)
		cleaned := CleanJSON(encoded)
		var decoded string
		if err := json.Unmarshal(cleaned, &decoded); err != nil || decoded != text || !harmless(string(cleaned)) {
			t.Fatalf("%q became %q: %v", encoded, cleaned, err)
		}
	})
}

func TestWrappedTextFitsAndLosesOnlySpace(t *testing.T) {
	squeeze := func(s string) string { return strings.Join(strings.Fields(s), "") }
	rapid.Check(t, func(t *rapid.T) {
		text, columns := hostile.Draw(t, "text"), rapid.IntRange(2, 20).Draw(t, "columns")
		rows := Wrap(text, columns)
		if got := squeeze(strings.Join(rows, "")); got != squeeze(Clean(text)) {
			t.Fatalf("got %q", rows)
		}
		for _, row := range append(rows, Fit(text, columns)) {
			if Text(row).Width() > columns {
				t.Fatalf("%q is too wide", row)
			}
		}
	})
}
