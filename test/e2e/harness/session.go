//go:build e2e

package harness

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/test/mockmodel"
)

// Session names a PiSession.
type Session struct {
	Namespace *Namespace
	Name      string
}

// CreateSession creates a PiSession that uses the mock model, with any edits to its spec. It does not wait.
func (n *Namespace) CreateSession(ctx context.Context, name string, edits ...func(*v1alpha1.PiSessionSpec)) *Session {
	GinkgoHelper()
	session := &v1alpha1.PiSession{ObjectMeta: metav1.ObjectMeta{Name: name}}
	session.Spec.Pi.Model = mockmodel.Name
	session.Spec.Pi.Env = []corev1.EnvVar{{Name: "PI_OFFLINE", Value: "1"}}
	session.Spec.Pi.Config = []v1alpha1.ConfigSource{{ConfigMapName: ModelConfigMap}}
	session.Spec.Storage.Size = new(resource.MustParse("512Mi"))
	for _, edit := range edits {
		edit(&session.Spec)
	}
	n.Create(ctx, session)
	return &Session{Namespace: n, Name: name}
}

// StartSession is CreateSession and WaitReady.
func (n *Namespace) StartSession(ctx context.Context, name string, edits ...func(*v1alpha1.PiSessionSpec)) *Session {
	GinkgoHelper()
	session := n.CreateSession(ctx, name, edits...)
	session.WaitReady(ctx)
	return session
}

// Get reads the PiSession.
func (s *Session) Get(ctx context.Context) (*v1alpha1.PiSession, error) {
	session := new(v1alpha1.PiSession)
	return session, s.Namespace.Get(ctx, s.Name, session)
}

// Status suits Eventually(ctx, session.Status). It is an error while the status is older than the spec.
func (s *Session) Status(ctx context.Context) (v1alpha1.PiSessionStatus, error) {
	session, err := s.Get(ctx)
	if err == nil && session.Status.ObservedGeneration != session.Generation {
		err = fmt.Errorf("the status is for generation %d of %d", session.Status.ObservedGeneration, session.Generation)
	}
	return session.Status, err
}

// Edit changes the spec.
func (s *Session) Edit(ctx context.Context, edit func(*v1alpha1.PiSessionSpec)) {
	GinkgoHelper()
	session := Must(s.Get(ctx))
	patch := client.MergeFrom(session.DeepCopy())
	edit(&session.Spec)
	Expect(Client.Patch(ctx, session, patch)).To(Succeed())
}

// WaitReady waits for the Ready condition.
func (s *Session) WaitReady(ctx context.Context) {
	GinkgoHelper()
	Eventually(ctx, s.Status).Should(Satisfy(func(status v1alpha1.PiSessionStatus) bool {
		return meta.IsStatusConditionTrue(status.Conditions, "Ready")
	}), "session %s must become Ready", s.Name)
}

// Pod reads the session's pod.
func (s *Session) Pod(ctx context.Context) (*corev1.Pod, error) {
	var pods corev1.PodList
	err := Client.List(ctx, &pods, client.InNamespace(s.Namespace.Name), client.MatchingLabels{v1alpha1.LabelSession: s.Name})
	if err != nil {
		return nil, err
	}
	if len(pods.Items) != 1 {
		return nil, fmt.Errorf("session %s has %d pods", s.Name, len(pods.Items))
	}
	return &pods.Items[0], nil
}

// Exec runs a command in Pi's container.
func (s *Session) Exec(ctx context.Context, command ...string) (string, error) {
	pod, err := s.Pod(ctx)
	if err != nil {
		return "", err
	}
	return s.Namespace.Exec(ctx, pod.Name, v1alpha1.ContainerPi, command...)
}

// CreateTurn creates a PiTurn, with any edits to its spec. It does not wait.
func (s *Session) CreateTurn(ctx context.Context, name, prompt string, edits ...func(*v1alpha1.PiTurnSpec)) {
	GinkgoHelper()
	turn := &v1alpha1.PiTurn{ObjectMeta: metav1.ObjectMeta{Name: name}}
	turn.Spec.SessionRef.Name, turn.Spec.Prompt = s.Name, prompt
	for _, edit := range edits {
		edit(&turn.Spec)
	}
	s.Namespace.Create(ctx, turn)
}

// TurnStatus suits Eventually(ctx, ns.TurnStatus).WithArguments(name).
func (n *Namespace) TurnStatus(ctx context.Context, name string) (v1alpha1.PiTurnStatus, error) {
	var turn v1alpha1.PiTurn
	err := n.Get(ctx, name, &turn)
	return turn.Status, err
}

// WaitForTurn waits until the PiTurn has an outcome, whichever it is.
func (n *Namespace) WaitForTurn(ctx context.Context, name string) v1alpha1.PiTurnStatus {
	GinkgoHelper()
	Eventually(ctx, n.TurnStatus).WithArguments(name).Should(Satisfy(func(status v1alpha1.PiTurnStatus) bool {
		return status.Phase.Finished()
	}), "turn %s must end", name)
	return Must(n.TurnStatus(ctx, name))
}

// Ask runs a prompt as a PiTurn that must succeed, and returns the reply.
func (s *Session) Ask(ctx context.Context, prompt string) string {
	GinkgoHelper()
	name := Tag()
	s.CreateTurn(ctx, name, prompt)
	status := s.Namespace.WaitForTurn(ctx, name)
	Expect(status).To(HaveField("Phase", v1alpha1.TurnSucceeded))
	return status.Reply
}
