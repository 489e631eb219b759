package v1alpha1

import (
	"cmp"

	"k8s.io/apimachinery/pkg/util/resourceversion"
)

// CreationOrder returns what status.creationOrder holds or, until it is set, what it is going to hold.
func (t *PiTurn) CreationOrder() string {
	return cmp.Or(t.Status.CreationOrder, t.ResourceVersion)
}

// CompareCreation orders waiting PiTurns as they were created. A creation time counts whole seconds,
// but resourceVersions rise with each write to the API server.
func CompareCreation(a, b *PiTurn) int {
	// Versions that can't be compared are a tie.
	byVersion, _ := resourceversion.CompareResourceVersion(a.CreationOrder(), b.CreationOrder())
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), byVersion, cmp.Compare(a.Name, b.Name))
}

// Predates reports whether the PiTurn belongs to an earlier session of the same name: it was meant for
// that one, or has its outcome from the volume that that one left.
func (t *PiTurn) Predates(session *PiSession) bool {
	status := &t.Status
	if status.SessionUID != "" {
		return status.SessionUID != session.UID
	}
	// An older release did not record the session. The times are the last resort, as they come from two clocks.
	return status.CompletionTime.Before(&session.CreationTimestamp)
}
