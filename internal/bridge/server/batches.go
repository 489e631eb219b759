package server

import "sync"

const (
	// fragmentBytes is the size of a small batch, and of each piece of a larger message; pings pass between pieces.
	fragmentBytes = 32 << 10
	// Large batches make a replay faster. Only a few exist, as a client that stops reading keeps its batch.
	largeBatchBytes = 128 << 10
	maxLargeBatches = 8
)

var (
	smallBatches = sync.Pool{New: func() any { return new([fragmentBytes]byte) }}
	largeBatches struct {
		sync.Mutex
		made int
		free [][]byte
	}
)

// borrowBatch returns an empty buffer for at least fragmentBytes.
func borrowBatch() (batch []byte) {
	large := &largeBatches
	large.Lock()
	defer large.Unlock()
	switch last := len(large.free) - 1; {
	case last >= 0:
		batch, large.free = large.free[last], large.free[:last]
		return batch
	case large.made < maxLargeBatches:
		large.made++
		return make([]byte, 0, largeBatchBytes)
	}
	return smallBatches.Get().(*[fragmentBytes]byte)[:0]
}

func returnBatch(batch []byte) {
	if cap(batch) == fragmentBytes {
		smallBatches.Put((*[fragmentBytes]byte)(batch[:fragmentBytes]))
		return
	}
	largeBatches.Lock()
	defer largeBatches.Unlock()
	largeBatches.free = append(largeBatches.free, batch[:0])
}
