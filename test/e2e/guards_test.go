//go:build e2e

package e2e

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/coder/websocket"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/test/e2e/harness"
)

var routesByRole = map[string][]string{
	"observer": {
		"GET " + protocol.PathState, "GET " + protocol.PathRecords, "GET " + protocol.PathTurns, "GET " + protocol.PathTurns + "/1",
		"GET " + protocol.PathSubmissions + "/a", "GET " + protocol.PathInfo, "GET " + protocol.PathConversations,
		"GET " + protocol.PathEntries, "GET " + protocol.PathTimeline, "GET " + protocol.PathTools, "GET " + protocol.PathCommands,
		"GET " + protocol.PathExport, "GET " + protocol.PathTurns + "/1" + protocol.FilesSuffix, "GET " + protocol.PathSnapshot,
		"GET " + protocol.PathChanges, "GET " + protocol.PathDiff, "GET " + protocol.PathFile, "GET " + protocol.PathActions,
	},
	"writer": {
		"POST " + protocol.PathTurns, "POST " + protocol.PathAbort, "POST " + protocol.PathAnswer, "POST " + protocol.PathFence,
		"POST " + protocol.PathRevert, "POST " + protocol.PathRelease, "POST " + protocol.PathClose, "POST " + protocol.PathOpen,
		"POST " + protocol.PathArchive, "POST " + protocol.PathImport, "GET " + protocol.PathWorkspace, "PUT " + protocol.PathWorkspace,
		"GET " + protocol.PathWorkspaceIndex, "GET " + protocol.PathWorkspaceHead, "GET " + protocol.PathWorkspaceObjects,
		"POST " + protocol.PathFetch,
	},
	"manager": {
		"PUT " + protocol.PathSettings, "POST " + protocol.PathSuspend, "DELETE " + protocol.PathSuspend,
		"GET " + protocol.PathFork, "POST " + protocol.PathSeed,
	},
}

var _ = Describe("A bridge's guards", Ordered, ContinueOnFailure, func() {
	var (
		session                   *harness.Session
		web                       *http.Client
		base                      string
		writer, observer, foreign string
	)
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		pod, err := session.Pod(ctx)
		if err != nil {
			return nil, err
		}
		return harness.DialPod(ctx, pod, v1alpha1.BridgePort)
	}
	secret := func(ctx context.Context, name string) map[string][]byte {
		GinkgoHelper()
		var found corev1.Secret
		Eventually(ctx, session.Namespace.Get).WithArguments(name, &found).Should(Succeed())
		return found.Data
	}
	status := func(ctx context.Context, route, token string) int {
		GinkgoHelper()
		method, path, _ := strings.Cut(route, " ")
		request := harness.Must(http.NewRequestWithContext(ctx, method, base+path, nil))
		if token != "" {
			request.Header.Set("Authorization", "Bearer "+token)
		}
		response, err := web.Do(request)
		Expect(err).NotTo(HaveOccurred())
		defer response.Body.Close()
		harness.Must(io.Copy(io.Discard, response.Body))
		return response.StatusCode
	}
	// exchange sends messages on a new WebSocket, and returns the first refusal.
	exchange := func(ctx context.Context, token string, messages ...string) protocol.Code {
		GinkgoHelper()
		conn, _, err := websocket.Dial(ctx, base+protocol.PathAttach, &websocket.DialOptions{HTTPClient: web})
		Expect(err).NotTo(HaveOccurred())
		defer func() { _ = conn.CloseNow() }()
		conn.SetReadLimit(protocol.MaxMessageBytes)
		hello := fmt.Sprintf(`{"op":"hello","role":"writer","instance":%q,"after":"last","token":%q}`, harness.Tag(), token)
		for _, message := range append([]string{hello}, messages...) {
			Expect(conn.Write(ctx, websocket.MessageText, []byte(message))).To(Succeed())
		}
		for {
			_, data, err := conn.Read(ctx)
			Expect(err).NotTo(HaveOccurred())
			if refusal, ok := harness.Must(protocol.Unmarshal(data)).(*protocol.Error); ok {
				return refusal.Code
			}
		}
	}

	BeforeAll(func(ctx SpecContext) {
		namespace := harness.NewNamespace(ctx)
		session = namespace.CreateSession(ctx, "guarded")
		namespace.CreateSession(ctx, "other")
		session.WaitReady(ctx)
		data := secret(ctx, v1alpha1.WriterSecretName("guarded"))
		writer, base = string(data[protocol.SecretKeyToken]), strings.TrimSuffix(strings.Replace(string(data[protocol.SecretKeyURL]), "wss:", "https:", 1), protocol.PathAttach)
		observer = string(secret(ctx, v1alpha1.ObserverSecretName("guarded"))[protocol.SecretKeyToken])
		foreign = string(secret(ctx, v1alpha1.WriterSecretName("other"))[protocol.SecretKeyToken])
		roots := x509.NewCertPool()
		Expect(roots.AppendCertsFromPEM(data[protocol.SecretKeyCA])).To(BeTrue())
		web = &http.Client{Transport: &http.Transport{DialContext: dial, TLSClientConfig: &tls.Config{RootCAs: roots}}}
		DeferCleanup(web.CloseIdleConnections)
	})

	It("refuse a missing, wrong, lesser or other session's token on every route", func(ctx SpecContext) {
		lesser := map[string][]string{"writer": {observer}, "manager": {observer, writer}}
		for role, routes := range routesByRole {
			for _, route := range routes {
				for _, token := range []string{"", writer + "x", foreign} {
					Expect(status(ctx, route, token)).To(Equal(http.StatusUnauthorized), route)
				}
				for _, token := range lesser[role] {
					Expect(status(ctx, route, token)).To(Equal(http.StatusForbidden), route)
				}
			}
		}
		for _, token := range []string{"", writer + "x", foreign} {
			Expect(exchange(ctx, token)).To(Equal(protocol.CodeUnauthorized))
		}
		Expect(exchange(ctx, observer)).To(Equal(protocol.CodeForbidden))
		Expect(status(ctx, "GET "+protocol.PathState, observer)).To(Equal(http.StatusOK))
	})

	It("refuse oversized and deeply nested input, within the container's memory limit", func(ctx SpecContext) {
		const command = `{"op":"command","key":"k","frame":{"type":"prompt","message":%s}}`
		Expect(exchange(ctx, writer, fmt.Sprintf(command, strings.Repeat("[", 1<<20)+strings.Repeat("]", 1<<20)))).To(Equal(protocol.CodeTooLarge))
		Expect(exchange(ctx, writer, fmt.Sprintf(command, `"`+strings.Repeat("a", protocol.MaxFrameBytes+1<<20)+`"`))).To(Equal(protocol.CodeTooLarge))
		Expect(harness.ContainerStatus(harness.Must(session.Pod(ctx)), v1alpha1.ContainerBridge).RestartCount).To(BeZero())
	})

	It("let the writer in past connections that never say hello", func(ctx SpecContext) {
		// They come from Pi's own container, which no NetworkPolicy can keep from the bridge's port.
		hold := fmt.Sprintf(`for i in $(seq 500); do exec {fd}<>/dev/tcp/127.0.0.1/%d; done; sleep 20 </dev/null >/dev/null 2>&1 &`, v1alpha1.BridgePort)
		harness.Must(session.Exec(ctx, "bash", "-c", hold))
		attached := session.Attach(ctx, protocol.RoleWriter)
		attached.Prompt(ctx, "still here")
		Expect(harness.NextEvent[*protocol.TurnEnded](ctx, attached).Outcome).To(Equal(protocol.OutcomeSucceeded))
	})

	It("refuse an upload whose path leads out of its folder", func(ctx SpecContext) {
		launch := `{"op":"launch","key":"l","files":[{"path":"../bridge/lock","content":""}]}`
		Expect(exchange(ctx, writer, launch)).To(Equal(protocol.CodeBadRequest))
	})
})
