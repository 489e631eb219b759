package terminal

import "bytes"

const (
	pasteStart = "\x1b[200~"
	pasteEnd   = "\x1b[201~"
)

// keys hands the editor what was typed, up to one line's end at a time, and so knows whether that end was
// pasted. The editor itself tells only of a line that was pasted whole.
type keys struct {
	unread []byte
	// recent holds the last bytes that were handed over, since a read can end anywhere.
	recent  [len(pasteStart)]byte
	pasting bool
}

func (k *keys) take(p []byte) (n int) {
	for n < len(p) && len(k.unread) > 0 {
		b := k.unread[0]
		k.unread = k.unread[1:]
		copy(k.recent[:], k.recent[1:])
		k.recent[len(k.recent)-1] = b
		switch {
		case string(k.recent[:]) == pasteStart, string(k.recent[:]) == pasteEnd:
			k.pasting = string(k.recent[:]) == pasteStart
		case bytes.HasSuffix(k.recent[:], []byte("\r\n")):
			continue
		}
		p[n] = b
		if n++; b == '\r' || b == '\n' {
			break
		}
	}
	return n
}
