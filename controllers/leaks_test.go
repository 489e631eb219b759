package controllers_test

import (
	"context"
	"fmt"
	"os"
	"runtime/pprof"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
)

// labelledGoroutines counts those whose profiler label has the value, and returns their stacks.
func labelledGoroutines(value string) (count int, stacks string) {
	GinkgoHelper()
	var profile strings.Builder
	Expect(pprof.Lookup("goroutine").WriteTo(&profile, 1)).To(Succeed())
	_, groups, _ := strings.Cut(profile.String(), "\n")
	for group := range strings.SplitSeq(groups, "\n\n") {
		if strings.Contains(group, fmt.Sprintf(":%q", value)) {
			var alike int
			Expect(fmt.Sscan(group, &alike)).To(Equal(1))
			count, stacks = count+alike, stacks+group+"\n\n"
		}
	}
	return count, stacks
}

func openDescriptors() int {
	GinkgoHelper()
	dir, err := os.Open("/dev/fd")
	Expect(err).NotTo(HaveOccurred())
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	Expect(err).NotTo(HaveOccurred())
	return len(names)
}

// openConns counts the manager's connections to bridges that it has not closed.
func (n *node) openConns() (open int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, conn := range n.conns {
		if conn.SetWriteDeadline(time.Time{}) == nil {
			open++
		}
	}
	return open
}

// runAndDeleteSessions has sessions run a turn, lose their connection and regain it. Then it deletes them: a third
// while idle, a third in a turn, and a third once closed.
func runAndDeleteSessions(prefix string, count int) {
	each := func(step func(i int, name string)) {
		for i := range count {
			step(i, fmt.Sprint(prefix, i))
		}
	}
	each(func(_ int, name string) {
		createSession(name, "")
		createTurn(name, name, "hello", "")
	})
	each(func(_ int, name string) { awaitTurn(name, hasSucceeded) })
	Expect(kubelet.openConns()).To(BeNumerically(">=", count))

	kubelet.partition(true)
	each(func(_ int, name string) {
		awaitSession(name, HaveField("Status.Conditions", ContainElement(And(
			HaveField("Type", v1alpha1.ConditionReachable), HaveField("Status", metav1.ConditionFalse)))))
	})
	kubelet.partition(false)

	const inTurn, closed = 1, 2
	each(func(i int, name string) {
		awaitSession(name, isReachable)
		switch i % 3 {
		case inTurn:
			createTurn(name+"-cut-short", name, "hang", "")
		case closed:
			changeSession(name, "state: Closed")
		}
	})
	each(func(i int, name string) {
		switch i % 3 {
		case inTurn:
			// By now its reason may be ModelSilent.
			awaitTurn(name+"-cut-short", HaveField("Status.Phase", v1alpha1.TurnRunning))
		case closed:
			awaitNoPod(name)
		}
		deleteSession(name)
	})
	each(func(_ int, name string) { awaitNoPod(name) })
}

var _ = Describe("A manager that keeps running", func() {
	It("holds no goroutine, descriptor or connection for sessions that are gone", func() {
		// slack is for a watch that is being renewed as the baseline is taken. A leak in any one
		// of the three ways to end is well above it.
		const rounds, perRound, slack = 2, 15, 4

		// Goroutines inherit labels, which tells the manager's from the node's and from earlier specs'.
		pprof.Do(ctx, pprof.Labels("manager", namespace), func(context.Context) { restartManager() })
		By("warming up, as some goroutines start on first use")
		runAndDeleteSessions("warm-", 3)
		Eventually(kubelet.openConns).Should(BeZero())
		goroutines, _ := labelledGoroutines(namespace)
		Expect(goroutines).To(BeNumerically(">", 0))
		descriptors := openDescriptors()

		for round := range rounds {
			runAndDeleteSessions(fmt.Sprintf("round%d-", round), perRound)
		}

		Eventually(func(g Gomega) {
			now, stacks := labelledGoroutines(namespace)
			g.Expect(now).To(BeNumerically("<=", goroutines+slack), "goroutines, from %d:\n%s", goroutines, stacks)
			g.Expect(kubelet.openConns()).To(BeZero(), "connections to bridges")
			g.Expect(openDescriptors()).To(BeNumerically("<=", descriptors+slack), "descriptors, from %d", descriptors)
		}).Should(Succeed())
	})
})
