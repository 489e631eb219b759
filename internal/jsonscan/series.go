package jsonscan

// Series checks lines with one limit on their depth.
type Series struct{ MaxDepth int }

// Check gives what the function Check would.
func (s *Series) Check(line []byte) error { return Check(line, s.MaxDepth) }
