package admission

import (
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A webhook's denial has a code and no reason.
func TestADenialIsARefusalAndAFailureIsNot(t *testing.T) {
	for code, want := range map[int32]bool{400: true, 403: true, 422: true, 409: false, 429: false, 500: false} {
		err := &apierrors.StatusError{ErrStatus: metav1.Status{Code: code}}
		if Refused(err) != want || Malformed(err) {
			t.Errorf("status %d: Refused is %t, and Malformed %t", code, Refused(err), Malformed(err))
		}
	}
}
