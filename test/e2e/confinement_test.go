//go:build e2e

package e2e

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/test/e2e/harness"
)

// searchPiContainer lists the files that hold a line of its input. As an argument, the line would find itself.
// /usr, /lib and /opt are the image's own.
const searchPiContainer = `patterns=$(cat)
{ find /data /etc /home /run /tmp /var /workspace -type f -size -8192k; ls /proc/[0-9]*/{environ,cmdline}; } 2>/dev/null |
  while read -r file; do grep -lsF -f <(echo "$patterns") "$file"; done; true`

// sayHello prints the bridge's answer to a writer with no token, from inside the pod.
const sayHello = `const socket = new WebSocket("wss://127.0.0.1:%d%s");
socket.onopen = () => socket.send(JSON.stringify({ op: "hello", role: "writer", instance: "tool" }));
socket.onmessage = ({ data }) => { console.log(JSON.parse(data).code ?? data); process.exit(); };`

var _ = Describe("A tool in Pi's container", Ordered, ContinueOnFailure, func() {
	var session *harness.Session
	BeforeAll(func(ctx SpecContext) { session = harness.NewNamespace(ctx).StartSession(ctx, "confined") })

	It("finds no token and no journal", func(ctx SpecContext) {
		search := func(patterns ...string) []string {
			return strings.Fields(harness.Must(harness.RunWithInput(ctx, strings.Join(patterns, "\n"), "kubectl", "exec", "--stdin",
				"--namespace", session.Namespace.Name, session.Name, "--container", v1alpha1.ContainerPi, "--", "bash", "-c", searchPiContainer)))
		}
		// Pi stores the prompt, and only the journal has its key.
		text := harness.Tag()
		prompt, writer := client.Prompt(text), session.Attach(ctx, protocol.RoleWriter)
		harness.Must(writer.Send(ctx, prompt))
		Expect(harness.NextEvent[*protocol.TurnEnded](ctx, writer).Key).To(Equal(prompt.Key))
		Expect(search(text)).To(ContainElement(HavePrefix("/data/sessions/")), "the search finds what is there")
		Expect(search(string(prompt.Key))).To(BeEmpty())

		var tokens []string
		for _, name := range []func(string) string{v1alpha1.WriterSecretName, v1alpha1.ObserverSecretName, v1alpha1.BridgeSecretName} {
			var secret corev1.Secret
			Expect(session.Namespace.Get(ctx, name(session.Name), &secret)).To(Succeed())
			for key, value := range secret.Data {
				if strings.HasSuffix(key, "token") {
					tokens = append(tokens, string(value))
				}
			}
		}
		Expect(tokens).To(HaveLen(3), "the writer's, the observer's and the manager's")
		Expect(search(tokens...)).To(BeEmpty())
	})

	It("is refused as a writer, though it shares the bridge's network", func(ctx SpecContext) {
		bridge := session.Bridge(ctx, protocol.RoleObserver)
		Eventually(ctx, bridge.State).Should(HaveField("Writer.Connected", false))
		before := harness.Must(bridge.State(ctx)).Writer.Generation

		script := fmt.Sprintf(sayHello, v1alpha1.BridgePort, protocol.PathAttach)
		reply := session.Ask(ctx, "bash NODE_TLS_REJECT_UNAUTHORIZED=0 node --no-warnings -e '"+script+"'")
		Expect(strings.TrimSpace(reply)).To(Equal("tool said: " + string(protocol.CodeUnauthorized)))
		Expect(bridge.State(ctx)).To(HaveField("Writer.Generation", before))
	})
})
