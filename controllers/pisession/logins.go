package pisession

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/controllers/internal/references"
)

// annotationLogins lists the sums of the OAuth logins that a volume has been given. It is on the claim because
// that is where Pi's refreshed copy lives, also while the session is closed or deleted.
const annotationLogins = "pi-operator.dev/logins"

func loginsOf(claim *corev1.PersistentVolumeClaim) sets.Set[string] {
	return sets.New(strings.Fields(claim.Annotations[annotationLogins])...)
}

// claimLogins fails until the volume is the only one with its logins.
func (r *reconciler) claimLogins(ctx context.Context, f *facts) error {
	held := loginsOf(f.claim)
	next := sets.New[string]()
	// An outdated pod still uses its own, and an archive's Pi may have refreshed them.
	if f.outdated() || f.state() == v1alpha1.SessionArchived {
		next = held.Clone()
	}
	var fresh []references.Login
	for _, login := range f.references.Logins {
		next.Insert(login.Sum)
		if !held.Has(login.Sum) {
			fresh = append(fresh, login)
		}
	}
	_, recorded := f.claim.Annotations[annotationLogins]
	if recorded && next.Equal(held) {
		return nil
	}
	// A volume that Pi has run on and that has no record, as after a restore, has its copies already.
	if len(fresh) > 0 && (recorded || f.session.Status.Pi.Version == "") {
		if err := r.checkLoginsFree(ctx, r.kube, f.claim, fresh); err != nil {
			return err
		}
		// The cache may lack what another worker has just recorded.
		r.loginMu.Lock()
		defer r.loginMu.Unlock()
		if err := r.checkLoginsFree(ctx, r.live, f.claim, fresh); err != nil {
			return err
		}
	}
	before := f.claim.DeepCopy()
	metav1.SetMetaDataAnnotation(&f.claim.ObjectMeta, annotationLogins, strings.Join(sets.List(next), " "))
	return failedTo("update", f.claim, r.kube.Patch(ctx, f.claim, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})))
}

func (r *reconciler) checkLoginsFree(ctx context.Context, reader client.Reader, own *corev1.PersistentVolumeClaim, logins []references.Login) error {
	namespaces := r.Namespaces
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	for _, namespace := range namespaces {
		var claims corev1.PersistentVolumeClaimList
		err := reader.List(ctx, &claims, client.InNamespace(namespace), client.MatchingLabels{v1alpha1.LabelManagedBy: v1alpha1.ManagedBy}, client.UnsafeDisableDeepCopy)
		if err != nil {
			return fmt.Errorf("look for other copies of an OAuth login: %w", err)
		}
		for _, claim := range claims.Items {
			held := loginsOf(&claim)
			i := slices.IndexFunc(logins, func(login references.Login) bool { return held.Has(login.Sum) })
			if i >= 0 && claim.UID != own.UID {
				return loginInUse(logins[i], &claim, own.Namespace)
			}
		}
	}
	return nil
}

func loginInUse(login references.Login, holder *corev1.PersistentVolumeClaim, namespace string) error {
	name := holder.Name
	if holder.Namespace != namespace {
		name = holder.Namespace + "/" + name
	}
	return problemf(v1alpha1.ReasonLoginInUse,
		"The volume of session %q has the OAuth login for %q that spec.pi.config names, and a refresh by either session would lock the other out. "+
			"Log in once more and give this session that auth.json, or use an API key", name, login.Provider)
}
