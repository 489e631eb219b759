//go:build linux

package main

import (
	"context"
	"syscall"
	"time"
)

// ledgerDelay outlasts the time for which the manager gathers spend into one write. A shorter -steady may count those.
const ledgerDelay = 6 * time.Second

func (f *fleet) rest() {
	f.sleep(min(ledgerDelay, *steadyWindow))
	writes, cpu := f.api.managerWrites(), f.manager.metric(cpuSeconds)
	f.sleep(*steadyWindow)
	f.add("at rest: CPU, millicores", 1000*(f.manager.metric(cpuSeconds)-cpu)/steadyWindow.Seconds())
	f.add("at rest: writes but for the lease", float64(f.api.managerWrites()-writes))
	f.add("at rest: RSS, MiB", f.manager.memory("VmRSS"))
	f.add("at rest: live heap and stacks, MiB", f.manager.metric("go_gc_heap_live_bytes", "go_memstats_stack_inuse_bytes")/(1<<20))
	f.add("at rest: connections to a running bridge", float64(f.node.connections.Load())/float64(f.running))
}

// restart is that of a manager with no standby, with nothing else going on.
func (f *fleet) restart() {
	writes, began := f.api.managerWrites(), time.Now()
	f.manager.stop(syscall.SIGTERM)
	f.manager = startManager(f)
	f.manager.await(`controller_runtime_reconcile_total{controller="pisession"`, 1)
	f.add("lone restart: no manager serves, s", time.Since(began).Seconds())
	began = time.Now()
	f.awaitResync()
	f.add("lone restart: resync, s", time.Since(began).Seconds())
	f.add("lone restart: peak RSS, MiB", f.manager.memory("VmHWM"))
	f.add("lone restart: writes but for the lease", float64(f.api.managerWrites()-writes))
}

func (f *fleet) resyncing() bool { return f.manager.metric(allSessions) < float64(f.size+f.added) }

// awaitResync ends once the manager has heard from every bridge too: it counts no running session before that.
func (f *fleet) awaitResync() {
	f.manager.until("the resync", func() bool { return !f.resyncing() })
	f.manager.awaitEmptyQueues()
}

// takeOver ends the leader once a standby is ready. The first PiTurn is applied at that moment, and the others are
// timed while the new leader goes through all sessions.
func (f *fleet) takeOver(situation string, signal syscall.Signal, env ...string) {
	began := time.Now()
	standby := startManager(f, env...)
	standby.awaitReady()
	f.add(situation+": a standby gets ready, s", time.Since(began).Seconds())
	f.add(situation+": the old leader's peak RSS, MiB", f.manager.memory("VmHWM"))

	began = time.Now()
	f.manager.stop(signal)
	f.manager = standby
	f.timeTurn(f.nextRunning(f.elsewhere))
	f.add(situation+": from the signal to the first PiTurn served, s", time.Since(began).Seconds())
	f.probe(situation, f.elsewhere, f.resyncing)
	f.awaitResync()
	f.add(situation+": from the signal to the end of the resync, s", time.Since(began).Seconds())
	f.add(situation+": the new leader's peak RSS, MiB", f.manager.memory("VmHWM"))
	f.check()
}

// burstOfTurns spreads its PiTurns over every other running session of the first namespace.
func (f *fleet) burstOfTurns(situation string, probed func(session int) bool) {
	f.check()
	began, before := time.Now(), f.manager.metric(succeededTurns)
	stride := 2 * f.namespaces
	f.applyTurns(*burstSize, func(i int) int { return i % (f.running / stride) * stride })
	firstProbe := len(f.unfinished)
	queued := func() bool {
		probes := len(f.unfinished) - firstProbe
		return int(f.manager.metric(succeededTurns)-before)-probes < *burstSize
	}
	f.probe(situation, probed, queued)
	f.manager.until("the burst", func() bool { return !queued() })
	f.add(situation+": until all have succeeded, s", time.Since(began).Seconds())
	f.check()
}

// burstOfSessions creates them in the first namespace.
func (f *fleet) burstOfSessions(situation string, probed func(session int) bool) {
	began, first, count := time.Now(), f.size+f.added, *burstSize/5
	f.each(count, func(ctx context.Context, i int) error {
		session := f.newSession(first + i)
		session.Namespace = f.key(0).Namespace
		return f.api.Create(ctx, session)
	})
	f.added += count
	starting := func() bool { return int(f.manager.metric(idleSessions)) < f.running+f.woken+f.added }
	f.probe(situation, probed, starting)
	f.manager.until("the new sessions", func() bool { return !starting() })
	f.add(situation+": until all are ready, s", time.Since(began).Seconds())
	f.check()
}
