package controllers_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	bridge "github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/test/bridgetest"
	"github.com/pi-operator/pi-operator/test/mockmodel"
)

// Specs are written in YAML's flow style, as a user would patch them. Sessions run the stand-in
// unless they need a model, an extension or Pi's own handling of a conversation.
const realPi = "pi: {image: " + realImage + ", model: " + mockmodel.Name + "}"

type pointer[T any] interface {
	*T
	client.Object
}

func named[T any, P pointer[T]](name string) P {
	obj := P(new(T))
	obj.SetNamespace(namespace)
	obj.SetName(name)
	return obj
}

func create[T any, P pointer[T]](name, fields string) P {
	GinkgoHelper()
	obj := named[T, P](name)
	Expect(yaml.UnmarshalStrict([]byte("{"+fields+"}"), obj)).To(Succeed())
	Expect(kube.Create(ctx, obj)).To(Succeed())
	return obj
}

func patch[T any, P pointer[T]](name, fields string) {
	GinkgoHelper()
	Expect(kube.Patch(ctx, named[T, P](name), mergePatch(fields))).To(Succeed())
}

func mergePatch(fields string) client.Patch {
	GinkgoHelper()
	body, err := yaml.YAMLToJSON([]byte("{" + fields + "}"))
	Expect(err).NotTo(HaveOccurred())
	return client.RawPatch(types.MergePatchType, body)
}

// update writes a whole object, as a Go client does. If the manager wrote first, it reads and changes it again.
func update[T any, P pointer[T]](name string, change func(P)) {
	GinkgoHelper()
	Eventually(func() error {
		obj := await[T, P](name)
		change(obj)
		return kube.Update(ctx, obj)
	}).Should(Succeed())
}

// patchStatus sets the given fields alone, so it can't conflict with the manager's writes.
func patchStatus[T any, P pointer[T]](name, fields string) {
	GinkgoHelper()
	await[T, P](name)
	Expect(kube.Status().Patch(ctx, named[T, P](name), mergePatch("status: {"+fields+"}"))).To(Succeed())
}

func remove[T any, P pointer[T]](name string, options ...client.DeleteOption) {
	GinkgoHelper()
	Expect(kube.Delete(ctx, named[T, P](name), options...)).To(Succeed())
}

// await returns the object once it exists and is as the matchers want.
func await[T any, P pointer[T]](name string, matchers ...OmegaMatcher) P {
	GinkgoHelper()
	var obj P
	Eventually(func() (P, error) {
		obj = named[T, P](name)
		err := kube.Get(ctx, client.ObjectKeyFromObject(obj), obj)
		obj.SetManagedFields(nil)
		return obj, err
	}).Should(SatisfyAll(matchers...))
	return obj
}

func exists[T any, P pointer[T]](name string) bool {
	GinkgoHelper()
	obj := named[T, P](name)
	err := kube.Get(ctx, client.ObjectKeyFromObject(obj), obj)
	Expect(client.IgnoreNotFound(err)).To(Succeed())
	return !apierrors.IsNotFound(err)
}

func awaitGone[T any, P pointer[T]](name string) {
	GinkgoHelper()
	Eventually(exists[T, P]).WithArguments(name).Should(BeFalse(), "%s is still there", name)
}

var (
	awaitSession = await[v1alpha1.PiSession]
	awaitTurn    = await[v1alpha1.PiTurn]
	awaitPod     = await[corev1.Pod]
	awaitNoPod   = awaitGone[corev1.Pod]
)

func createSession(name, spec string) *v1alpha1.PiSession {
	GinkgoHelper()
	return create[v1alpha1.PiSession](name, "spec: {"+spec+"}")
}

func startSession(name, spec string) *v1alpha1.PiSession {
	GinkgoHelper()
	createSession(name, spec)
	return awaitSession(name, isReady)
}

func changeSession(name, spec string) {
	GinkgoHelper()
	patch[v1alpha1.PiSession](name, "spec: {"+spec+"}")
}

func request(session, annotation string) {
	GinkgoHelper()
	patch[v1alpha1.PiSession](session, fmt.Sprintf("metadata: {annotations: {%s: %q}}", annotation, time.Now().Format(time.RFC3339Nano)))
}

// deleteSession also does the garbage collector's work, since envtest has none.
func deleteSession(name string) {
	GinkgoHelper()
	remove[v1alpha1.PiSession](name)
	collect(name)
}

// collect removes a deleted session's children.
func collect(name string) {
	GinkgoHelper()
	awaitGone[v1alpha1.PiSession](name)
	for _, child := range owned(name) {
		// One that has another owner only loses this one.
		others := slices.DeleteFunc(child.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return owner.Kind == "PiSession" })
		if len(others) > 0 {
			owners, err := json.Marshal(others)
			Expect(err).NotTo(HaveOccurred())
			Expect(kube.Patch(ctx, child, mergePatch("metadata: {ownerReferences: "+string(owners)+"}"))).To(Succeed())
			continue
		}
		Expect(client.IgnoreNotFound(kube.Delete(ctx, child))).To(Succeed())
	}
}

func createTurn(name, session, prompt, more string) {
	GinkgoHelper()
	text, _ := json.Marshal(prompt)
	create[v1alpha1.PiTurn](name, fmt.Sprintf("spec: {sessionRef: {name: %s}, prompt: %s, %s}", session, text, more))
}

// ask runs a prompt that must succeed.
func ask(session, prompt string) *v1alpha1.PiTurn {
	GinkgoHelper()
	name := "ask-" + rand.String(6)
	createTurn(name, session, prompt, "")
	turn := awaitTurn(name, isFinished)
	Expect(turn).To(hasEnded(v1alpha1.TurnSucceeded, "Completed"))
	return turn
}

func secretOf(name string) map[string][]byte {
	GinkgoHelper()
	return await[corev1.Secret](name).Data
}

func connect(session string, secret map[string][]byte) *bridge.Client {
	GinkgoHelper()
	node := kubelet
	c, err := bridge.FromSecret(secret, bridge.WithDialer(func(ctx context.Context, _, _ string) (net.Conn, error) {
		return node.sandbox(session).dial(ctx)
	}))
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(c.CloseIdleConnections)
	return c
}

func asWriter(session string) *bridge.Client {
	GinkgoHelper()
	return connect(session, secretOf(v1alpha1.WriterSecretName(session)))
}

func attachDaemon(session string) *bridgetest.Peer {
	GinkgoHelper()
	return bridgetest.Attach(GinkgoT(), asWriter(session), bridge.AttachOptions{Role: protocol.RoleWriter, Client: "daemon", After: protocol.AfterLast})
}

// lastPrompts returns the user's messages in the model's latest request.
func lastPrompts() []string {
	GinkgoHelper()
	requests := model.Requests()
	Expect(requests).NotTo(BeEmpty())
	return requests[len(requests)-1].Texts("user")
}

func events() ([]eventsv1.Event, error) {
	list := &eventsv1.EventList{}
	err := kube.List(ctx, list, client.InNamespace(namespace))
	return list.Items, err
}

func awaitEvent(reason string) {
	GinkgoHelper()
	Eventually(events).Should(ContainElement(HaveField("Reason", reason)))
}

// hasCondition matches either kind, once its status reflects its spec.
func hasCondition(kind string, status metav1.ConditionStatus, reason string, message ...string) OmegaMatcher {
	matchers := []OmegaMatcher{HaveField("Status", status), HaveField("Reason", reason)}
	for _, part := range message {
		matchers = append(matchers, HaveField("Message", ContainSubstring(part)))
	}
	return WithTransform(func(obj client.Object) metav1.Condition {
		var conditions []metav1.Condition
		switch obj := obj.(type) {
		case *v1alpha1.PiSession:
			conditions = obj.Status.Conditions
		case *v1alpha1.PiTurn:
			conditions = obj.Status.Conditions
		}
		if condition := meta.FindStatusCondition(conditions, kind); condition != nil && condition.ObservedGeneration == obj.GetGeneration() {
			return *condition
		}
		return metav1.Condition{}
	}, SatisfyAll(matchers...))
}

var (
	isReady     = hasCondition(v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonPiRunning)
	isUpToDate  = hasCondition(v1alpha1.ConditionUpToDate, metav1.ConditionTrue, v1alpha1.ReasonUpToDate)
	isReachable = hasCondition(v1alpha1.ConditionReachable, metav1.ConditionTrue, v1alpha1.ReasonConnected)
	isRunning   = hasCondition(v1alpha1.ConditionFinished, metav1.ConditionFalse, v1alpha1.ReasonRunning)
	isFinished  = HaveField("Status.Phase", Satisfy(v1alpha1.TurnPhase.Finished))
)

func isNotReady(reason string, message ...string) OmegaMatcher {
	return hasCondition(v1alpha1.ConditionReady, metav1.ConditionFalse, reason, message...)
}

// rests matches a suspended, closed or archived session, which is Ready so that no GitOps wait hangs.
func rests(phase v1alpha1.SessionPhase) OmegaMatcher {
	return And(HaveField("Status.Phase", phase), hasCondition(v1alpha1.ConditionReady, metav1.ConditionTrue, string(phase)))
}

func waits(reason string, message ...string) OmegaMatcher {
	return And(HaveField("Status.Reason", reason), hasCondition(v1alpha1.ConditionFinished, metav1.ConditionFalse, reason, message...))
}

func hasEnded[R ~string](phase v1alpha1.TurnPhase, reason R) OmegaMatcher {
	return And(HaveField("Status.Phase", phase), HaveField("Status.Reason", string(reason)),
		hasCondition(v1alpha1.ConditionFinished, metav1.ConditionTrue, string(reason)), hasCondition(string(phase), metav1.ConditionTrue, string(reason)))
}
