//go:build e2e

package e2e

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/test/attachtest"
	"github.com/pi-operator/pi-operator/test/e2e/harness"
	"github.com/pi-operator/pi-operator/test/transcript"
)

// What hack/cluster/release has built and loaded.
var (
	releaseDir          = os.Getenv("RELEASE_DIR")
	releaseManagerImage = os.Getenv("RELEASE_MANAGER_IMAGE")
	releaseBridgeImage  = os.Getenv("RELEASE_BRIDGE_IMAGE")
	releaseDaemonImage  = os.Getenv("RELEASE_DAEMON_IMAGE")
)

func imageValues(manager, bridge string) string {
	managerRepository, managerTag, _ := strings.Cut(manager, ":")
	bridgeRepository, bridgeTag, _ := strings.Cut(bridge, ":")
	return "--set-string=image.repository=" + managerRepository + ",image.tag=" + managerTag +
		",bridge.image.repository=" + bridgeRepository + ",bridge.image.tag=" + bridgeTag + ",session.pi.image=" + harness.PiImage
}

// releasePlugin runs the release's kubectl-pi, which must succeed.
func releasePlugin(ctx context.Context, ns *harness.Namespace, args ...string) string {
	GinkgoHelper()
	return harness.Must(harness.Run(ctx, filepath.Join(releaseDir, "bin", "kubectl-pi"), append(args, "--namespace", ns.Name)...))
}

// startReleaseDaemon starts the release's pi-attach on a daemon's machine.
func startReleaseDaemon(host *daemonHost, args ...string) *attachtest.Daemon {
	cmd := exec.Command(filepath.Join(releaseDir, "bin", "pi-attach"), append([]string{"--mode", "rpc"}, args...)...)
	cmd.Dir, cmd.Env = host.project, host.env
	return attachtest.Start(GinkgoT(), cmd)
}

// startReleaseClient runs a daemon that was built on the release's Go client, in a pod.
func startReleaseClient(ctx context.Context, session *harness.Session, pod, prompt string, after protocol.Cursor) {
	GinkgoHelper()
	session.StartDaemonOf(ctx, releaseDaemonImage, pod, "-prompt", prompt, "-after", string(after))
}

// haveBridgeImage finds the bridge whether or not it is a sidecar.
func haveBridgeImage(image string) OmegaMatcher {
	bridge := ContainElement(HaveField("Image", image))
	return Or(HaveField("Spec.InitContainers", bridge), HaveField("Spec.Containers", bridge))
}

func waitForBridgeImage(ctx context.Context, session *harness.Session, image string) {
	GinkgoHelper()
	Eventually(ctx, session.Pod).Should(And(
		haveBridgeImage(image), HaveField("Status.Phase", corev1.PodRunning),
	), "the pod of %s", session.Name)
	Eventually(ctx, session.Status).Should(And(HaveField("Phase", v1alpha1.PhaseIdle),
		haveCondition(v1alpha1.ConditionResumed, "True", v1alpha1.ReasonResumed, Not(BeNil()))), "session %s", session.Name)
}

func expectWholeTurn(ctx context.Context, ns *harness.Namespace, pod, gate string) {
	GinkgoHelper()
	ns.WaitForPod(ctx, pod, corev1.PodSucceeded)
	records := harness.Must(ns.DaemonRecords(ctx, pod))
	Expect(records.Check(2 * heldDeltas)).To(Succeed())
	Expect(transcript.Events[*protocol.TurnEnded](records)).To(ConsistOf(HaveField("Outcome", protocol.OutcomeSucceeded)))
	Expect(harness.ModelRequests(ctx, gate)).To(HaveLen(1))
}

var _ = Describe("A cluster with the last release", Label("upgrade"), Serial, func() {
	It("is upgraded in mid-turn with nothing lost, serves the release's programs, and is rolled back", func(ctx SpecContext) {
		Expect(releaseDir).NotTo(BeEmpty(), "run this with: make check-upgrade")
		helm(ctx, "", "install", harness.Release, filepath.Join(releaseDir, chart), imageValues(releaseManagerImage, releaseBridgeImage),
			`--set-json=session.pi.env=[{"name": "PI_OFFLINE", "value": "1"}]`, "--wait")

		By("storing turns, a revert, a fork and an open dialog")
		host := newDaemonHost(ctx, clonedWorkspace)
		ns := newDaemonHost(ctx, "").namespace
		review, branch := fillStoredSessions(ctx, ns, func(args ...string) { releasePlugin(ctx, ns, args...) })
		if dir := os.Getenv("COMPAT_RECORD"); dir != "" {
			recordStoredSessions(ctx, dir, review, branch)
		}
		releasePlugin(ctx, ns, "close", branch.Name)

		By("starting a turn from a PiTurn, one from the Go client and one from pi-attach")
		queued, attached := ns.CreateSession(ctx, "queued"), ns.CreateSession(ctx, "attached")
		clientGate, daemonGate := harness.Tag(), harness.Tag()
		daemon := startReleaseDaemon(host)
		daemon.Call("prompt", "message", heldPrompt(daemonGate))
		daemon.UntilText("w19 ")
		file := daemon.Call("get_state").Get("sessionFile").Str
		startReleaseClient(ctx, attached, "first", heldPrompt(clientGate), "")
		harness.WaitForGate(ctx, clientGate)
		turn := holdTurn(ctx, queued)
		queued.CreateTurn(ctx, "waiting", "waiting")
		busy := []*harness.Session{review, queued, attached, host.onlySession(ctx)}

		By("upgrading, as the operating guide says")
		helm(ctx, "", "upgrade", harness.Release, chart, "--reset-then-reuse-values", imageValues(harness.ManagerImage, harness.BridgeImage), "--wait")
		for _, session := range busy {
			Eventually(ctx, session.Status).Should(beWaitingForIdle(), "session %s", session.Name)
			Expect(session.Pod(ctx)).To(haveBridgeImage(releaseBridgeImage))
		}
		Expect(plugin(ctx, ns, "status", review.Name)).To(ContainSubstring("Go on?"), "today's plugin reads the release's bridge")

		By("letting each turn finish")
		for _, gate := range []string{turn, clientGate, daemonGate} {
			harness.ReleaseGate(ctx, gate)
		}
		releasePlugin(ctx, ns, "answer", review.Name, "yes")
		for _, name := range []string{turn, "waiting", "asking"} {
			Expect(ns.WaitForTurn(ctx, name)).To(HaveField("Phase", v1alpha1.TurnSucceeded), "PiTurn %s", name)
		}
		expectWholeTurn(ctx, ns, "first", clientGate)
		daemon.Until("agent_settled")
		Expect(daemon.Frames.Text()).To(Equal(attachtest.Words(2 * heldDeltas)))

		By("resuming each session in a new pod, with all its history")
		releasePlugin(ctx, ns, "open", branch.Name)
		for _, session := range append(busy, branch) {
			waitForBridgeImage(ctx, session, harness.BridgeImage)
		}
		Expect(earlierPrompts(ctx, queued)).To(Equal([]string{heldPrompt(turn), "waiting"}))
		expectStoredHistory(ctx, review, branch)

		By("using the release's Go client and pi-attach, and today's pi-attach on the release's state")
		clientGate = harness.Tag()
		harness.ReleaseGate(ctx, clientGate)
		// The pod was replaced as the turn ended, perhaps before the first daemon's last acks had arrived.
		first := harness.Must(ns.DaemonRecords(ctx, "first"))
		startReleaseClient(ctx, attached, "second", heldPrompt(clientGate), first[len(first)-1].Cursor)
		ns.WaitForPod(ctx, "second", corev1.PodSucceeded)
		Expect(harness.Must(ns.DaemonRecords(ctx, "second")).Deltas()).To(HaveLen(2 * heldDeltas))
		Expect(daemon.Run("bash cat README")).To(ContainSubstring("cloned"))
		Expect(daemon.Close()).To(BeZero())
		for _, start := range []func(...string) *attachtest.Daemon{func(args ...string) *attachtest.Daemon { return startReleaseDaemon(host, args...) }, host.start} {
			next, tag := start("--session", file), harness.Tag()
			Expect(next.Run(tag)).To(Equal("echo: " + tag))
			Expect(harness.ModelRequests(ctx, tag)[0].Texts("user")).To(ContainElements(heldPrompt(daemonGate), "bash cat README"))
			Expect(next.Close()).To(BeZero())
		}
		Expect(host.sessions(ctx)).To(HaveLen(1))
		Expect(startReleaseDaemon(host).Run("a new chat")).To(Equal("echo: a new chat"))

		By("using the release's kubectl-pi")
		Expect(releasePlugin(ctx, ns, "prompt", queued.Name, "hello")).To(Equal("echo: hello\n"))
		Expect(releasePlugin(ctx, ns, "status", queued.Name)).To(ContainSubstring("Idle"))
		Expect(releasePlugin(ctx, ns, "timeline", queued.Name)).To(ContainSubstring("waiting"))
		releasePlugin(ctx, ns, "revert", queued.Name, "--turn", "2")
		releasePlugin(ctx, ns, "fork", queued.Name, "late", "--turn", "1")
		late := &harness.Session{Namespace: ns, Name: "late"}
		Expect(earlierPrompts(ctx, late)).To(Equal([]string{heldPrompt(turn)}))
		releasePlugin(ctx, ns, "fence", attached.Name)
		releasePlugin(ctx, ns, "archive", attached.Name, "--yes")
		Expect(releasePlugin(ctx, ns, "export", attached.Name)).To(ContainSubstring(clientGate))

		By("rolling back, as the operating guide says")
		helm(ctx, "", "rollback", harness.Release, "--wait")
		for _, session := range []*harness.Session{queued, late} {
			waitForBridgeImage(ctx, session, releaseBridgeImage)
		}
		Expect(earlierPrompts(ctx, queued)).To(Equal([]string{heldPrompt(turn), "waiting"}))
		Expect(earlierPrompts(ctx, late)).To(HaveLen(2))
	})
})
