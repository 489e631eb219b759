package client_test

import (
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

func (c *scripted) welcomeTo(lifecycle protocol.Lifecycle, after, last uint64) {
	c.t.Helper()
	state := protocol.State{Lifecycle: lifecycle, Pi: protocol.Pi{Phase: protocol.PiStopped}}
	c.send(&protocol.Welcome{Generation: 7, After: cursor(after), AfterSeq: after, LastSeq: last, State: state})
}

// missAClose returns a Session that has come back to a closed session, and has record 1 yet to read.
func missAClose(t *testing.T) (*script, *client.Session, *scripted) {
	s := newScript(t)
	session, conn := s.attach(client.AttachOptions{})
	conn.cut()
	conn = s.accept()
	conn.welcomeTo(protocol.LifecycleOpen, 0, 0)
	conn.send(&protocol.Bye{Reason: protocol.ByeShuttingDown})
	conn = s.accept()
	conn.welcomeTo(protocol.LifecycleClosed, 0, 1)
	return s, session, conn
}

func expectEnd(t *testing.T, session *client.Session, code protocol.Code) {
	t.Helper()
	if _, err := session.Next(bounded(t)); protocol.CodeOf(err) != code {
		t.Errorf("the session ended with %v; want %s", err, code)
	}
}

func TestAMissedCloseEndsTheSessionAfterItsLastRecord(t *testing.T) {
	t.Parallel()
	_, session, conn := missAClose(t)
	conn.send(record(1))
	expectRecords(t, session, 1, 1)
	expectEnd(t, session, protocol.CodeClosed)
}

func TestAMissedCloseIsNotTheReasonForALaterConnectionsEnd(t *testing.T) {
	t.Parallel()
	s, session, conn := missAClose(t)
	conn.send(&protocol.Bye{Reason: protocol.ByeShuttingDown})
	conn = s.accept()
	conn.welcomeTo(protocol.LifecycleOpen, 0, 2)
	conn.send(record(1))
	conn.send(record(2), &protocol.Error{Code: protocol.CodeFenced, Final: true})
	expectRecords(t, session, 1, 2)
	expectEnd(t, session, protocol.CodeFenced)
}

func TestAMissedCloseDoesNotEndASessionThatTheWriterOpens(t *testing.T) {
	t.Parallel()
	_, session, conn := missAClose(t)
	_, err := session.Enqueue(bounded(t), &protocol.Open{})
	check(t, err)
	conn.send(record(1), &protocol.Accepted{Key: expect[*protocol.Open](conn).Key, Seq: 2})
	conn.send(&protocol.Record{Seq: 2, Cursor: cursor(2), Kind: protocol.KindEvent, Event: &protocol.LifecycleChanged{Lifecycle: protocol.LifecycleOpen}})
	conn.send(record(3), &protocol.Error{Code: protocol.CodeFenced, Final: true})
	expectRecords(t, session, 1, 3)
	expectEnd(t, session, protocol.CodeFenced)
}
