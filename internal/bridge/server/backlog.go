package server

import (
	"bytes"
	"sync/atomic"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

const (
	// maxBacklogBytes bounds the messages that wait behind a revert, and minMessageCost so bounds their number.
	maxBacklogBytes = 16 << 20
	minMessageCost  = 8 << 10
)

// backlog handles a writer's messages in order. Only a connection that is being read answers pings, so a
// revert, which can take minutes, runs beside the reading, and so does what follows it until all is done.
// Its methods belong to the goroutine that reads, which must end with wait.
type backlog struct {
	handle func(data []byte, tooLarge error)
	cost   atomic.Int64
	// done is closed once the newest message has been handled.
	done chan struct{}
}

// take does not keep data.
func (b *backlog) take(data []byte, tooLarge error) {
	waiting, cost := b.cost.Load(), int64(max(len(data), minMessageCost))
	slow := len(data) <= protocol.MaxHelloBytes && opOf(data) == "revert"
	if waiting == 0 && !slow || waiting+cost > maxBacklogBytes {
		b.wait()
		b.handle(data, tooLarge)
		return
	}
	data = bytes.Clone(data)
	previous, done := b.done, make(chan struct{})
	b.done = done
	b.cost.Add(cost)
	go func() {
		defer close(done)
		defer b.cost.Add(-cost)
		if previous != nil {
			<-previous
		}
		b.handle(data, tooLarge)
	}()
}

func (b *backlog) wait() {
	if b.done != nil {
		<-b.done
	}
}
