package mockmodel

import (
	"context"
	"regexp"
	"sync"
)

type gate struct {
	reached, released chan struct{}
	reach, release    func()
}

func (m *Model) gate(name string) *gate {
	m.mu.Lock()
	defer m.mu.Unlock()
	g := m.gates[name]
	if g == nil {
		g = &gate{reached: make(chan struct{}), released: make(chan struct{})}
		g.reach = sync.OnceFunc(func() { close(g.reached) })
		g.release = sync.OnceFunc(func() { close(g.released) })
		m.gates[name] = g
	}
	return g
}

// Release opens the named gate for good, whether or not a request waits there yet.
func (m *Model) Release(name string) { m.gate(name).release() }

// Reached is closed once a request has come to the named gate. Pi may not yet have read the deltas before it.
func (m *Model) Reached(name string) <-chan struct{} { return m.gate(name).reached }

// HoldSummaries makes requests for a compaction summary wait at the named gate.
func (m *Model) HoldSummaries(name string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.summaryGate = name
}

func (m *Model) pass(ctx context.Context, name string) {
	g := m.gate(name)
	g.reach()
	select {
	case <-g.released:
	case <-ctx.Done():
	}
}

var holdSummary = regexp.MustCompile(`hold-summary ([\w.-]+)`)

// summaryGateFor returns "" if the summary of text need not wait.
func (m *Model) summaryGateFor(text string) string {
	if match := holdSummary.FindStringSubmatch(text); match != nil {
		return match[1]
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.summaryGate
}
