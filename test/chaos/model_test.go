//go:build linux

package chaos

import (
	"math"
	"slices"
	"sync"
	"testing"

	"github.com/anishathalye/porcupine"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
)

// input is a hello, or a command.
type input struct {
	hello, instance string
	key             protocol.Key
	generation      protocol.Generation
}

type result int

const (
	unanswered result = iota
	accepted
	duplicate
	fenced
	// refused is for any other reason, such as a full journal, and changes nothing.
	refused
)

type output struct {
	result     result
	generation protocol.Generation
}

type operation struct {
	input
	output    output
	call, end int64
}

// history is what the writers asked and were told, in the order of one logical clock.
type history struct {
	mu    sync.Mutex
	clock int64
	ops   []*operation
}

func (h *history) begin(in input) *operation {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.clock++
	h.ops = append(h.ops, &operation{input: in, call: h.clock, end: math.MaxInt64})
	return h.ops[len(h.ops)-1]
}

func (h *history) end(op *operation, out output) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.clock++
	op.output, op.end = out, h.clock
}

// fence is the model's state, for one key.
type fence struct {
	generation protocol.Generation
	holder     string
	used       bool
}

var model = porcupine.Model{
	Init: func() any { return fence{} },
	Step: func(state, in, out any) (bool, any) {
		s, op, got := state.(fence), in.(input), out.(output)
		switch {
		case op.hello != "" && got.result == fenced:
			return op.instance != s.holder, s
		case op.hello != "" && op.instance == s.holder:
			return got.generation == s.generation, s
		case op.hello != "":
			return got.generation == s.generation+1, fence{got.generation, op.instance, s.used}
		case got.result == fenced:
			return op.generation != s.generation, s
		}
		return op.generation == s.generation && s.used == (got.result == duplicate), fence{s.generation, s.holder, true}
	},
	// Keys are independent of each other, but each depends on every hello.
	Partition: func(ops []porcupine.Operation) (parts [][]porcupine.Operation) {
		byKey := map[protocol.Key][]porcupine.Operation{}
		for _, op := range ops {
			key := op.Input.(input).key
			byKey[key] = append(byKey[key], op)
		}
		for key, commands := range byKey {
			if key != "" {
				parts = append(parts, slices.Concat(byKey[""], commands))
			}
		}
		return parts
	},
}

// check asks whether some order of the operations explains every answer. The journal says which of the
// unanswered ones took effect.
func (h *history) check(t *testing.T, records []*protocol.Record) {
	attached, taken := map[string]protocol.Generation{}, map[protocol.Key]protocol.Generation{}
	for _, event := range bt.Events[*protocol.WriterAttached](records) {
		attached[event.Client] = event.Generation
	}
	for _, record := range records {
		if record.Kind == protocol.KindCommand {
			taken[record.Key] = record.Generation
		}
	}
	for _, op := range h.ops {
		if op.key != "" && op.output.result == accepted {
			if taken[op.key] != op.generation {
				t.Errorf("command %s was accepted from generation %d, but the journal does not say so", op.key, op.generation)
			}
			taken[op.key] = 0
		}
	}

	var ops []porcupine.Operation
	counts, generations := map[result]int{}, map[string]protocol.Generation{}
	for _, op := range h.ops {
		out := op.output
		switch {
		case out.result != unanswered:
		case attached[op.hello] != 0:
			out = output{accepted, attached[op.hello]}
		case op.key != "" && taken[op.key] == op.generation:
			out.result, taken[op.key] = accepted, 0
		}
		if earlier := generations[op.instance]; out.generation != 0 {
			if generations[op.instance] = out.generation; earlier != 0 && earlier != out.generation {
				t.Errorf("instance %s lost generation %d and won the session back", op.instance, earlier)
			}
		}
		if counts[out.result]++; out.result != unanswered && out.result != refused {
			ops = append(ops, porcupine.Operation{Input: op.input, Output: out, Call: op.call, Return: op.end})
		}
	}
	if counts[accepted] == 0 || counts[duplicate] == 0 || counts[fenced] == 0 {
		t.Errorf("the round shows too little to judge by: %v", counts)
	}
	if !porcupine.CheckOperations(model, ops) {
		t.Error("no order of the hellos and commands explains their answers")
	}
}
