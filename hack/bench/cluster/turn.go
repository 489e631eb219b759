//go:build linux

package main

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/hack/bench/internal/measure"
)

const (
	turnAtPi    = "PiTurn to prompt at Pi, ms"
	turnWrite   = "one API write (the PiTurn), ms"
	sessionRead = "one API read (the PiSession), ms"
	plainWrite  = "one API write (a ConfigMap), ms"
	syncAndSend = "the bridge's sync, until an observer has it, ms"
	// The wait for a snapshot is the difference of these two.
	withSnapshot    = "from there to Pi's response, ms"
	withoutSnapshot = "the same with snapshots off, ms"

	turnsInRound = 3
)

var turnGroup = measure.Group{Name: "turn", Sample: sampleTurns, Compare: [][2]string{{turnAtPi, turnWrite}, {turnAtPi, plainWrite}}}

func sampleTurns(r *measure.Run) {
	c := newCluster(r)
	session, plain := c.newSession(), c.newSession()
	plain.Spec.Workspace.Snapshots.Enabled = new(false)
	c.create("session", session)
	c.create("plain", plain)
	c.awaitReady(session)
	c.awaitReady(plain)
	observer, plainObserver := c.observe(session), c.observe(plain)
	defer observer.Close()
	defer plainObserver.Close()
	for i := range turnsInRound {
		c.timeTurn(newTurn(session, i), observer)

		turn := newTurn(plain, i)
		time.Sleep(pause)
		c.create(turn.Name, turn)
		c.next(plainObserver, protocol.KindCommand, protocol.OriginPiTurn)
		c.finishTurn(turn, plainObserver, withoutSnapshot)
	}
	c.remove("session", session, plain)
}

func newTurn(session *v1alpha1.PiSession, i int) *v1alpha1.PiTurn {
	turn := &v1alpha1.PiTurn{Spec: v1alpha1.PiTurnSpec{SessionRef: v1alpha1.SessionReference{Name: session.Name}, Prompt: "hello"}}
	turn.Name = fmt.Sprint(session.Name, "-", i)
	return turn
}

// timeTurn stops when an observer has the prompt's synced record. From then on the prompt waits only for the snapshot
// of the workspace.
func (c *cluster) timeTurn(turn *v1alpha1.PiTurn, observer *client.Session) {
	// The manager makes this read, so that a change which was applied along with the turn holds for it.
	session := &metav1.PartialObjectMetadata{}
	session.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("PiSession"))
	c.timeCall(sessionRead, func() { c.get(turn.Spec.SessionRef.Name, session) })
	c.timeCall(plainWrite, func() { c.create(turn.Name, &corev1.ConfigMap{Data: map[string]string{"prompt": "hello"}}) })

	began := c.timeCall(turnWrite, func() { c.create(turn.Name, turn) })
	prompt := c.next(observer, protocol.KindCommand, protocol.OriginPiTurn)
	c.r.Add(turnAtPi, measure.Millis(time.Since(began)))
	c.r.Add(syncAndSend, measure.Millis(time.Since(prompt.Time)))
	c.finishTurn(turn, observer, withSnapshot)
}

func (c *cluster) timeCall(figure string, call func()) (began time.Time) {
	time.Sleep(pause)
	began = time.Now()
	call()
	c.r.Add(figure, measure.Millis(time.Since(began)))
	return began
}

// finishTurn times Pi's response to the prompt that the observer has just seen.
func (c *cluster) finishTurn(turn *v1alpha1.PiTurn, observer *client.Session, figure string) {
	began := time.Now()
	c.next(observer, protocol.KindFrame, protocol.OriginPiTurn)
	c.r.Add(figure, measure.Millis(time.Since(began)))
	c.until("PiTurn "+turn.Name, func() bool { return c.get(turn.Name, turn) && turn.Status.Phase == v1alpha1.TurnSucceeded })
}
