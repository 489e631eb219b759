//go:build e2e

package e2e

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/test/e2e/harness"
)

const (
	editorRole = harness.Release + "-edit"
	readerRole = harness.Release + "-turn-reader"
)

// It names the model, since only a Service that the template names is opened.
const templateWithoutService = `
apiVersion: pi-operator.dev/v1alpha1
kind: PiTemplate
metadata: {name: default}
spec:
  access: {service: false}
  pi: {config: [{configMapName: ` + harness.ModelConfigMap + `}]}
`

// readToEnd reads an attachment in the background, and gives the cause of its end.
func readToEnd(ctx context.Context, attached *harness.Attachment) <-chan error {
	ended := make(chan error, 1)
	go func() {
		var err error
		for err == nil {
			_, err = attached.Next(ctx)
		}
		ended <- err
	}()
	return ended
}

var _ = Describe("Through the gateway,", func() {
	It("users with only our roles do a day's work with no Service, and a reader wakes the session", func(ctx SpecContext) {
		host := newDaemonHost(ctx, clonedWorkspace)
		ns := host.namespace
		gateway := ns.OpenGateway(ctx)
		editor, reader := ns.NewUser(ctx, "editor", editorRole), ns.NewUser(ctx, "reader", readerRole)
		leaver, stranger := ns.NewUser(ctx, "leaver", readerRole), ns.NewUser(ctx, "stranger")
		harness.Must(ns.Apply(ctx, templateWithoutService))

		By("running a daemon's turn through pi-attach")
		config := filepath.Join(host.home, ".config", "pi-attach", "config.yaml")
		Expect(os.WriteFile(config, []byte(strings.Replace(readText(config), os.Getenv("KUBECONFIG"), editor.Kubeconfig, 1)), 0o600)).To(Succeed())
		daemon := host.start()
		Expect(daemon.Run("hello")).To(Equal("echo: hello"))
		Expect(daemon.Close()).To(BeZero())
		session := host.onlySession(ctx)
		name := session.Name

		By("withdrawing a right that is in use")
		withdrawn := readToEnd(ctx, gateway.Attach(ctx, leaver, name, client.AttachOptions{}))
		harness.Must(ns.Kubectl(ctx, "delete", "rolebinding", "leaver-"+readerRole))
		deadline := time.Now().Add(time.Minute)

		By("working with the plugin")
		Expect(editor.Plugin(ctx, "doctor", name)).To(ContainSubstring("It admits you"))
		file := filepath.Join(GinkgoT().TempDir(), "notes")
		Expect(os.WriteFile(file, []byte("sent\n"), 0o600)).To(Succeed())
		harness.Must(editor.Plugin(ctx, "cp", file, name+":notes"))
		harness.Must(editor.Plugin(ctx, "prompt", name, "bash echo added >>notes"))
		Expect(reader.Plugin(ctx, "diff", name, "--turn", "2")).To(ContainSubstring("+added"))
		harness.Must(editor.Plugin(ctx, "revert", name, "--turn", "1"))
		Expect(editor.Plugin(ctx, "cp", name+":README", "-")).To(Equal("cloned\n"))
		Expect(reader.Plugin(ctx, "revert", name, "--turn", "2")).Error().To(MatchError(ContainSubstring("pisessions/attach")))

		By("going without the gateway, with the session's own token")
		Expect(ns.Kubectl(ctx, "get", "services", "--output=name")).To(BeEmpty())
		Expect(plugin(ctx, ns, "fence", name, "--rotate")).To(ContainSubstring("with a new token"))

		By("letting the session sleep under a watcher")
		watcher := readToEnd(ctx, gateway.Attach(ctx, reader, name, client.AttachOptions{}))
		session.Edit(ctx, func(spec *v1alpha1.PiSessionSpec) { spec.IdleTimeout = &metav1.Duration{Duration: time.Second} })
		Eventually(ctx, session.Status).Should(HaveField("Phase", v1alpha1.PhaseSuspended))
		var cause error
		Eventually(ctx, withdrawn).WithTimeout(max(time.Until(deadline), time.Second)).Should(Receive(&cause))
		Expect(protocol.CodeOf(cause)).To(Equal(protocol.CodeForbidden))

		By("refusing a stranger alike, whether or not the session exists")
		_, refusal := gateway.Client(stranger, name).State(ctx)
		Expect(protocol.CodeOf(refusal)).To(Equal(protocol.CodeForbidden))
		Expect(gateway.Client(stranger, "absent").State(ctx)).Error().To(MatchError(refusal.Error()))
		Expect(gateway.Client(reader, "absent").State(ctx)).Error().To(HaveField("Code", protocol.CodeNoSession))
		harness.Must(reader.Plugin(ctx, "status", name))
		Expect(harness.Must(session.Get(ctx)).Annotations).NotTo(HaveKey(v1alpha1.AnnotationWakeAt))

		By("waking it for a reader")
		Expect(reader.Plugin(ctx, "reply", name, "--turn", "1")).To(Equal("echo: hello\n"))
		Expect(watcher).NotTo(Receive())
	})

	It("a client sees a session start, and loses nothing when the replica is killed in mid-turn", Serial, func(ctx SpecContext) {
		const deltas = 200
		ns := harness.NewNamespace(ctx)
		gateway, editor := ns.OpenGateway(ctx), ns.NewUser(ctx, "editor", editorRole)
		ns.CreateSession(ctx, "steady")
		var waits []protocol.Progress
		losses := 0
		writer := gateway.Attach(ctx, editor, "steady", client.AttachOptions{
			Role:         protocol.RoleWriter,
			OnProgress:   func(progress protocol.Progress) { waits = append(waits, progress) },
			OnDisconnect: func(error) { losses++ },
		})
		Expect(waits).To(ContainElement(HaveField("Reason", Not(BeEmpty()))))

		tag := harness.Tag()
		writer.Prompt(ctx, "deltas 200 25 "+tag)
		writer.ReadDeltas(ctx, 5)
		harness.KillGateway(ctx)
		Expect(harness.NextEvent[*protocol.TurnEnded](ctx, writer).Outcome).To(Equal(protocol.OutcomeSucceeded))
		writer.Prompt(ctx, "hello")
		Expect(writer.Records.Check(deltas)).To(Succeed())
		harness.NextEvent[*protocol.TurnEnded](ctx, writer)
		Expect(losses).To(BeNumerically(">", 0))
		Expect(writer.Welcome().Generation).To(BeEquivalentTo(1))
		Expect(harness.ModelRequests(ctx, tag)).To(HaveLen(2), "one call for each prompt")
	})
})
