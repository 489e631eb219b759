package local

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
)

const (
	// depthVariable counts the pi-attach processes above this one. Pi's tools may run pi, so some depth is normal.
	depthVariable = "PI_ATTACH_DEPTH"
	maxDepth      = 16
)

// FindPi returns the real Pi: the one named, or else the first on PATH that is not this program.
func FindPi(named string) (string, error) {
	// A script called pi that starts pi-attach can't be told from Pi, and would be started without end.
	depth, _ := strconv.Atoi(os.Getenv(depthVariable)) // Unset is 0.
	if depth >= maxDepth {
		return "", errors.New("the pi that pi-attach starts keeps starting pi-attach; name the real Pi in PI_ATTACH_PI")
	}
	if err := os.Setenv(depthVariable, strconv.Itoa(depth+1)); err != nil {
		return "", err
	}
	if named != "" {
		path, err := exec.LookPath(named)
		switch {
		case err != nil:
			return "", fmt.Errorf("finding the Pi that PI_ATTACH_PI or the config file names: %w", err)
		case isSelf(path):
			return "", fmt.Errorf("%s is pi-attach itself; PI_ATTACH_PI and the config file's pi must name the real Pi", path)
		}
		return filepath.Abs(path)
	}
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if path, err := exec.LookPath(filepath.Join(dir, "pi")); err == nil && filepath.IsAbs(dir) && !isSelf(path) {
			return path, nil
		}
	}
	return "", errors.New("found no pi on PATH but pi-attach itself; install Pi, or name it in PI_ATTACH_PI")
}

func isSelf(path string) bool {
	self, err := os.Executable()
	if err != nil {
		return false
	}
	ours, oursErr := os.Stat(self)
	theirs, theirsErr := os.Stat(path)
	return oursErr == nil && theirsErr == nil && os.SameFile(ours, theirs)
}
