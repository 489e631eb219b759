//go:build linux

package main

import (
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/hack/bench/internal/measure"
)

const (
	sessionReply = "PiSession to Pi's first reply, s"
	bareReply    = "bare pod to Pi's first reply, s"
)

var startGroup = measure.Group{Name: "start", Sample: sampleStart, Compare: [][2]string{{sessionReply, bareReply}}}

// sampleStart starts each contender on a node that has finished with the one before.
func sampleStart(r *measure.Run) {
	c := newCluster(r)
	c.timeBarePod()
	c.timeSession()
}

func (c *cluster) timeBarePod() {
	claim, pod := bareClaim(), barePod(`{"type":"get_state"}`)
	began := begin()
	c.create(bare, claim)
	c.create(bare, pod)
	c.r.Add(bareReply, c.bareReplyTime().Sub(began).Seconds())
	c.remove(bare, pod, claim)
}

// timeSession goes by the journal's timestamp of Pi's first reply.
func (c *cluster) timeSession() {
	session := c.newSession()
	began := begin()
	c.create("session", session)
	c.awaitReady(session)
	ready := time.Since(began)

	observer := c.observe(session)
	defer observer.Close()
	reply := c.next(observer, protocol.KindFrame, protocol.OriginBridge)
	c.r.Add(sessionReply, reply.Time.Sub(began).Seconds())
	c.r.Add("PiSession to Ready, s", ready.Seconds())
	c.remove("session", session)
}
