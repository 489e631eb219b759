package bridgetest

import (
	"fmt"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

// CheckJournal returns the first breach, in consecutive records, of what every journal must hold to:
// no gap, turns that follow one another and end once, no start of Pi with a turn or a dialog open,
// generations that never fall, and no command from a superseded writer or twice under one key.
func CheckJournal(records []*protocol.Record) error {
	c := checker{dialogs: map[protocol.DialogID]bool{}, keys: map[protocol.Key]bool{}, resolved: map[uint64]bool{}}
	// After trimming, the first turn to end may have lost its start.
	c.midway = len(records) > 0 && records[0].Seq > 1
	for i, record := range records {
		if i > 0 && record.Seq != records[i-1].Seq+1 {
			return fmt.Errorf("record %d follows record %d", record.Seq, records[i-1].Seq)
		}
		if err := c.take(record); err != nil {
			return fmt.Errorf("record %d: %w", record.Seq, err)
		}
	}
	return nil
}

type checker struct {
	midway       bool
	active, last protocol.TurnNumber
	generation   protocol.Generation
	process      uint64
	// dialogs is true for those that are open.
	dialogs  map[protocol.DialogID]bool
	keys     map[protocol.Key]bool
	resolved map[uint64]bool
}

func (c *checker) take(record *protocol.Record) error {
	switch event := record.Event.(type) {
	case *protocol.TurnStarted:
		if c.active != 0 || event.Number <= c.last {
			return fmt.Errorf("turn %d starts, but the last was %d and the active one is %d", event.Number, c.last, c.active)
		}
		c.active, c.last, c.midway = event.Number, event.Number, false
	case *protocol.TurnEnded:
		if !c.midway && (c.active == 0 || event.Number != c.active) || event.Outcome == "" {
			return fmt.Errorf("turn %d ends with the outcome %q, but the active one is %d", event.Number, event.Outcome, c.active)
		}
		c.active, c.last, c.midway = 0, event.Number, false
	case *protocol.PiStarted:
		return c.startPi(event.Process)
	case *protocol.DialogOpened:
		c.dialogs[event.ID] = true
	case *protocol.DialogClosed:
		if open, known := c.dialogs[event.ID]; known && !open {
			return fmt.Errorf("dialog %s closes twice", event.ID)
		}
		c.dialogs[event.ID] = false
	case *protocol.CommandResolved:
		if c.resolved[event.Seq] {
			return fmt.Errorf("command %d gets a second fate", event.Seq)
		}
		c.resolved[event.Seq] = true
	case *protocol.WriterAttached:
		return c.reach(event.Generation, event.Takeover)
	case *protocol.WriterFenced:
		return c.reach(event.Generation, true)
	}
	if record.Kind == protocol.KindCommand && record.Origin == protocol.OriginWriter {
		return c.command(record)
	}
	return nil
}

func (c *checker) startPi(process uint64) error {
	if c.active != 0 {
		return fmt.Errorf("a Pi starts before turn %d has ended", c.active)
	}
	for id, open := range c.dialogs {
		if open {
			return fmt.Errorf("a Pi starts before dialog %s has closed", id)
		}
	}
	if process <= c.process {
		return fmt.Errorf("process %d starts after process %d", process, c.process)
	}
	c.process = process
	return nil
}

func (c *checker) reach(generation protocol.Generation, mustRise bool) error {
	if generation < c.generation || mustRise && generation == c.generation {
		return fmt.Errorf("generation %d follows generation %d", generation, c.generation)
	}
	c.generation = generation
	return nil
}

func (c *checker) command(record *protocol.Record) error {
	if record.Generation < c.generation {
		return fmt.Errorf("a command of generation %d is accepted in generation %d", record.Generation, c.generation)
	}
	if c.keys[record.Key] {
		return fmt.Errorf("a second command has the key %q", record.Key)
	}
	c.keys[record.Key] = true
	return nil
}
