// Package admission tells apart the ways in which the API server says no to a write.
package admission

import (
	"errors"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Refused reports whether the API server said no, as opposed to failing. By default a quota answers
// Forbidden, a ValidatingAdmissionPolicy Invalid, and a webhook BadRequest.
func Refused(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
}

// Malformed reports whether the refusal names an invalid field, which that of a policy does not.
func Malformed(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && apierrors.IsInvalid(err) && status.ErrStatus.Details != nil &&
		slices.ContainsFunc(status.ErrStatus.Details.Causes, func(cause metav1.StatusCause) bool { return cause.Field != "" })
}

// TooLarge reports whether the object could not be stored for its size. The API server passes on the
// words of etcd or of its client, as an internal error.
func TooLarge(err error) bool {
	if err == nil || Refused(err) {
		return false
	}
	return apierrors.IsRequestEntityTooLargeError(err) ||
		strings.Contains(err.Error(), "request is too large") || strings.Contains(err.Error(), "message larger than max")
}
