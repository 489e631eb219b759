//go:build e2e

package e2e

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/test/e2e/harness"
)

var _ = Describe("Credentials", Ordered, func() {
	var session *harness.Session
	auth := func(key string) string { return fmt.Sprintf(`{"mock": {"type": "api_key", "key": %q}}`, key) }
	keyAtModel := func(ctx SpecContext) string {
		GinkgoHelper()
		tag := harness.Tag()
		session.Ask(ctx, tag)
		return harness.ModelRequests(ctx, tag)[0].APIKey
	}
	setSecret := func(ctx SpecContext, name, key, value string) {
		GinkgoHelper()
		harness.Must(session.Namespace.Kubectl(ctx, "patch", "secret", name, "--patch", fmt.Sprintf(`{"stringData": {%q: %q}}`, key, value)))
	}

	BeforeAll(func(ctx SpecContext) {
		ns := harness.NewNamespace(ctx)
		ns.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "auth"}, StringData: map[string]string{"auth.json": auth("original")}})
		session = ns.StartSession(ctx, "keyed", func(spec *v1alpha1.PiSessionSpec) {
			spec.Pi.Config = append(spec.Pi.Config, v1alpha1.ConfigSource{SecretName: "auth"})
		})
	})

	It("in a Secret reach the model, from a container with a read-only root and no token", func(ctx SpecContext) {
		Expect(keyAtModel(ctx)).To(Equal("original"))
		Expect(shell(ctx, session, "touch /file")).To(ContainSubstring("Read-only file system"))
		Expect(shell(ctx, session, "ls -d /data/* /etc/pi-operator /var/run/secrets /run/secrets 2>/dev/null | xargs")).
			To(Equal("/data/agent /data/launch /data/sessions"))
	})

	It("that Pi has rotated survive a new pod, and a stale lock does not hide them", func(ctx SpecContext) {
		harness.Must(session.Exec(ctx, "sh", "-c", `cd "$PI_CODING_AGENT_DIR" && echo "$0" >auth.json && mkdir auth.json.lock`, auth("rotated")))
		pod := harness.Must(session.Pod(ctx))
		Expect(harness.Client.Delete(ctx, pod)).To(Succeed())
		waitForNewPod(ctx, session, pod)
		Expect(keyAtModel(ctx)).To(Equal("rotated"))
	})

	It("in a file that gains a provider replace Pi's copy, once the turn has ended", func(ctx SpecContext) {
		pod, turn := harness.Must(session.Pod(ctx)), holdTurn(ctx, session)
		setSecret(ctx, "auth", "auth.json", `{"mock": {"type": "api_key", "key": "changed"}, "other": {"type": "api_key", "key": "unused"}}`)
		Eventually(ctx, session.Status).Should(beWaitingForIdle())
		harness.ReleaseGate(ctx, turn)
		Expect(session.Namespace.WaitForTurn(ctx, turn)).To(HaveField("Phase", v1alpha1.TurnSucceeded))

		waitForNewPod(ctx, session, pod)
		Expect(keyAtModel(ctx)).To(Equal("changed"))
	})

	It("of the writer can be rotated with no restart, which ends the old token's open connection", func(ctx SpecContext) {
		before, old := harness.Must(session.Status(ctx)), session.Bridge(ctx, protocol.RoleWriter)
		ending := holdConnection(ctx, old, protocol.RoleWriter)
		setSecret(ctx, v1alpha1.WriterSecretName(session.Name), v1alpha1.SecretKeyToken, "")
		Expect(ending()).To(beUnauthorized())
		Expect(old.State(ctx)).Error().To(beUnauthorized())

		Expect(session.Bridge(ctx, protocol.RoleWriter).State(ctx)).To(HaveField("Bridge.Incarnation", before.Bridge.Incarnation))
	})
})
