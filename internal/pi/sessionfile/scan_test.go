package sessionfile

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestALongLineIsJudgedAndMarkedAsIfItWereHeldWhole(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"a", "é", "😀", `\"`, `\\`, `\u00e9`, `\n`, `\u12`, `\x`, "\t", `"`, "\r", "\x00"})
	rapid.Check(t, func(t *rapid.T) {
		// The odd pieces fall around the places where a string is cut and where the buffer ends.
		start := `{"type":"message","id":"a","message":{"role":"user","timestamp":5,"content":"`
		padding := rapid.SampledFrom([]int{keptStringBytes, wholeLineBytes - len(start)}).Draw(t, "place") - rapid.IntRange(0, 8).Draw(t, "before")
		line := start + strings.Repeat("x", padding) + strings.Join(rapid.SliceOfN(pieces, 0, 4).Draw(t, "pieces"), "") +
			strings.Repeat("y", rapid.SampledFrom([]int{0, wholeLineBytes}).Draw(t, "rest")) + `"}}`
		file := line + rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "end") + "next"

		lines := NewScanner(strings.NewReader(file), 0, int64(len(file)))
		if !lines.Scan() || lines.Line().Size != int64(len(line)) || lines.Line().Checksum != Checksum(0, []byte(line)) {
			t.Fatalf("the line has size %d, want %d, or another checksum", lines.Line().Size, len(line))
		}
		short, err := lines.Line().Parse()
		if (err == nil) != json.Valid([]byte(line)) {
			t.Fatalf("Parse gives %v for a line whose validity is %v", err, json.Valid([]byte(line)))
		}
		if whole, _ := Parse([]byte(line)); short.Mark() != whole.Mark() {
			t.Fatal("the marks differ")
		}
		if !lines.Scan() || !bytes.Equal(lines.Line().JSON, []byte("next")) || lines.Line().Terminated || lines.Scan() {
			t.Fatalf("the last line is %+v", lines.Line())
		}
	})
}

func TestSqueezedTextIsOneShortLineWithNoControlCharacters(t *testing.T) {
	for text, want := range map[string]string{" a\n\tb ": "a b", "\x1b[2J": "[2J", "éééééé": "éééé…", "12345": "12345"} {
		if got := OneLine(text, 5); got != want {
			t.Errorf("Squeeze(%q) = %q, want %q", text, got, want)
		}
	}
}
