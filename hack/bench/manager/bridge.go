//go:build linux

package main

import (
	"crypto/rand"
	"crypto/sha256"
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
	mu      sync.Mutex
	state   protocol.State
	turns   []protocol.Turn
	changed chan struct{}
	// expected gets the time at which a turn is submitted, by its name.
	expected map[string]chan time.Time
}

// bridgeID is as long as a real one, and the same for each call.
func bridgeID(session string) string {
	return fmt.Sprintf("%X", sha256.Sum256([]byte(session)))[:len(rand.Text())]
}

func newStandInBridge(session string) *standInBridge {
	b := &standInBridge{changed: make(chan struct{}), expected: map[string]chan time.Time{}}
	conversation := rand.Text()
	b.state = protocol.State{
		Bridge:       protocol.Bridge{ID: bridgeID(session), Version: "stand-in"},
		Lifecycle:    protocol.LifecycleOpen,
		Paths:        protocol.Paths{Workspace: "/workspace", Sessions: "/data/sessions", Launch: "/data/launch"},
		Pi:           protocol.Pi{Phase: protocol.PiRunning, Process: 1, Version: "1.10.0"},
		Conversation: &protocol.Conversation{ID: conversation, File: "/data/sessions/" + conversation + ".jsonl", Model: "provider/model"},
		History:      protocol.History{Status: protocol.HistoryInSync},
		Volume:       protocol.Volume{CapacityBytes: 10 << 30, UsedBytes: 100 << 20},
	}
	b.announce()
	b.state.Journal.First = b.state.Journal.Last
	return b
}

// start stands for a new pod on the same volume.
func (b *standInBridge) start() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.state.Bridge.Incarnation++
	b.state.Suspended, b.state.Pi.Phase, b.state.IdleSince = false, protocol.PiRunning, time.Now()
	b.announce()
}

func (b *standInBridge) expect(turn string) <-chan time.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.expected[turn] = make(chan time.Time, 1)
	return b.expected[turn]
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
		"POST " + protocol.PathSuspend:                b.suspend,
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
		if r.FormValue("watch") == "" {
			_, _ = w.Write(line)
			return
		}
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

func (b *standInBridge) suspend(*http.Request) any {
	b.state.Suspended, b.state.Pi.Phase = true, protocol.PiStopped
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
	if waiter := b.expected[request.Name]; waiter != nil {
		waiter <- time.Now()
	}
	return b.run(request)
}

// run takes no time. The caller holds the lock.
func (b *standInBridge) run(request protocol.SubmitRequest) protocol.Turn {
	state, now := &b.state, time.Now()
	turn := protocol.Turn{
		Number: state.LastTurn + 1, Parent: state.LastTurn, Origin: protocol.OriginPiTurn, Name: request.Name, Owner: request.Owner,
		Prompt: request.Prompt[:min(len(request.Prompt), 220)], StartCursor: state.Journal.Last, EndCursor: state.Journal.Last, StartedAt: now, EndedAt: now,
		Outcome: protocol.OutcomeSucceeded, Reason: protocol.ReasonCompleted, Reply: replyTo(request.Name),
		Usage: protocol.Usage{InputTokens: 1000, OutputTokens: 250, CostMicros: 7000},
		Entries: &protocol.TurnEntries{
			ConversationID: state.Conversation.ID, First: protocol.EntryID(rand.Text()[:8]), Last: protocol.EntryID(rand.Text()[:8]),
		},
	}
	b.turns = append(b.turns, turn)
	state.LastTurn, state.HeadTurn, state.IdleSince = turn.Number, turn.Number, now
	state.EndedTurns, state.Usage, state.History.Cursor = state.EndedTurns+1, state.Usage.Add(turn.Usage), turn.Entries.Last
	b.announce()
	return turn
}
