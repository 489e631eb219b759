package controllers_test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/config"
)

func diesWhen(fatal func(write string) bool) func(*manager, *config.Config) {
	return func(m *manager, _ *config.Config) { m.fatal.Store(&fatal) }
}

var _ = Describe("PiTurns that are created together", func() {
	// There are so many that some share a second, and their names sort the other way.
	var names []string
	createAll := func() {
		names = nil
		for i := 8; i > 0; i-- {
			names = append(names, fmt.Sprint("t", i))
			createTurn(names[len(names)-1], "s", "hello", "")
		}
	}
	expectOrder := func() {
		GinkgoHelper()
		for i, name := range names {
			turn := awaitTurn(name, hasSucceeded)
			Expect(turn.Status.Number).To(BeEquivalentTo(i+1), name)
			Expect(turn.Labels).To(HaveKeyWithValue(v1alpha1.LabelSession, "s"))
		}
	}

	It("run in that order, though the manager was away", func() {
		startSession("s", "")
		operator.stop()
		createAll()
		restartManager()
		expectOrder()
	})

	It("run in that order, though they are edited while they wait and the manager restarts", func() {
		createAll()
		for i := range names {
			name := names[len(names)-1-i]
			awaitTurn(name, waits(v1alpha1.ReasonSessionNotFound))
			patch[v1alpha1.PiTurn](name, "metadata: {annotations: {note: edited}}")
		}
		restartManager()
		createSession("s", "")
		expectOrder()
	})

	It("run in that order, whichever write the manager dies at", func() {
		operator.stop()
		createAll()
		// Each manager dies after the one write that it gets to make, a status or a label.
		for range 3 {
			var moments atomic.Int32
			restartManager(diesWhen(func(write string) bool { return strings.Contains(write, "/piturns/") && moments.Add(1) > 1 }))
			Eventually(operator.dead.Load).Should(BeTrue())
		}
		restartManager()
		createSession("s", "")
		expectOrder()
	})
})

var _ = Describe("A waiting PiTurn", func() {
	DescribeTable("fails with its session, and does not run in a later one of that name", func(managerAway bool) {
		createSession("s", "state: Closed")
		// A child that is made after deleteSession has looked would stay, and keep the next session from starting.
		awaitSession("s", rests(v1alpha1.PhaseClosed))
		createTurn("t", "s", "hello", "")
		awaitTurn("t", waits(v1alpha1.ReasonSessionClosed))
		if managerAway {
			operator.stop()
		}
		deleteSession("s")
		createSession("s", "")
		restartManager()
		awaitTurn("t", hasEnded(v1alpha1.TurnFailed, v1alpha1.ReasonSessionDeleted))
		Expect(ask("s", "hello").Status.Number).To(BeEquivalentTo(1))
	},
		Entry("while the manager looks on", false),
		Entry("while the manager is away", true),
	)

	It("is not tied to a deleted session that the manager's cache still shows", func() {
		createSession("s", "state: Closed")
		awaitSession("s", rests(v1alpha1.PhaseClosed))
		operator.sessionLag.Lock()
		catchUp := sync.OnceFunc(operator.sessionLag.Unlock)
		DeferCleanup(catchUp)
		remove[v1alpha1.PiSession]("s")
		second := createSession("s", "")
		createTurn("t", "s", "hello", "")
		createTurn("later", "absent", "hello", "")
		awaitTurn("later", waits(v1alpha1.ReasonSessionNotFound))
		catchUp()
		Expect(awaitTurn("t", HaveField("Status.SessionUID", Not(BeEmpty()))).Status.SessionUID).To(Equal(second.UID))
	})

	It("says that the journal is full, and goes on once it has room", func() {
		startSession("s", "journal: {maxSize: 1Mi}")
		attachDaemon("s")
		createTurn("flood", "s", "deltas 10000 0", "writerGeneration: 1")
		awaitTurn("flood", waits(v1alpha1.ReasonJournalFull, "spec.journal.maxSize"))
		changeSession("s", "journal: {maxSize: 64Mi}")
		awaitTurn("flood", hasSucceeded)
	})

	It("says what its session's start waits for", func() {
		kubelet.idle.Store(true)
		createSession("s", "storage: {storageClassName: absent}")
		createTurn("t", "s", "hello", "")
		awaitTurn("t", waits(v1alpha1.ReasonSessionNotReady, "storage class absent", "not bound"))
	})
})

var _ = Describe("A PiTurn whose answer is cut at the model's token limit", func() {
	It("keeps what came, fails, and stops those after it", func() {
		createSession("s", realPi)
		createTurn("cut", "s", "length 2", "")
		createTurn("next", "s", "hello", "after: cut")
		awaitTurn("cut", hasEnded(v1alpha1.TurnFailed, protocol.ReasonOutputLimit), HaveField("Status.Reply", ContainSubstring("w0 w1")))
		awaitTurn("next", hasEnded(v1alpha1.TurnFailed, v1alpha1.ReasonPredecessorFailed))
	})
})

var _ = Describe("A PiTurn with the longest timeout that is admitted", func() {
	It("runs, and can still be updated", func() {
		createSession("s", "")
		createTurn("t", "s", "hang", "timeout: 2562047h")
		awaitTurn("t", isRunning)
		update("t", func(turn *v1alpha1.PiTurn) { turn.Spec.Abort = true })
		awaitTurn("t", hasEnded(v1alpha1.TurnAborted, protocol.ReasonAborted))
	})
})
