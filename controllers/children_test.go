package controllers_test

import (
	"context"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/controllers/internal/credentials"
	"github.com/pi-operator/pi-operator/internal/config"
	"github.com/pi-operator/pi-operator/internal/reach"
)

// owned returns what the garbage collector would delete with the session.
func owned(session string) []client.Object {
	GinkgoHelper()
	var found []client.Object
	for _, list := range []client.ObjectList{
		&corev1.PodList{}, &corev1.PersistentVolumeClaimList{}, &corev1.SecretList{}, &corev1.ServiceList{}, &networkingv1.NetworkPolicyList{}, &v1alpha1.PiTurnList{},
	} {
		Expect(kube.List(ctx, list, client.InNamespace(namespace))).To(Succeed())
		Expect(meta.EachListItem(list, func(item runtime.Object) error {
			if owner := metav1.GetControllerOf(item.(client.Object)); owner != nil && owner.Name == session {
				found = append(found, item.(client.Object))
			}
			return nil
		})).To(Succeed())
	}
	return found
}

var _ = Describe("A session's children", func() {
	It("are a restricted pod, a volume, a Service, a policy and three Secrets, even for the longest names", func() {
		prefix := strings.Repeat("a", v1alpha1.MaxSessionNameLength-1)
		for _, name := range []string{prefix + "1", prefix + "2"} {
			session := startSession(name, "")
			Expect(session.Status.Phase).To(Equal(v1alpha1.PhaseIdle))
			Expect(owned(name)).To(HaveLen(6))
			Expect(await[corev1.PersistentVolumeClaim](name).Spec.Resources.Requests.Storage().String()).To(Equal("10Gi"))
			Expect(await[corev1.Service](name).Spec.PublishNotReadyAddresses).To(BeTrue())

			observer := secretOf(v1alpha1.ObserverSecretName(name))
			Expect(string(observer["url"])).To(Equal(session.Status.Endpoint))
			Expect(connect(name, observer).State(ctx)).To(HaveField("Bridge.ID", session.Status.Bridge.ID))
			_, err := connect(name, observer).CloseSession(ctx)
			Expect(protocol.CodeOf(err)).To(Equal(protocol.CodeForbidden))
		}
	})

	It("keep the volume, and a new session of the name adopts it", func() {
		first := startSession("s", "")
		createTurn("t", "s", "hang", "")
		awaitTurn("t", isRunning)

		By("deleting it mid-turn, which does not wait out the grace period")
		deleteSession("s")
		awaitNoPod("s")
		awaitTurn("t", Or(hasEnded(v1alpha1.TurnAborted, protocol.ReasonClosed), hasEnded(v1alpha1.TurnFailed, v1alpha1.ReasonSessionDeleted)))

		second := startSession("s", "")
		awaitEvent("VolumeAdopted")
		Expect(second.Status.Bridge.ID).To(Equal(first.Status.Bridge.ID))
		Expect(ask("s", "again").Status.Number).To(BeEquivalentTo(2))
	})

	DescribeTable("do not wait out the grace period when their session is deleted in the manager's absence", func(meanwhile func()) {
		createSession("s", "")
		createTurn("t", "s", "hang", "")
		awaitTurn("t", isRunning)
		awaitSession("s", HaveField("Status.Phase", v1alpha1.PhaseRunning))
		old := awaitPod("s").UID
		operator.stop()
		deleteSession("s")
		meanwhile()
		restartManager()
		Eventually(func() ([]corev1.Pod, error) {
			pods := &corev1.PodList{}
			err := kube.List(ctx, pods, client.InNamespace(namespace))
			return pods.Items, err
		}).ShouldNot(ContainElement(HaveField("UID", old)))
	},
		Entry("for good", func() {}),
		Entry("and created again", func() { createSession("s", "") }),
	)

	It("are not made again while their session is being deleted in the foreground", func() {
		startSession("s", "")
		remove[v1alpha1.PiSession]("s", client.PropagationPolicy(metav1.DeletePropagationForeground))
		kubelet.partition(true)
		remove[corev1.Pod]("s")
		awaitNoPod("s")
		createTurn("t", "s", "hello", "")
		awaitTurn("t", waits(v1alpha1.ReasonSessionNotFound))
		Expect(kubelet.starts("s")).To(Equal(1))
		Expect(awaitSession("s").Finalizers).To(Equal([]string{metav1.FinalizerDeleteDependents}))
	})

	It("are made once, with one set of tokens, though the cache lags and the manager dies", func() {
		startSession("warm-up", "")
		operator.lag.Lock()
		unlock := sync.OnceFunc(operator.lag.Unlock)
		DeferCleanup(unlock)
		createSession("s", "")
		awaitSession("s", isNotReady(v1alpha1.ReasonPodStarting))
		pod, token := awaitPod("s"), secretOf("s-writer")["token"]
		changeSession("s", "turnHistoryLimit: 5")
		awaitSession("s", isNotReady(v1alpha1.ReasonPodStarting))

		operator.fatal.Store(new(func(write string) bool { return strings.HasSuffix(write, "/other/status") }))
		unlock()
		createSession("other", "")
		Eventually(operator.dead.Load).Should(BeTrue())
		restartManager()

		awaitSession("s", isReady)
		awaitSession("other", isReady)
		Expect(awaitPod("s").UID).To(Equal(pod.UID))
		Expect(secretOf("s-writer")["token"]).To(Equal(token))
		Expect(kubelet.starts("other")).To(Equal(1))
	})

	DescribeTable("never include a foreign object of the same name", func(createForeign func() client.Object) {
		foreign := createForeign()
		createSession("s", "")
		awaitSession("s", isNotReady(v1alpha1.ReasonNameConflict, foreign.GetName()))
		version := foreign.GetResourceVersion()
		Expect(kube.Get(ctx, client.ObjectKeyFromObject(foreign), foreign)).To(Succeed())
		Expect(foreign.GetResourceVersion()).To(Equal(version))
		Expect(kubelet.starts("s")).To(BeZero())
	},
		Entry("a Secret", func() client.Object { return create[corev1.Secret]("s-writer", "stringData: {token: theirs}") }),
		Entry("a volume", func() client.Object {
			return create[corev1.PersistentVolumeClaim]("s", "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}")
		}),
		Entry("a pod", func() client.Object {
			patch[corev1.Namespace](namespace, "metadata: {labels: {pod-security.kubernetes.io/enforce: null}}")
			pod := named[corev1.Pod]("s")
			pod.Spec.Containers = []corev1.Container{{Name: "theirs", Image: "theirs"}}
			Eventually(func() error { return kube.Create(ctx, pod) }).Should(Succeed())
			return pod
		}),
	)

	It("include a pod that a webhook has changed, whose containers are found by name", func() {
		kubelet.idle.Store(true)
		createSession("s", "")
		pod := awaitPod("s")
		operator.stop()
		remove[corev1.Pod]("s")
		kubelet.idle.Store(false)

		injected := corev1.Container{Name: "proxy", Image: "absent", SecurityContext: pod.Spec.Containers[0].SecurityContext}
		pod.Spec.Containers = slices.Insert(pod.Spec.Containers, 0, injected)
		injected.Name = "proxy-init"
		pod.Spec.InitContainers = slices.Insert(pod.Spec.InitContainers, 0, injected)
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: "proxy"})
		pod.UID, pod.ResourceVersion = "", ""
		Expect(kube.Create(ctx, pod)).To(Succeed())
		restartManager()

		ask("s", "hello")
		awaitSession("s", isReady, isUpToDate)
		Expect(awaitPod("s").UID).To(Equal(pod.UID))
	})

	It("are mended, and follow spec.access, with no new pod", func() {
		startSession("s", "")
		remove[corev1.Service]("s")
		await[corev1.Service]("s")
		changeSession("s", "access: {from: [{ipBlock: {cidr: 192.0.2.0/24}}]}")
		await[networkingv1.NetworkPolicy]("s", HaveField("Spec.Ingress", ContainElement(HaveField("From", ContainElement(HaveField("IPBlock", Not(BeNil())))))))
		restartManager(func(_ *manager, c *config.Config) { c.NetworkPolicy.Enabled = false })
		awaitGone[networkingv1.NetworkPolicy]("s")
		Expect(kubelet.starts("s")).To(Equal(1))
	})

	It("lose and regain the Service in mid-turn, and leave one of another's alone", func() {
		hasNoEndpoint := HaveField("Status.Endpoint", BeEmpty())
		startSession("s", "")
		createTurn("t", "s", "hang", "")
		awaitTurn("t", isRunning)
		changeSession("s", "access: {service: false}")
		awaitGone[corev1.Service]("s")
		awaitSession("s", isReady, isUpToDate, hasNoEndpoint)
		for _, name := range []string{"s-writer", "s-observer"} {
			Expect(slices.Collect(maps.Keys(secretOf(name)))).To(ConsistOf("token", "ca.crt"))
		}

		changeSession("s", "access: {service: null}")
		await[corev1.Service]("s")
		session := awaitSession("s", isReady, isUpToDate, Not(hasNoEndpoint))
		Expect(string(secretOf("s-writer")["url"])).To(Equal(session.Status.Endpoint))
		Expect(asWriter("s").State(ctx)).To(HaveField("ActiveTurn", Not(BeNil())))

		By("following the chart's default, unless a template or the session says otherwise")
		theirs := create[corev1.Service]("taken", "spec: {ports: [{port: 80}]}")
		restartManager(func(_ *manager, c *config.Config) { c.Session.Access.Service = false })
		awaitGone[corev1.Service]("s")
		create[v1alpha1.PiTemplate]("served", "spec: {access: {service: true}}")
		createSession("kept", "state: Closed, templateRef: {name: served}")
		createSession("taken", "state: Closed, templateRef: {name: served}, access: {service: false}")
		await[corev1.Service]("kept")
		awaitSession("taken", rests(v1alpha1.PhaseClosed), hasNoEndpoint)
		Expect(await[corev1.Service]("taken").ResourceVersion).To(Equal(theirs.ResourceVersion))
		awaitTurn("t", isRunning)
		Expect(kubelet.starts("s")).To(Equal(1))
	})

	It("take a new token that the user gives, or make one when a Secret is deleted", func() {
		startSession("s", "")
		rotate := func(change func()) {
			GinkgoHelper()
			old := secretOf("s-writer")
			change()
			await[corev1.Secret]("s-writer", HaveField("Data", HaveKeyWithValue("token", Not(Equal(old["token"])))))
			Eventually(asWriter("s").State).WithArguments(ctx).ShouldNot(BeNil())
			_, err := connect("s", old).State(ctx)
			Expect(protocol.CodeOf(err)).To(Equal(protocol.CodeUnauthorized))
		}
		rotate(func() {
			patch[corev1.Secret]("s-writer", `stringData: {token: "typed-by-hand-0123456789abcdef0123456789\n"}`)
		})
		rotate(func() { remove[corev1.Secret]("s-writer") })

		By("losing the CA and the manager's own token too")
		old := secretOf("s-writer")
		remove[corev1.Secret]("s-bridge")
		await[corev1.Secret]("s-writer", HaveField("Data", HaveKeyWithValue("ca.crt", Not(Equal(old["ca.crt"])))))
		ask("s", "hello")
		Expect(kubelet.starts("s")).To(Equal(1))
	})

	It("serve the user's own certificate", func() {
		createSession("s", "access: {tlsSecretName: mine}")
		awaitSession("s", isNotReady(v1alpha1.ReasonReferenceNotFound, "mine"))
		secret := create[corev1.Secret]("mine", "stringData: {tls.crt: nonsense}")
		awaitSession("s", isNotReady(v1alpha1.ReasonReferenceInvalid, "tls.key"))

		secret.Data = credentials.Data{}
		Expect(credentials.FillBridgeSecret(secret.Data, nil, []string{"pi.example.com"}, metav1.Now().Time)).Error().NotTo(HaveOccurred())
		Expect(kube.Update(ctx, secret)).To(Succeed())
		host := "s." + namespace + ".svc"
		awaitSession("s", isNotReady(v1alpha1.ReasonReferenceInvalid, "lacks the name "+host))

		secret.Data = credentials.Data{}
		Expect(credentials.FillBridgeSecret(secret.Data, nil, []string{host}, metav1.Now().Time)).Error().NotTo(HaveOccurred())
		Expect(kube.Update(ctx, secret)).To(Succeed())
		awaitSession("s", isReady)
		Expect(secretOf("s-bridge")["tls.crt"]).To(Equal(secret.Data["tls.crt"]))
		Expect(secretOf("s-writer")["ca.crt"]).To(Equal(secret.Data["ca.crt"]))

		By("refusing a call for an earlier pod at its address, whose session may share that certificate")
		pod, node := awaitPod("s"), kubelet
		route := func(ctx context.Context, _ types.NamespacedName, _ string) (net.Conn, error) {
			return node.dial(ctx, "s")
		}
		callPod := func(uid types.UID) error {
			bridge, err := reach.AsManager(route, client.ObjectKeyFromObject(pod), reach.Target{
				PodUID: uid, Address: "127.0.0.1:7420", ServerName: host, CA: string(secret.Data["ca.crt"]), Token: string(secretOf("s-writer")["token"]),
			})
			Expect(err).NotTo(HaveOccurred())
			defer bridge.CloseIdleConnections()
			_, err = bridge.State(ctx)
			return err
		}
		Expect(callPod(pod.UID)).To(Succeed())
		Expect(callPod("earlier")).To(MatchError(ContainSubstring("tls: unrecognized name")))
	})

	It("include a volume that grows once its class allows it", func() {
		class := &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: namespace}, Provisioner: "none"}
		Expect(kube.Create(ctx, class)).To(Succeed())
		startSession("s", "storage: {size: 1Gi, storageClassName: "+class.Name+"}")
		patchStatus[corev1.PersistentVolumeClaim]("s", "phase: Bound, capacity: {storage: 1Gi}")
		changeSession("s", "storage: {size: 2Gi}")
		awaitSession("s", isReady, hasCondition(v1alpha1.ConditionUpToDate, metav1.ConditionFalse, v1alpha1.ReasonResizeRefused, "2Gi"))

		class.AllowVolumeExpansion = new(true)
		Expect(kube.Update(ctx, class)).To(Succeed())
		changeSession("s", "storage: {size: 3Gi}")
		awaitSession("s", hasCondition(v1alpha1.ConditionUpToDate, metav1.ConditionFalse, v1alpha1.ReasonResizing, "3Gi"))
		Expect(await[corev1.PersistentVolumeClaim]("s").Spec.Resources.Requests.Storage().String()).To(Equal("3Gi"))
		patchStatus[corev1.PersistentVolumeClaim]("s", "capacity: {storage: 3Gi}")
		awaitSession("s", isUpToDate)
		Expect(asWriter("s").State(ctx)).To(HaveField("Settings.JournalMaxBytes", BeEquivalentTo(1<<30)))
		Expect(kubelet.starts("s")).To(Equal(1))
	})
})
