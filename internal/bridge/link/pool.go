package link

import (
	"math/bits"
	"sync"
)

// Buffers come in powers of two from 512 bytes to MaxOutput, so that a small piece of output that waits in a
// queue does not pin a large buffer.
const (
	smallestShift = 9
	sizeClasses   = 10
)

var pools [sizeClasses]sync.Pool

func sizeClass(size int) int {
	return bits.Len(uint(max(size, 1)-1) >> smallestShift)
}

func borrow(size int) *[]byte {
	class := sizeClass(size)
	if buf, ok := pools[class].Get().(*[]byte); ok {
		return buf
	}
	buf := make([]byte, 1<<(class+smallestShift))
	return &buf
}

// Release gives Data back for reuse. Call it at most once for a received Output, however often that was
// copied, and do not touch Data afterwards. On any other Output it does nothing.
func (m Output) Release() {
	if m.pooled != nil {
		pools[sizeClass(len(*m.pooled))].Put(m.pooled)
	}
}

// Join adds next's data to a received Output and releases next, if next follows on and both fit in
// MaxOutput. It reports whether it did.
func (m *Output) Join(next Output) bool {
	size := len(m.Data) + len(next.Data)
	if next.Process != m.Process || next.Offset != m.Offset+int64(len(m.Data)) || size > MaxOutput {
		return false
	}
	if size > cap(m.Data) {
		larger := borrow(size)
		data := append((*larger)[:0], m.Data...)
		m.Release()
		m.Data, m.pooled = data, larger
	}
	m.Data = append(m.Data, next.Data...)
	next.Release()
	return true
}
