package v1alpha1

// AttachSpare is the value of LabelAttach on a session that pi-attach has started for a chat that has yet to begin.
const AttachSpare = "spare"

// IsSpare reports whether the session waits for a new chat of pi-attach's.
func (s *PiSession) IsSpare() bool { return s.Labels[LabelAttach] == AttachSpare }
