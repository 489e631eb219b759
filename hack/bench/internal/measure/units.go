//go:build linux

package measure

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// Memory returns a field of a process's status, such as VmRSS, in MiB.
func Memory(r *Run, pid int, field string) float64 {
	status := string(Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))(r))
	_, rest, _ := strings.Cut(status, field+":")
	return Must(strconv.ParseFloat(strings.Fields(rest)[0], 64))(r) / 1024
}

// Millis returns d in milliseconds.
func Millis(d time.Duration) float64 { return d.Seconds() * 1000 }
