package bridgetest

import (
	"strings"
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

func TestCheckJournalFindsEachBreach(t *testing.T) {
	event := func(e protocol.Event) protocol.Record { return protocol.Record{Kind: protocol.KindEvent, Event: e} }
	started := event(&protocol.TurnStarted{Turn: protocol.Turn{Number: 1}})
	ended := event(&protocol.TurnEnded{Turn: protocol.Turn{Number: 1, Outcome: protocol.OutcomeFailed}})
	pi := event(&protocol.PiStarted{Process: 1})
	opened := event(&protocol.DialogOpened{Dialog: protocol.Dialog{ID: "d"}})
	closed := event(&protocol.DialogClosed{ID: "d"})
	resolved := event(&protocol.CommandResolved{Seq: 1})
	takeover := event(&protocol.WriterAttached{Generation: 2, Takeover: true})
	command := protocol.Record{Kind: protocol.KindCommand, Origin: protocol.OriginWriter, Generation: 1, Key: "k"}

	for want, records := range map[string][]protocol.Record{
		"":                        {command, takeover, started, opened, closed, resolved, ended, pi},
		"follows record":          {started, {Seq: 3}},
		"turn 1 starts":           {started, ended, started},
		"turn 1 ends":             {started, ended, ended},
		"before turn 1 has ended": {started, pi},
		"before dialog d":         {opened, pi},
		"after process 1":         {pi, pi},
		"closes twice":            {opened, closed, closed},
		"second fate":             {resolved, resolved},
		"follows generation":      {takeover, takeover},
		"accepted in generation":  {takeover, command},
		"second command":          {command, command},
	} {
		var journal []*protocol.Record
		for i, record := range records {
			record.Seq = max(record.Seq, uint64(i+1))
			journal = append(journal, &record)
		}
		if err := CheckJournal(journal); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %q", err, want)
		}
	}
}
