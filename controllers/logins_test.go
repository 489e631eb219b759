package controllers_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
)

var _ = Describe("An OAuth login", func() {
	auth := func(provider, refresh string) string {
		return fmt.Sprintf(`stringData: {auth.json: '{%q: {"type": "oauth", "refresh": %q, "access": "a", "expires": 1}, "openai": {"type": "api_key", "key": "k"}}'}`, provider, refresh)
	}
	using := func(secret string) string { return "pi: {config: [{secretName: " + secret + "}]}" }
	isRefused := func(holder string) OmegaMatcher {
		return isNotReady(v1alpha1.ReasonLoginInUse, `session "`+holder+`"`, `"anthropic"`)
	}
	BeforeEach(func() { kubelet.idle.Store(true) })

	It("goes to one session, under whatever name it is stored, until that session's volume has gone", func() {
		create[corev1.Secret]("login", auth("anthropic", "one"))
		create[corev1.Secret]("copy", strings.Replace(auth("anthropic", "one"), "'{", "'\ufeff{", 1))
		createSession("first", "state: Closed, "+using("login"))
		awaitSession("first", rests(v1alpha1.PhaseClosed))
		createSession("second", using("copy"))
		createSession("third", using("login"))
		awaitSession("second", isRefused("first"))
		awaitSession("third", isRefused("first"))
		Expect(exists[corev1.Pod]("second")).To(BeFalse())

		patch[corev1.Secret]("copy", auth("anthropic", "two"))
		awaitPod("second")

		deleteSession("first")
		changeSession("third", "turnHistoryLimit: 1")
		awaitSession("third", isRefused("first"))
		remove[corev1.PersistentVolumeClaim]("first")
		patch[corev1.PersistentVolumeClaim]("first", "metadata: {finalizers: null}")
		awaitPod("third")
	})

	It("goes to one of the sessions that are created together, though the cache lags", func() {
		create[corev1.Secret]("login", auth("anthropic", "one"))
		createSession("warm-up", "state: Closed")
		awaitSession("warm-up", rests(v1alpha1.PhaseClosed))
		holdEvents(&operator.lag)
		names := []string{"a", "b", "c", "d"}
		for _, name := range names {
			createSession(name, using("login"))
		}
		var started []string
		for _, name := range names {
			awaitSession(name, HaveField("Status.Phase", Not(BeEmpty())))
			if exists[corev1.Pod](name) {
				started = append(started, name)
			}
		}
		Expect(started).To(HaveLen(1))
	})

	It("stays with a volume that Pi has run on, and whose claim has no record of it", func() {
		create[corev1.Secret]("login", auth("anthropic", "one"))
		createSession("first", using("login"))
		awaitPod("first")
		createSession("restored", using("login"))
		awaitSession("restored", isRefused("first"))
		operator.stop()
		patch[corev1.PersistentVolumeClaim]("restored", "metadata: {annotations: {pi-operator.dev/logins: null}}")
		patchStatus[v1alpha1.PiSession]("restored", "pi: {version: 1.10.0}")
		restartManager()
		awaitPod("restored")
	})

	It("is shared if a refresh does not replace it", func() {
		create[corev1.Secret]("login", auth("github-copilot", "one"))
		for _, name := range []string{"a", "b"} {
			createSession(name, using("login"))
			awaitPod(name)
		}
	})
})
