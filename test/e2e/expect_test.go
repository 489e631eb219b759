//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gstruct"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/test/e2e/harness"
)

// haveCondition matches a status. The reason and the message may be strings or matchers.
func haveCondition(kind string, status metav1.ConditionStatus, reason, message any) types.GomegaMatcher {
	return HaveField("Conditions", ContainElement(And(
		HaveField("Type", kind), HaveField("Status", status), HaveField("Reason", reason), HaveField("Message", message))))
}

func beUnready(reason any, cause string) types.GomegaMatcher {
	return haveCondition(v1alpha1.ConditionReady, metav1.ConditionFalse, reason, ContainSubstring(cause))
}

func haveEnded(phase v1alpha1.TurnPhase, reason string) types.GomegaMatcher {
	return And(HaveField("Phase", phase), HaveField("Reason", reason))
}

func beNotFound() types.GomegaMatcher { return MatchError(apierrors.IsNotFound, "IsNotFound") }

func waitForNoPod(ctx context.Context, session *harness.Session) {
	GinkgoHelper()
	Eventually(ctx, func() error {
		_, err := session.Namespace.Pod(ctx, session.Name)
		return err
	}).Should(beNotFound(), "the pod of %s must go", session.Name)
}

// holdTurn starts a PiTurn that the model holds halfway. The gate has the PiTurn's name, which it returns.
func holdTurn(ctx context.Context, session *harness.Session) string {
	GinkgoHelper()
	name := harness.Tag()
	session.CreateTurn(ctx, name, heldPrompt(name))
	harness.WaitForGate(ctx, name)
	Eventually(ctx, session.Namespace.TurnStatus).WithArguments(name).Should(HaveField("Phase", v1alpha1.TurnRunning))
	return name
}

// heldDeltas is how many deltas a held turn has on each side of its gate.
const heldDeltas = 20

func heldPrompt(gate string) string { return fmt.Sprint("gate ", gate, " ", heldDeltas) }

// earlierPrompts runs a turn, and returns the prompts that the model saw before its own.
func earlierPrompts(ctx context.Context, session *harness.Session) []string {
	GinkgoHelper()
	tag := harness.Tag()
	Expect(session.Ask(ctx, tag)).To(Equal("echo: " + tag))
	requests := harness.ModelRequests(ctx, tag)
	Expect(requests).To(HaveLen(1))
	prompts := requests[0].Texts("user")
	return prompts[:len(prompts)-1]
}

// shell has the model run a command with Pi's bash tool, and returns the start of its output.
func shell(ctx context.Context, session *harness.Session, command string) string {
	GinkgoHelper()
	output, _ := strings.CutPrefix(session.Ask(ctx, "bash "+command), "tool said: ")
	return strings.TrimSpace(output)
}

// waitForNewPod waits until a pod other than old runs Pi under the current spec.
func waitForNewPod(ctx context.Context, session *harness.Session, old *corev1.Pod) {
	GinkgoHelper()
	Eventually(ctx, session.Pod).Should(And(Not(HaveField("UID", old.UID)), HaveField("Status.Phase", corev1.PodRunning)))
	Eventually(ctx, session.Status).Should(And(HaveField("Phase", v1alpha1.PhaseIdle),
		haveCondition(v1alpha1.ConditionUpToDate, metav1.ConditionTrue, v1alpha1.ReasonUpToDate, gstruct.Ignore())))
}

// holdConnection attaches with a client's token. What it returns waits for the bridge to end that very
// connection, and gives the reason.
func holdConnection(ctx context.Context, bridge *client.Client, role protocol.Role) (ending func() error) {
	GinkgoHelper()
	attached := harness.Must(bridge.Attach(ctx, client.AttachOptions{Role: role, After: protocol.AfterLast, OnDisconnect: func(err error) {
		Fail("the connection was lost with no last word, so any refusal would be of a new one: " + err.Error())
	}}))
	DeferCleanup(func() { _ = attached.Close() })
	return func() (err error) {
		ctx, cancel := context.WithTimeout(ctx, harness.Patience)
		defer cancel()
		for err == nil {
			_, err = attached.Next(ctx)
		}
		return err
	}
}

func beUnauthorized() types.GomegaMatcher {
	return MatchError(func(err error) bool { return protocol.CodeOf(err) == protocol.CodeUnauthorized }, "the code unauthorized")
}

func wake(ctx context.Context, session *harness.Session) {
	GinkgoHelper()
	now := time.Now().Format(time.RFC3339Nano)
	harness.Must(session.Namespace.Kubectl(ctx, "annotate", "--overwrite", "pisession", session.Name, v1alpha1.AnnotationWakeAt+"="+now))
	harness.Must(session.Namespace.Kubectl(ctx, "wait", "--for=condition=Reachable", "pisession", session.Name, "--timeout="+harness.Patience.String()))
}

func beWaitingForIdle() types.GomegaMatcher {
	return haveCondition(v1alpha1.ConditionUpToDate, metav1.ConditionFalse, v1alpha1.ReasonWaitingForIdle, gstruct.Ignore())
}
