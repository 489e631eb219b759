package console

import (
	"cmp"
	"context"
	"encoding/json"
	"hash/maphash"
	"net/http"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/anonymous"
	"github.com/pi-operator/pi-operator/internal/gateway"
)

const (
	// heartbeatInterval lets the page tell a quiet list from a lost one. It also bounds a read and a write.
	heartbeatInterval = 15 * time.Second
	maxGreetingBytes  = 64 << 10
	maxListed         = 10_000
	// Each list is a watch at the API server.
	maxLists         = 256
	maxListsPerToken = 64
)

// Ref names a session.
type Ref struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// Summary is a session's row in the list.
type Summary struct {
	Ref
	UID      string                `json:"uid"`
	Phase    v1alpha1.SessionPhase `json:"phase"`
	State    v1alpha1.SessionState `json:"state"`
	Message  string                `json:"message,omitempty"`
	Question string                `json:"question,omitempty"`
	Prompt   string                `json:"prompt,omitempty"`
	Model    string                `json:"model,omitempty"`
	Template string                `json:"template,omitempty"`
	Writer   string                `json:"writer,omitempty"`
	Spare    bool                  `json:"spare,omitempty"`
	Turns    int64                 `json:"turns,omitempty"`
	Spend    protocol.Spend        `json:"spend,omitzero"`
	Budget   protocol.Limit        `json:"budget,omitzero"`
	// UsedAt is text so that equal summaries have equal digests.
	UsedAt string `json:"usedAt"`
}

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// Update is one message of the list's WebSocket.
type Update struct {
	Reset    bool            `json:"reset,omitempty"`
	Sessions []Summary       `json:"sessions,omitempty"`
	Removed  []Ref           `json:"removed,omitempty"`
	Error    *protocol.Error `json:"error,omitempty"`
}

// List is what one page has been told. It sends only what differs from that. Call Replace first.
type List struct {
	send func(Update) error
	// known holds digests, since whole summaries for every open tab would fill the gateway's memory.
	known map[Ref]uint64
}

var digestSeed = maphash.MakeSeed()

func (s Summary) digest() uint64 { return maphash.Comparable(digestSeed, s) }

func errTooMany() error {
	return protocol.Errorf(protocol.CodeBadRequest, "the list is limited to %d sessions; choose one namespace, or see: kubectl pi prune", maxListed)
}

// Replace gives the whole list.
func (l *List) Replace(all []Summary) error {
	update := Update{Reset: l.known == nil}
	now := make(map[Ref]uint64, len(all))
	for _, summary := range all {
		now[summary.Ref] = summary.digest()
		if l.known[summary.Ref] != now[summary.Ref] {
			update.Sessions = append(update.Sessions, summary)
		}
	}
	for ref := range l.known {
		if _, kept := now[ref]; !kept {
			update.Removed = append(update.Removed, ref)
		}
	}
	l.known = now
	if !update.Reset && update.Sessions == nil && update.Removed == nil {
		return nil
	}
	return l.send(update)
}

// Put adds or changes a session.
func (l *List) Put(summary Summary) error {
	if l.known[summary.Ref] == summary.digest() {
		return nil
	}
	l.known[summary.Ref] = summary.digest()
	if len(l.known) > maxListed {
		return errTooMany()
	}
	return l.send(Update{Sessions: []Summary{summary}})
}

// Remove drops a session.
func (l *List) Remove(ref Ref) error {
	delete(l.known, ref)
	return l.send(Update{Removed: []Ref{ref}})
}

func (h *handler) list(w http.ResponseWriter, r *http.Request) {
	// Accept refuses a page of another origin.
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return // Accept has answered.
	}
	defer func() { _ = conn.CloseNow() }()
	defer anonymous.Forget(r.Context())
	send := func(update Update) error {
		ctx, cancel := context.WithTimeout(r.Context(), heartbeatInterval)
		defer cancel()
		return wsjson.Write(ctx, conn, update)
	}
	err = h.serveList(r, conn, send)
	if send(Update{Error: refusalOf(err)}) == nil {
		_ = conn.Close(websocket.StatusNormalClosure, "")
	}
}

// serveList returns why the list has ended.
func (h *handler) serveList(r *http.Request, conn *websocket.Conn, send func(Update) error) error {
	greeting, err := readGreeting(r.Context(), conn)
	if err != nil {
		return err
	}
	token := cmp.Or(greeting.Token, gateway.Bearer(r))
	sessions, err := h.config.SignIn(r.Context(), token)
	if err != nil {
		return err
	}
	anonymous.Forget(r.Context())
	if err := h.lists.take(token); err != nil {
		return err
	}
	defer h.lists.give(token)

	var heart sync.WaitGroup
	defer heart.Wait()
	ctx, cancel := context.WithCancel(conn.CloseRead(r.Context()))
	defer cancel()
	heart.Go(func() {
		defer cancel()
		for pause(ctx, heartbeatInterval) == nil {
			if send(Update{}) != nil {
				return
			}
		}
	})
	return sessions.Watch(ctx, greeting.Namespace, &List{send: send})
}

type greeting struct{ Token, Namespace string }

func readGreeting(ctx context.Context, conn *websocket.Conn) (first greeting, err error) {
	ctx, cancel := context.WithTimeout(ctx, heartbeatInterval)
	defer cancel()
	conn.SetReadLimit(maxGreetingBytes)
	_, data, err := conn.Read(ctx)
	if err != nil {
		return first, err
	}
	if json.Unmarshal(data, &first) != nil {
		return first, protocol.Errorf(protocol.CodeBadRequest, `the first message must be like {"token": "...", "namespace": "..."}`)
	}
	return first, nil
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// listSlots counts the open lists.
type listSlots struct {
	mu      sync.Mutex
	all     int
	byToken map[string]int
}

func (s *listSlots) take(token string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byToken[token] == maxListsPerToken {
		return protocol.Errorf(protocol.CodeTooManyConnections, "you have the console open %d times, which is the limit; close some tabs", maxListsPerToken)
	}
	if s.all == maxLists {
		return protocol.Errorf(protocol.CodeTooManyConnections, "the console is open %d times, which is the limit; try again later", maxLists)
	}
	s.all++
	s.byToken[token]++
	return nil
}

func (s *listSlots) give(token string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.all--
	s.byToken[token]--
	if s.byToken[token] == 0 {
		delete(s.byToken, token)
	}
}
