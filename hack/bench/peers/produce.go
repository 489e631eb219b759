package main

import (
	"context"
	"strconv"
	"strings"
	"time"
)

const (
	frameBytes = 290
	pace       = time.Millisecond
	// batch is how many frames a flood writes at once, and how many a read asks for. JetStream allows no more in
	// an atomic batch, and larger reads make Redis no faster.
	batch = 1000
)

type (
	sender   func(ctx context.Context, frames []string) error
	producer func(ctx context.Context, send sender, count int) error
)

var padding = strings.Repeat("x", frameBytes-len("1700000000000000000 "))

func stampedFrame() string { return strconv.FormatInt(time.Now().UnixNano(), 10) + " " + padding }

func flood(ctx context.Context, send sender, count int) error {
	for ; count > 0; count -= batch {
		frames := make([]string, min(count, batch))
		for i := range frames {
			frames[i] = stampedFrame()
		}
		if err := send(ctx, frames); err != nil {
			return err
		}
	}
	return nil
}

// paced keeps its pace through a slow sync, as Pi does, and then sends all that waits. If it waited for each
// confirmation, a stall would count against one frame of a peer's, but against every frame of the bridge's meanwhile.
func paced(ctx context.Context, send sender, count int) error {
	waiting := make(chan string, count)
	go func() {
		defer close(waiting)
		for range count {
			time.Sleep(pace)
			waiting <- stampedFrame()
		}
	}()
	for first := range waiting {
		frames := []string{first}
		for range len(waiting) {
			frames = append(frames, <-waiting)
		}
		if err := send(ctx, frames); err != nil {
			return err
		}
	}
	return nil
}
