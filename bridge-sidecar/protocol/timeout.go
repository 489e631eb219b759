package protocol

import "time"

// MaxTimeout is the longest timeout that a bridge takes. It keeps a deadline within what a time can hold.
const MaxTimeout = 100 * 365 * 24 * time.Hour
