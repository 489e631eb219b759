//go:build e2e

package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/pi-operator/pi-operator/test/e2e/harness"
)

var _ = Describe("kubectl apply", func() {
	It("starts the sample session, and runs a PiTurn to its reply", func(ctx SpecContext) {
		ns := harness.NewNamespace(ctx)
		timeout := "--timeout=" + harness.Patience.String()
		harness.Must(ns.Kubectl(ctx, "apply", "--filename", "config/samples/mock-session.yaml"))
		harness.Must(ns.Kubectl(ctx, "wait", "--for=condition=Ready", "pisession/mock", timeout))

		harness.Must(ns.Apply(ctx, `
apiVersion: pi-operator.dev/v1alpha1
kind: PiTurn
metadata: {name: sum}
spec: {sessionRef: {name: mock}, prompt: "bash printf %d $((6 * 7))"}`))
		harness.Must(ns.Kubectl(ctx, "wait", "--for=jsonpath={.status.phase}=Succeeded", "piturn/sum", timeout))

		Expect(ns.Kubectl(ctx, "get", "piturn/sum", "--output=jsonpath={.status.reply}")).To(Equal("tool said: 42"))
		Eventually(ctx, ns.Kubectl).WithArguments("get", "pi").Should(And(MatchRegexp(`/mock .*Idle`), MatchRegexp(`/sum .*Succeeded`)))
	})

	It("refuses an invalid spec, with the field and the reason", func(ctx SpecContext) {
		ns := harness.NewNamespace(ctx)
		_, err := ns.Apply(ctx, `
apiVersion: pi-operator.dev/v1alpha1
kind: PiSession
metadata: {name: invalid}
spec: {idleTimeout: soon}`)
		Expect(err).To(MatchError(MatchRegexp(`spec\.idleTimeout.*must be a duration`)))
		Expect(ns.Kubectl(ctx, "get", "pisessions", "--output=name")).To(BeEmpty())
	})
})
