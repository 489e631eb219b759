package controllers_test

import (
	"fmt"
	"sort"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

// etcdLimit is below the default, since objects near it are slow to write.
const etcdLimit = 576 << 10

// bulk returns text that takes size bytes as JSON, in which each "<" takes six.
func bulk(size int) string { return strings.Repeat("<", size/6) + strings.Repeat("x", size%6) }

// largest returns the most bulk with which the API server stores an object. It is short of its
// managedFields by then, which the API server drops to make room.
func largest(build func(bulk string) client.Object) int {
	GinkgoHelper()
	const searched = 1 << 10
	operator.stop()
	defer restartManager()
	refused := sort.Search(searched, func(more int) bool {
		obj := build(bulk(etcdLimit - searched + more))
		if err := kube.Create(ctx, obj); err != nil {
			Expect(err).To(MatchError(ContainSubstring("too large")))
			return true
		}
		Expect(kube.Delete(ctx, obj)).To(Succeed())
		return false
	})
	Expect(refused).To(BeNumerically(">", 0))
	return etcdLimit - searched + refused - 1
}

func bulkyTurn(name, script, bulk string) client.Object {
	turn := named[v1alpha1.PiTurn](name)
	turn.Spec = v1alpha1.PiTurnSpec{SessionRef: v1alpha1.SessionReference{Name: "s"}, Prompt: fmt.Sprintf("%-6s %s", script, bulk)}
	return turn
}

func bulkySession(name, bulk string) client.Object {
	session := named[v1alpha1.PiSession](name)
	// The pod has a sixth of this size, and no variable is too long for a process.
	for i := 0; bulk != ""; i++ {
		part := bulk[:min(len(bulk), 100_000)]
		session.Spec.Pi.Env, bulk = append(session.Spec.Pi.Env, corev1.EnvVar{Name: fmt.Sprint("V", i), Value: part}), bulk[len(part):]
	}
	return session
}

var _ = Describe("Near the size that etcd stores,", func() {
	It("a PiTurn shows its outcome with as much as fits, or else does not run", func() {
		most := largest(func(bulk string) client.Object { return bulkyTurn("t", "", bulk) })
		startSession("s", "")
		leaving := func(room int, name, script string) {
			GinkgoHelper()
			Expect(kube.Create(ctx, bulkyTurn(name, script, bulk(most-room)))).To(Succeed())
		}

		By("leaving no room for the reply")
		leaving(4000, "a", "")
		Expect(awaitTurn("a", isFinished).Status).To(And(HaveField("Phase", v1alpha1.TurnSucceeded),
			HaveField("Reply", ""), HaveField("ReplyTruncated", true), HaveField("Cursors.End", Not(BeEmpty()))))

		By("leaving room for little more than the outcome")
		leaving(800, "b", "dialog")
		awaitTurn("b", HaveField("Status.Phase", v1alpha1.TurnWaitingForInput))
		dialog := awaitSession("s", HaveField("Status.Dialogs", HaveLen(1))).Status.Dialogs[0]
		Expect(asWriter("s").Answer(ctx, protocol.Answer{DialogID: protocol.DialogID(dialog.ID), Confirmed: new(true)})).Error().NotTo(HaveOccurred())
		awaitTurn("b", hasSucceeded, HaveField("Status.Number", BeEquivalentTo(2)))

		By("leaving room for a refusal")
		leaving(600, "c", "")
		awaitTurn("c", hasEnded(v1alpha1.TurnFailed, v1alpha1.ReasonTooLarge))
		leaving(200, "d", "")
		awaitTurn("d", isFinished, HaveField("Status.Reason", v1alpha1.ReasonTooLarge))

		By("leaving no room for any status")
		leaving(0, "e", "")
		Eventually(events).Should(ContainElement(And(HaveField("Regarding.Name", "e"), HaveField("Reason", v1alpha1.ReasonTooLarge))))
		Expect(ask("s", "hello").Status.Number).To(BeEquivalentTo(3))
	})

	It("a PiSession says that its status does not fit, and mends when its spec shrinks", func() {
		most := largest(func(bulk string) client.Object { return bulkySession("s", bulk) })
		Expect(kube.Create(ctx, bulkySession("t", bulk(most)))).To(Succeed())
		awaitEvent(v1alpha1.ReasonTooLarge)
		deleteSession("t")

		Expect(kube.Create(ctx, bulkySession("s", bulk(most-1300)))).To(Succeed())
		awaitSession("s", isNotReady(v1alpha1.ReasonTooLarge), HaveField("Status.Phase", v1alpha1.PhaseDegraded))
		changeSession("s", "pi: {env: null}")
		awaitSession("s", isReady, isUpToDate)
	})
})
