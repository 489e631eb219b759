package v1alpha1

import "time"

const (
	// AttachSpare is the value of LabelAttach on a session that pi-attach has started for a chat that has yet to begin.
	AttachSpare = "spare"
	// SpareWriter is the name under which pi-attach is the writer of a spare.
	SpareWriter = "pi-attach-spare"
	// MaxSpareAge bounds what no check of a spare can see, such as an image's tag that has moved.
	MaxSpareAge = time.Hour
)

// IsSpare reports whether the session waits for a new chat of pi-attach's. Once anybody has prompted it or attached to
// it, it is a session like any other.
func (s *PiSession) IsSpare() bool {
	writer := s.Status.Writer
	untouched := s.Status.ReportedActions == 0 && (writer.Generation == 0 || writer.Client == SpareWriter)
	return s.Labels[LabelAttach] == AttachSpare && untouched
}
