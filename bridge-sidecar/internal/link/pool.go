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
