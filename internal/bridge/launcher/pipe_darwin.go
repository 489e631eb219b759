package launcher

// enlarge returns the size that a pipe starts with, as macOS has no call to change it.
func (p *pipe) enlarge() int { return 16 << 10 }
