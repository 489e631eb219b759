package pisession

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/controllers/fork"
	"github.com/pi-operator/pi-operator/controllers/internal/admission"
	"github.com/pi-operator/pi-operator/controllers/internal/children"
	"github.com/pi-operator/pi-operator/controllers/internal/credentials"
	"github.com/pi-operator/pi-operator/controllers/internal/egress"
	"github.com/pi-operator/pi-operator/controllers/internal/index"
	"github.com/pi-operator/pi-operator/internal/reach"
)

// observe gathers the facts. On the way it keeps up the children that need no decision: all but the
// pod. Trouble with those is a fact too, since a running bridge must be followed in spite of it.
func (r *reconciler) observe(ctx context.Context, stored *v1alpha1.PiSession, now time.Time) (*facts, error) {
	f := &facts{now: now, session: r.builder.Effective(stored), asksForClone: stored.Spec.Workspace.Git != nil}
	resolved, err := r.references.Resolve(ctx, f.session)
	if err != nil {
		return nil, err
	}
	if resolved.Missing != "" {
		f.noteReference(problemf(v1alpha1.ReasonReferenceNotFound, "%s", resolved.Missing))
	}
	f.note(f.splitKeys(resolved.Objects))
	f.note(r.ensureClaim(ctx, f))
	secrets, err := r.ensureSecrets(ctx, f, resolved.TLS)
	f.note(err)
	f.note(r.ensureService(ctx, f.session))
	f.note(r.findPod(ctx, f, secrets.digest))
	addresses := egress.Addresses(&f.session.Spec, f.keys.URLs)
	f.note(r.ensureNetworkPolicy(ctx, f, addresses))
	if f.stale != nil {
		return nil, f.stale
	}
	f.note(r.follow(f, secrets.manager))
	if err := r.observeFork(ctx, f); err != nil {
		return nil, err
	}

	f.absorb(r.builder.Config.WakeWindow.Duration)
	if f.needed, err = r.needed(ctx, f); err != nil {
		return nil, err
	}

	if f.blocked == nil && secrets.digest != "" {
		inputs := children.PodInputs{Keys: f.keys, Credentials: secrets.digest, Settings: f.settings(), AwaitSeed: f.awaitsSeed(), Claim: f.claim}
		f.wanted, err = r.builder.Pod(f.session, inputs)
		if err == nil && stored.Spec.State == v1alpha1.SessionArchived {
			f.plain, err = r.builder.PlainPod(stored, inputs, f.wanted)
		}
		if err != nil {
			f.blocked = problemf(v1alpha1.ReasonInvalidSpec, "%v", err)
		} else {
			egress.Annotate(f.wanted, addresses)
		}
	}
	f.note(r.takeLogins(ctx, f, resolved.Logins))
	f.note(r.vetNextPod(ctx, f))
	return f, f.stale
}

// vetNextPod keeps a working pod from being given up for one that the API server would refuse.
func (r *reconciler) vetNextPod(ctx context.Context, f *facts) error {
	bridge := f.bridge.State
	if !f.outdated() || f.terminating() || bridge == nil || bridge.Pi.Phase != protocol.PiRunning || !bridge.SafeToStop() {
		return nil
	}
	// Validation and admission come before the check of the name, so AlreadyExists is a yes. A quota
	// counts the old pod too, and only its message tells it from other refusals.
	err := admission.CreatePod(ctx, r.kube, f.wanted.DeepCopy(), client.DryRunAll)
	if !admission.Refused(err) || strings.Contains(err.Error(), "exceeded quota") {
		return nil
	}
	f.wanted = nil
	return failedTo("replace", f.pod, err)
}

// note records what keeps a child from being as it should.
func (f *facts) note(err error) {
	if err == nil {
		return
	}
	cause, expected := explain(err)
	if cause == nil {
		f.stale = err
	} else if f.blocked == nil {
		f.blocked = cause
	}
	if !expected {
		f.retry = errors.Join(f.retry, err)
	} else if slices.Contains([]string{v1alpha1.ReasonNameConflict, v1alpha1.ReasonInvalidSpec, v1alpha1.ReasonLoginInUse}, cause.reason) {
		f.recheckAt(f.now.Add(blockRecheck))
	}
}

// noteReference lets an archive be sealed without what its spec names. That can only be a certificate.
func (f *facts) noteReference(cause *problem) {
	if f.session.Spec.State != v1alpha1.SessionArchived {
		f.note(cause)
	}
}

func (r *reconciler) findPod(ctx context.Context, f *facts, credentials string) error {
	pod := &corev1.Pod{}
	if err := r.kube.Get(ctx, client.ObjectKeyFromObject(f.session), pod); err != nil {
		return client.IgnoreNotFound(err)
	}
	return r.takePod(ctx, f, pod, credentials)
}

func (r *reconciler) takePod(ctx context.Context, f *facts, pod *corev1.Pod, credentials string) error {
	if err := checkOurs(f.session, pod); err != nil {
		f.earlierPod = pod.DeletionTimestamp != nil
		return errors.Join(err, r.endTurn(ctx, pod))
	}
	f.pod = pod
	return r.update(ctx, f.session, pod, func() error {
		if credentials != "" {
			annotate(pod, children.AnnotationCredentials, credentials)
		}
		return nil
	})
}

func (r *reconciler) follow(f *facts, access credentials.Access) error {
	key := client.ObjectKeyFromObject(f.session)
	if f.earlierPod {
		return nil
	}
	if f.pod == nil || !canServe(f.pod) {
		r.bridges.Drop(key)
		return nil
	}
	var err error
	if access.Token != "" {
		err = r.bridges.Follow(key, target(f.session.UID, f.pod, access))
	}
	f.bridge = r.bridges.View(key)
	f.connecting = f.bridge.Client != nil && f.bridge.State == nil && f.bridge.Failure == ""
	return err
}

func canServe(pod *corev1.Pod) bool {
	return pod.Status.PodIP != "" && pod.Status.Phase != corev1.PodFailed && pod.Status.Phase != corev1.PodSucceeded
}

func target(session types.UID, pod *corev1.Pod, access credentials.Access) reach.Target {
	return reach.Target{
		SessionUID: session, PodUID: pod.UID,
		Address:    net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(v1alpha1.BridgePort)),
		ServerName: access.ServerName, CA: string(access.CA), Token: access.Token,
	}
}

// needed reports whether anything waits for the session's bridge.
func (r *reconciler) needed(ctx context.Context, f *facts) (bool, error) {
	session := f.session
	mirrorsDue := f.bridge.State != nil && !f.awaitsSeed() && session.Status.MirroredTurnNumber != session.Status.LastTurnNumber
	if mirrorsDue || session.WakeRequested() || session.OpenRequested() {
		return true, nil
	}
	key := client.ObjectKeyFromObject(session)
	turns, turnsErr := index.Unsettled.Turns(ctx, r.kube, key)
	for i := range turns {
		if index.NeedsBridge(&turns[i]) {
			return true, nil
		}
	}
	forks, forksErr := index.Forks(ctx, r.kube, key)
	return slices.ContainsFunc(forks, fork.NeedsSource), errors.Join(turnsErr, forksErr)
}

// release lets go of a deleted session. The garbage collector removes the children, so that works
// while the bridge is away.
func (r *reconciler) release(ctx context.Context, key types.NamespacedName) error {
	r.references.Forget(key)
	r.census.forget(key)
	pod := &corev1.Pod{}
	if err := r.kube.Get(ctx, key, pod); err != nil {
		r.bridges.Drop(key)
		return client.IgnoreNotFound(err)
	}
	return r.endTurn(ctx, pod)
}

// endTurn aborts the turn in the terminating pod of a deleted session. It would otherwise have the
// whole grace period, which is meant for drains.
func (r *reconciler) endTurn(ctx context.Context, pod *corev1.Pod) error {
	bridge := r.bridges.View(client.ObjectKeyFromObject(pod))
	if pod.DeletionTimestamp != nil && bridge.Client == nil {
		return r.followDeleted(ctx, pod)
	}
	if pod.DeletionTimestamp == nil || bridge.State == nil || bridge.State.Lifecycle != protocol.LifecycleOpen || bridge.State.SafeToStop() {
		return nil
	}
	settings := bridge.State.Settings
	settings.State = protocol.LifecycleClosed
	return bridge.Change(ctx, func(ctx context.Context) (*protocol.State, error) { return bridge.Client.SetSettings(ctx, settings) })
}

// followDeleted links to the bridge of a session that was deleted before this manager saw it. The link will call back.
func (r *reconciler) followDeleted(ctx context.Context, pod *corev1.Pod) error {
	owner, secret := metav1.GetControllerOfNoCopy(pod), &corev1.Secret{}
	if owner == nil || owner.Kind != "PiSession" || pod.Labels[v1alpha1.LabelManagedBy] != v1alpha1.ManagedBy || !canServe(pod) {
		return nil
	}
	if err := r.kube.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: v1alpha1.BridgeSecretName(pod.Name)}, secret); err != nil {
		return client.IgnoreNotFound(err)
	}
	access, err := credentials.Stored(secret.Data, "localhost")
	if err != nil {
		return fmt.Errorf("read %s: %w", describe(secret), err)
	}
	return r.bridges.Follow(client.ObjectKeyFromObject(pod), target(owner.UID, pod, access))
}
