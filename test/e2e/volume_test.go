//go:build e2e

package e2e

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gstruct"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/test/e2e/harness"
)

// whileClosed runs a script in the root of the session's volume, while the session has no pod.
func whileClosed(ctx context.Context, session *harness.Session, script string) {
	GinkgoHelper()
	session.Edit(ctx, func(spec *v1alpha1.PiSessionSpec) { spec.State = v1alpha1.SessionClosed })
	Eventually(ctx, session.Status).Should(HaveField("Phase", v1alpha1.PhaseClosed))
	Eventually(ctx, session.Namespace.Kubectl).WithArguments("get", "pod", session.Name, "--ignore-not-found").Should(BeEmpty())

	pod := harness.NewPod(harness.Tag(), harness.PiImage)
	pod.Spec.Containers[0].Command = []string{"bash", "-ec", "cd /volume; GLOBIGNORE='lost+found:.*'; " + script}
	pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "volume", MountPath: "/volume"}}
	pod.Spec.Volumes = []corev1.Volume{{Name: "volume", VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: session.Name},
	}}}
	session.Namespace.Create(ctx, pod)
	session.Namespace.WaitForPod(ctx, pod.Name, corev1.PodSucceeded)
	Expect(harness.Client.Delete(ctx, pod)).To(Succeed())

	session.Edit(ctx, func(spec *v1alpha1.PiSessionSpec) { spec.State = v1alpha1.SessionOpen })
	Eventually(ctx, session.Status).Should(HaveField("Phase", v1alpha1.PhaseIdle))
}

var _ = Describe("A session's volume", Label("chaos"), func() {
	It("fills up mid-turn: Pi waits, and loses nothing once there is room", func(ctx SpecContext) {
		const half = 15000 // Its records outgrow the 1 MiB that the journal may have in hand, and half of the bridge's reserve.
		gate := harness.Tag()
		session := harness.NewNamespace(ctx).StartSession(ctx, "cramped", func(spec *v1alpha1.PiSessionSpec) {
			spec.Storage.Size = new(resource.MustParse("40Mi"))
		})
		writer := session.Attach(ctx, protocol.RoleWriter)
		writer.Prompt(ctx, fmt.Sprint("gate ", gate, " ", half))
		writer.ReadDeltas(ctx, half)

		_, err := session.Exec(ctx, "dd", "if=/dev/zero", "of=ballast", "bs=4096", "count=16384")
		Expect(err).To(MatchError(ContainSubstring("No space left on device")))
		harness.ReleaseGate(ctx, gate)
		Expect(harness.NextEvent[*protocol.JournalFull](ctx, writer).Cause).To(Equal(protocol.FullVolume))
		Eventually(ctx, session.Status).Should(HaveField("Conditions", ContainElement(HaveField("Reason", v1alpha1.ReasonJournalFull))))
		_, err = writer.Send(ctx, client.Prompt("no room"))
		Expect(protocol.CodeOf(err)).To(Equal(protocol.CodeJournalFull))

		harness.Must(session.Exec(ctx, "rm", "ballast"))
		harness.NextEvent[*protocol.TurnEnded](ctx, writer)
		Expect(writer.Records.Check(2 * half)).To(Succeed())

		writer.Prompt(ctx, "carry on")
		Expect(harness.NextEvent[*protocol.TurnEnded](ctx, writer).Reply).To(Equal("echo: carry on"))
		requests := harness.ModelRequests(ctx, gate)
		Expect(requests).To(HaveLen(2))
		Expect(requests[1].Texts("assistant")).To(ContainElement(HavePrefix("w0 w1 ")), "the conversation keeps the answer")
		session.WaitReady(ctx)
	})

	It("is filled by a tool: the turn and the status say so, and a prompt empties it, also after a close and an open", func(ctx SpecContext) {
		session := harness.NewNamespace(ctx).StartSession(ctx, "filled", func(spec *v1alpha1.PiSessionSpec) {
			spec.Storage.Size = new(resource.MustParse("96Mi"))
		})
		beFull := haveCondition(v1alpha1.ConditionVolumeHealthy, metav1.ConditionFalse, v1alpha1.ReasonVolumeFull, Not(BeEmpty()))
		Expect(session.Ask(ctx, "remember this")).To(Equal("echo: remember this"))

		// It goes on until it has also taken what the bridge frees for Pi. Larger writes would leave ext4 some room.
		const fill = "dd if=/dev/zero bs=4096 >>big"
		session.CreateTurn(ctx, "fill", "bash for i in $(seq 60); do "+fill+"; sync big; sleep 0.1; done; "+fill+"; seq 5000")
		Eventually(ctx, session.Namespace.TurnStatus).WithArguments("fill").Should(haveEnded(v1alpha1.TurnFailed, string(protocol.ReasonVolumeFull)))
		Eventually(ctx, session.Status).Should(beFull)
		Expect(shell(ctx, session, "ls")).To(Equal("big"))

		session.Edit(ctx, func(spec *v1alpha1.PiSessionSpec) { spec.State = v1alpha1.SessionClosed })
		waitForNoPod(ctx, session)
		session.Edit(ctx, func(spec *v1alpha1.PiSessionSpec) { spec.State = v1alpha1.SessionOpen })
		Eventually(ctx, session.Status).Should(And(HaveField("Phase", v1alpha1.PhaseIdle), beFull))

		Expect(shell(ctx, session, "rm big; echo gone")).To(Equal("gone"))
		Eventually(ctx, session.Status).Should(haveCondition(v1alpha1.ConditionVolumeHealthy, metav1.ConditionTrue, Not(BeEmpty()), gstruct.Ignore()))
		Expect(earlierPrompts(ctx, session)).To(ContainElements("remember this", "bash ls"))
	})

	It("is restored from a copy: later cursors have diverged, and the writer of that time stays out", func(ctx SpecContext) {
		session, tag := harness.NewNamespace(ctx).StartSession(ctx, "restored"), harness.Tag()
		runTurn := func(prompt string) (*harness.Attachment, protocol.Cursor) {
			writer := session.Attach(ctx, protocol.RoleWriter)
			writer.Prompt(ctx, prompt)
			writer.ReadUntil(ctx, func(record *protocol.Record) bool { return record.Seq > writer.Welcome().LastSeq })
			ended := harness.NextEvent[*protocol.TurnEnded](ctx, writer)
			Expect(ended.Outcome).To(Equal(protocol.OutcomeSucceeded))
			Expect(writer.Close()).To(Succeed())
			return writer, ended.StartCursor
		}
		attach := func(options client.AttachOptions) protocol.Code {
			attached, err := session.Bridge(ctx, options.Role).Attach(ctx, options)
			if err == nil {
				Expect(attached.Close()).To(Succeed())
			}
			Expect(err).To(Or(Succeed(), WithTransform(protocol.CodeOf, Not(BeEmpty()))))
			return protocol.CodeOf(err)
		}

		old, earlier := runTurn("kept " + tag)
		whileClosed(ctx, session, `tar -cf .copy.tar *`)
		_, later := runTurn("forgotten")
		Eventually(ctx, session.Status).Should(HaveField("Writer.Generation", BeEquivalentTo(2)))
		whileClosed(ctx, session, `rm -rf -- *; tar -xf .copy.tar`)

		Expect(attach(client.AttachOptions{Role: protocol.RoleWriter, Instance: old.Instance(), Generation: 1})).To(Equal(protocol.CodeFenced))
		Expect(attach(client.AttachOptions{Role: protocol.RoleObserver, After: earlier})).To(BeEmpty())
		Expect(attach(client.AttachOptions{Role: protocol.RoleObserver, After: later})).To(Equal(protocol.CodeCursorDiverged))

		Expect(session.Ask(ctx, "next")).To(Equal("echo: next"))
		requests := harness.ModelRequests(ctx, tag)
		Expect(requests[len(requests)-1].Texts("user")).To(Equal([]string{"kept " + tag, "next"}))
		Expect(session.Attach(ctx, protocol.RoleWriter).Welcome().Generation).To(BeNumerically(">", 2))
	})
})
