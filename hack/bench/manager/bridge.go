//go:build linux

package main

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

// standInBridge answers the calls that the manager makes of a healthy bridge, from memory.
type standInBridge struct {
	// ended gets a value for each turn.
	ended chan struct{}

	mu      sync.Mutex
	state   protocol.State
	turns   []protocol.Turn
	changed chan struct{}
}

func newStandInBridge() *standInBridge {
	b := &standInBridge{ended: make(chan struct{}, *turnsEach), changed: make(chan struct{})}
	conversation := rand.Text()
	b.state = protocol.State{
		Bridge:       protocol.Bridge{ID: rand.Text(), Incarnation: 1, Version: "stand-in"},
		Lifecycle:    protocol.LifecycleOpen,
		Paths:        protocol.Paths{Workspace: "/workspace", Sessions: "/data/sessions", Launch: "/data/launch"},
		Pi:           protocol.Pi{Phase: protocol.PiRunning, Process: 1, Version: "1.10.0"},
		Conversation: &protocol.Conversation{ID: conversation, File: "/data/sessions/" + conversation + ".jsonl", Model: "provider/model"},
		History:      protocol.History{Status: protocol.HistoryInSync},
		IdleSince:    time.Now(),
	}
	b.announce()
	b.state.Journal.First = b.state.Journal.Last
	return b
}

// replyTo is about 1 KiB, and differs from turn to turn.
func replyTo(name string) string { return name + strings.Repeat(" reply", 170) }

// announce stands for a new record. The caller holds the lock.
func (b *standInBridge) announce() {
	journal := &b.state.Journal
	journal.LastSeq++
	journal.Last = protocol.Cursor(fmt.Sprint(b.state.Bridge.ID, ".epoch.", journal.LastSeq))
	close(b.changed)
	b.changed = make(chan struct{})
}

func (b *standInBridge) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+protocol.PathState, b.watch)
	for pattern, answer := range map[string]func(*http.Request) any{
		"PUT " + protocol.PathSettings:                b.setSettings,
		"POST " + protocol.PathTurns:                  b.submit,
		"GET " + protocol.PathTurns:                   b.page,
		"GET " + protocol.PathSubmissions + "/{name}": func(r *http.Request) any { return b.find(r.PathValue("name")) },
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			b.mu.Lock()
			defer b.mu.Unlock()
			value := answer(r)
			if _, refused := value.(*protocol.Error); refused {
				w.WriteHeader(http.StatusConflict)
			}
			_ = json.NewEncoder(w).Encode(value)
		})
	}
	return mux
}

func (b *standInBridge) watch(w http.ResponseWriter, r *http.Request) {
	for {
		b.mu.Lock()
		line, _ := json.Marshal(b.state)
		changed := b.changed
		b.mu.Unlock()
		for waiting := true; waiting; line = nil {
			_, _ = w.Write(append(line, '\n'))
			_ = http.NewResponseController(w).Flush()
			select {
			case <-changed:
				waiting = false
			case <-time.After(protocol.PingInterval):
			case <-r.Context().Done():
				return
			}
		}
	}
}

func (b *standInBridge) setSettings(r *http.Request) any {
	if err := json.NewDecoder(r.Body).Decode(&b.state.Settings); err != nil {
		return protocol.Errorf(protocol.CodeBadRequest, "%v", err)
	}
	b.announce()
	return b.state
}

func (b *standInBridge) find(name string) any {
	if i := slices.IndexFunc(b.turns, func(turn protocol.Turn) bool { return turn.Name == name }); i >= 0 {
		return b.turns[i]
	}
	return protocol.Errorf(protocol.CodeNotFound, "no turn has that name")
}

func (b *standInBridge) page(r *http.Request) any {
	var after int
	_, _ = fmt.Sscan(r.FormValue("after"), &after)
	return protocol.TurnPage{Turns: b.turns[min(after, len(b.turns)):]}
}

func (b *standInBridge) submit(r *http.Request) any {
	var request protocol.SubmitRequest
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		return protocol.Errorf(protocol.CodeBadRequest, "%v", err)
	}
	if turn, known := b.find(request.Name).(protocol.Turn); known {
		return turn
	}
	if b.state.ActiveTurn != nil {
		return protocol.Errorf(protocol.CodeBusy, "a turn is active")
	}
	turn := protocol.Turn{
		Number: b.state.LastTurn + 1, Parent: b.state.LastTurn, Origin: protocol.OriginPiTurn, Name: request.Name,
		Prompt: request.Prompt[:min(len(request.Prompt), 220)], StartCursor: b.state.Journal.Last, StartedAt: time.Now(),
	}
	b.turns = append(b.turns, turn)
	b.state.ActiveTurn, b.state.LastTurn, b.state.IdleSince = &turn, turn.Number, time.Time{}
	b.announce()
	if *turnTime == 0 {
		b.endTurn()
	} else {
		time.AfterFunc(*turnTime, func() {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.endTurn()
		})
	}
	return b.find(request.Name)
}

func (b *standInBridge) endTurn() {
	state, turn := &b.state, &b.turns[len(b.turns)-1]
	turn.Outcome, turn.Reason, turn.Reply = protocol.OutcomeSucceeded, protocol.ReasonCompleted, replyTo(turn.Name)
	turn.EndCursor, turn.EndedAt, turn.Usage = state.Journal.Last, time.Now(), protocol.Usage{InputTokens: 1000, OutputTokens: 250, CostMicros: 7000}
	turn.Entries = &protocol.TurnEntries{
		ConversationID: state.Conversation.ID, First: protocol.EntryID(rand.Text()[:8]), Last: protocol.EntryID(rand.Text()[:8]),
	}
	state.ActiveTurn, state.HeadTurn, state.IdleSince = nil, turn.Number, turn.EndedAt
	state.EndedTurns, state.Usage, state.History.Cursor = state.EndedTurns+1, state.Usage.Add(turn.Usage), turn.Entries.Last
	b.announce()
	b.ended <- struct{}{}
}
