package v1alpha1

import "strings"

// maxRequestBytes is the most that the status keeps of an annotation's value.
const maxRequestBytes = 128

// Request returns the value of AnnotationWakeAt or AnnotationOpenAt in the form that the status keeps.
func (s *PiSession) Request(annotation string) string {
	value := s.Annotations[annotation]
	if len(value) <= maxRequestBytes {
		return value
	}
	return strings.ToValidUTF8(value[:maxRequestBytes-len("…")], "") + "…"
}

// WakeRequested reports whether the manager has yet to act on AnnotationWakeAt.
func (s *PiSession) WakeRequested() bool {
	return s.requested(AnnotationWakeAt, s.Status.LastHandledWakeAt)
}

// OpenRequested reports whether the manager has yet to act on AnnotationOpenAt.
func (s *PiSession) OpenRequested() bool {
	return s.requested(AnnotationOpenAt, s.Status.LastHandledOpenAt)
}

func (s *PiSession) requested(annotation, handled string) bool {
	value := s.Request(annotation)
	return value != "" && value != handled
}
