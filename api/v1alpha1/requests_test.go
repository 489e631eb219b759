package v1alpha1_test

import (
	"strings"
	"testing"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
)

func TestAWakeIsRequestedOnceForEachValueOfAnyLength(t *testing.T) {
	session := &v1alpha1.PiSession{}
	for _, value := range []string{"now", strings.Repeat("é", 200)} {
		session.Annotations = map[string]string{v1alpha1.AnnotationWakeAt: value}
		if !session.WakeRequested() {
			t.Errorf("%q asks for no wake", value)
		}
		session.Status.LastHandledWakeAt = session.Request(v1alpha1.AnnotationWakeAt)
		if session.WakeRequested() || len(session.Status.LastHandledWakeAt) > 128 {
			t.Errorf("%q is not handled by %q", value, session.Status.LastHandledWakeAt)
		}
	}
	session.Annotations = nil
	if session.WakeRequested() {
		t.Error("removing the annotation asks for a wake")
	}
}
