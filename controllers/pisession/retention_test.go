package pisession

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
)

func TestADeletionIsRememberedUnlessTheFinalizerHeldIt(t *testing.T) {
	finalizers := []string{finalizerDeleteVolume}
	for name, test := range map[string]struct {
		meta metav1.ObjectMeta
		want bool
	}{
		"no finalizer yet":           {metav1.ObjectMeta{}, true},
		"a finalizer that came late": {metav1.ObjectMeta{Finalizers: finalizers}, true},
		"a finalizer that held it":   {metav1.ObjectMeta{Finalizers: finalizers, DeletionTimestamp: new(metav1.NewTime(noon))}, false},
	} {
		session := &v1alpha1.PiSession{ObjectMeta: test.meta}
		session.Spec.Storage.Retention = v1alpha1.RetentionDelete
		r := &reconciler{}
		r.rememberDeletion(event.DeleteEvent{Object: session})
		if _, got := r.deletions.Load(client.ObjectKeyFromObject(session)); got != test.want {
			t.Errorf("with %s, remembered = %t", name, got)
		}
	}
}
