//go:build e2e

package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/test/e2e/harness"
)

var _ = Describe("Deleting", func() {
	It("a session takes its volume along only under retention: Delete", func(ctx SpecContext) {
		ns := harness.NewNamespace(ctx)
		// With no node to run on, these cost no pod start.
		create := func(name string, retention v1alpha1.Retention) *harness.Session {
			return ns.CreateSession(ctx, name, func(spec *v1alpha1.PiSessionSpec) {
				spec.Storage.Retention, spec.Pod.NodeSelector = retention, map[string]string{"no": "node"}
			})
		}
		for _, cascade := range []string{"background", "foreground"} {
			for _, session := range []*harness.Session{create("retain-"+cascade, v1alpha1.RetentionRetain), create("delete-"+cascade, v1alpha1.RetentionDelete)} {
				Eventually(ctx, session.Pod).ShouldNot(BeNil())
				harness.Must(ns.Kubectl(ctx, "delete", "pisession", session.Name, "--cascade="+cascade))
			}
		}

		Eventually(ctx, ns.Kubectl).WithArguments("get", "pi,pods,services,secrets,networkpolicies,pvc", "--output=name").
			Should(Equal("persistentvolumeclaim/retain-background\npersistentvolumeclaim/retain-foreground\n"))
		var claims corev1.PersistentVolumeClaimList
		Expect(harness.Client.List(ctx, &claims, client.InNamespace(ns.Name))).To(Succeed())
		Expect(claims.Items).To(HaveEach(HaveField("DeletionTimestamp", BeNil())))
	})

	It("a session follows a retention that was changed a moment before, and spares an orphaned volume", func(ctx SpecContext) {
		ns := harness.NewNamespace(ctx)
		for _, test := range []struct{ name, first, last, cascade string }{
			{"spared", "Delete", "Retain", "Foreground"},
			{"doomed", "Retain", "Delete", "Background"},
			{"orphaned", "Delete", "Delete", "Orphan"},
		} {
			session := ns.CreateSession(ctx, test.name, func(spec *v1alpha1.PiSessionSpec) {
				spec.State, spec.Storage.Retention = v1alpha1.SessionClosed, v1alpha1.Retention(test.first)
			})
			harness.Must(ns.Kubectl(ctx, "wait", "pisession/"+session.Name, "--for=condition=Ready", "--timeout=2m"))
			object := &v1alpha1.PiSession{ObjectMeta: metav1.ObjectMeta{Namespace: ns.Name, Name: session.Name}}
			change := client.RawPatch(types.MergePatchType, []byte(`{"spec": {"storage": {"retention": "`+test.last+`"}}}`))
			Expect(harness.Client.Patch(ctx, object, change)).To(Succeed())
			Expect(harness.Client.Delete(ctx, object, client.PropagationPolicy(test.cascade))).To(Succeed())
		}

		Eventually(ctx, ns.Kubectl).WithArguments("get", "pi,pvc", "--output=name").
			Should(Equal("persistentvolumeclaim/orphaned\npersistentvolumeclaim/spared\n"))
	})

	It("a namespace finishes while a bridge in it does not answer", func(ctx SpecContext) {
		ns := harness.NewNamespace(ctx)
		session := ns.StartSession(ctx, "frozen", func(spec *v1alpha1.PiSessionSpec) {
			spec.Pod.TerminationGracePeriodSeconds = new(int64(15))
		})
		holdTurn(ctx, session)
		ns.SignalContainer(ctx, session.Name, v1alpha1.ContainerBridge, "SIGSTOP")

		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: ns.Name}}
		Expect(harness.Client.Delete(ctx, namespace)).To(Succeed())
		Eventually(ctx, harness.Client.Get).WithArguments(client.ObjectKeyFromObject(namespace), namespace).Should(beNotFound())
	})
})
