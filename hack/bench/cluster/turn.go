//go:build linux

package main

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/hack/bench/internal/measure"
)

const (
	turnAtPi   = "PiTurn to prompt at Pi, ms"
	turnWrite  = "one API write (the PiTurn), ms"
	plainWrite = "one API write (a ConfigMap), ms"

	turnsInRound = 3
)

var turnGroup = measure.Group{Name: "turn", Sample: sampleTurns, Compare: [][2]string{{turnAtPi, turnWrite}, {turnAtPi, plainWrite}}}

func sampleTurns(r *measure.Run) {
	c := newCluster(r)
	session := c.newSession()
	c.create("session", session)
	c.awaitReady(session)
	observer := c.observe(session)
	defer observer.Close()
	for i := range turnsInRound {
		c.timeTurn(fmt.Sprint("turn-", i), observer)
	}
	c.remove("session", session)
}

// timeTurn stops when an observer has the prompt's record. The bridge gives it to Pi at the same point: once it is synced.
func (c *cluster) timeTurn(name string, observer *client.Session) {
	time.Sleep(pause)
	began := time.Now()
	c.create(name, &corev1.ConfigMap{Data: map[string]string{"prompt": "hello"}})
	c.r.Add(plainWrite, measure.Millis(time.Since(began)))

	time.Sleep(pause)
	turn := &v1alpha1.PiTurn{Spec: v1alpha1.PiTurnSpec{SessionRef: v1alpha1.SessionReference{Name: "session"}, Prompt: "hello"}}
	began = time.Now()
	c.create(name, turn)
	written := time.Since(began)
	c.next(observer, protocol.KindCommand, protocol.OriginPiTurn)
	c.r.Add(turnAtPi, measure.Millis(time.Since(began)))
	c.r.Add(turnWrite, measure.Millis(written))
	c.until("PiTurn "+name, func() bool { return c.get(name, turn) && turn.Status.Phase == v1alpha1.TurnSucceeded })
}
