package server

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/credentials"
	"github.com/pi-operator/pi-operator/internal/bridge/engine"
	"github.com/pi-operator/pi-operator/internal/bridge/journal"
)

const contentTypeLines = "application/x-ndjson"

var lineFeed = []byte{'\n'}

func (s *Server) getState(w http.ResponseWriter, r *http.Request) error {
	watch, err := queryFlag(r, "watch")
	switch {
	case err != nil:
		return err
	case watch:
		if s.Credentials != nil && s.roleOf(bearer(r)) == credentials.Manager {
			unfollow := s.Engine.ManagerFollows()
			defer unfollow()
		}
		return s.watchState(r.Context(), w)
	}
	return jsonHandler(func(r *http.Request) (protocol.State, error) { return s.Engine.State(r.Context()) })(w, r)
}

func (s *Server) watchState(ctx context.Context, w http.ResponseWriter) error {
	w.Header().Set("Content-Type", contentTypeLines)
	out := lineSink{w}
	for {
		changed := s.Engine.Changed()
		state, err := s.Engine.State(ctx)
		if err == nil {
			err = writeJSON(w, state)
		}
		if err != nil {
			return err
		}
		for waiting := true; waiting; {
			if err := out.flush(); err != nil {
				return err
			}
			select {
			case <-changed:
				waiting = false
			case <-time.After(s.PingInterval):
				_ = out.keepAlive() // If it fails, so does the flush.
			case <-s.Engine.Done():
				return nil
			case <-ctx.Done():
				return nil
			}
		}
	}
}

func (s *Server) getRecords(w http.ResponseWriter, r *http.Request) error {
	limit, limitErr := queryNumber(r, "limit")
	follow, followErr := queryFlag(r, "follow")
	if err := cmp.Or(limitErr, followErr); err != nil {
		return err
	}
	a, err := s.Engine.Attach(r.Context(), &protocol.Hello{Role: protocol.RoleObserver, After: protocol.Cursor(r.URL.Query().Get("after"))})
	if err != nil {
		return err
	}
	defer a.Detach()
	through := uint64(forever)
	if !follow {
		through = a.Welcome.LastSeq
	}
	if limit > 0 {
		through = min(through, a.Welcome.AfterSeq+uint64(limit))
	}
	w.Header().Set("Content-Type", contentTypeLines)
	if last := sendRecords(r.Context(), a, lineSink{w}, through, time.Tick(s.PingInterval)); last != nil {
		return writeMessage(w, last)
	}
	return nil
}

// sink is where records go. It may hold them back until flush.
type sink interface {
	record(journal.Entry) error
	flush() error
	keepAlive() error
}

type lineSink struct{ w http.ResponseWriter }

func (s lineSink) record(entry journal.Entry) error {
	_, err := s.w.Write(entry.Data)
	if entry.Body != nil {
		_, err = io.Copy(s.w, entry.Body)
	}
	return cmp.Or(err, s.keepAlive())
}

func (s lineSink) flush() error { return http.NewResponseController(s.w).Flush() }

func (s lineSink) keepAlive() error {
	_, err := s.w.Write(lineFeed)
	return err
}

const forever = 1<<64 - 1

// sendRecords sends an attachment's records up to a number, and returns the last word to follow them, if any.
func sendRecords(ctx context.Context, a *engine.Attachment, out sink, through uint64, ticks <-chan time.Time) protocol.Message {
	changed, ended := a.Records.Changed(), a.Ended()
	var bye protocol.Message
	for sent := a.Welcome.AfterSeq; sent < through; {
		select {
		case <-ended:
			bye, ended = a.LastWord(), nil
			if bye.Op() != "bye" {
				return bye
			}
		default:
		}
		if ctx.Err() != nil {
			if refusal, revoked := errors.AsType[*protocol.Error](context.Cause(ctx)); revoked {
				return refusal
			}
			return nil
		}
		entry, err := a.Records.Next()
		if err == nil {
			if err := out.record(entry); err != nil {
				return nil
			}
			sent = entry.Seq
			continue
		}
		if out.flush() != nil {
			return nil
		}
		if refusal, ok := errors.AsType[*protocol.Error](err); ok {
			return refusal
		}
		if bye != nil {
			return bye
		}
		select {
		case <-changed:
			changed = a.Records.Changed()
		case <-ticks:
			if out.keepAlive() != nil {
				return nil
			}
		case <-ended:
		case <-ctx.Done():
		}
	}
	return nil
}
