package terminal

import (
	"slices"
	"testing"
)

func TestALinesEndIsKnownToBePastedWhereverTheReadsEnd(t *testing.T) {
	const typed = "see " + pasteStart + "a\r\nb\nc" + pasteEnd + "\r"
	for size := 1; size <= len(typed); size++ {
		var k keys
		var pasted []bool
		buffer := make([]byte, len(typed))
		for read := range slices.Chunk([]byte(typed), size) {
			for k.unread = read; len(k.unread) > 0; {
				if n := k.take(buffer); n > 0 && (buffer[n-1] == '\r' || buffer[n-1] == '\n') {
					pasted = append(pasted, k.pasting)
				}
			}
		}
		if !slices.Equal(pasted, []bool{true, true, false}) {
			t.Errorf("in reads of %d bytes: got %v", size, pasted)
		}
	}
}
