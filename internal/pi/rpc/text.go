package rpc

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/pi-operator/pi-operator/internal/jsonscan"
)

// MaxDepth bounds the nesting of a frame. get_tree nests two levels for each entry, and Pi's own
// stack gives out near 6,000 entries.
const MaxDepth = 1 << 16

// maxFrameSearches bounds the work spent on one line of junk.
const maxFrameSearches = 32

// FindFrame returns where the frame in a line starts: at 0, or after junk that an extension or a
// child process wrote with no line feed. It returns -1 if the line does not end with a frame.
func FindFrame(line []byte) int {
	if jsonscan.Check(line, MaxDepth) == nil {
		return 0
	}
	for _, start := range FrameStarts(line) {
		if start > 0 && jsonscan.Check(line[start:], MaxDepth) == nil {
			return start
		}
	}
	return -1
}

// FrameStarts returns the first and the last few places in data that look as Pi's frames begin.
func FrameStarts(data []byte) []int {
	var starts []int
	for at := 0; ; at++ {
		n := bytes.Index(data[at:], []byte(`{"`))
		if n < 0 {
			return starts
		}
		at += n
		if bytes.HasPrefix(data[at:], []byte(`{"type":"`)) || bytes.HasPrefix(data[at:], []byte(`{"id":"`)) {
			if len(starts) == maxFrameSearches {
				starts = append(starts[:maxFrameSearches/2], starts[maxFrameSearches/2+1:]...)
			}
			starts = append(starts, at)
		}
	}
}

// digestedBytes is less than an outline keeps of a string, so a frame and its outline give one digest.
const digestedBytes = 4 << 10

// Digest stands for a text of Pi's where the bridge only has to know it again.
func Digest(text string) string {
	sum := sha256.Sum256([]byte(text[:min(len(text), digestedBytes)]))
	return hex.EncodeToString(sum[:8])
}

// Clip returns a copy of at most limit bytes of text, as valid UTF-8.
func Clip(text string, limit int) string {
	return strings.ToValidUTF8(strings.Clone(text[:min(len(text), limit)]), "")
}
