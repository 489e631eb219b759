package cli

import (
	"time"

	"github.com/pi-operator/pi-operator/internal/bridge/volume"
)

// Kubelet sends SIGTERM to all of a pod's containers at once. Pi's turn goes on after that, and needs the other two.

const (
	outlastHelp = "put off SIGTERM while a launcher lives whose socket is in this `folder`"
	outlastPoll = 25 * time.Millisecond
	// launcherSignalTime is how long the bridge gives the launcher to get the same signal. From then on the engine
	// knows whether the pod is ending, or only the bridge.
	launcherSignalTime = 30 * time.Second
)

// awaitLauncherEnd returns when no launcher holds the lock on its socket's folder, or when giveUp is closed.
func awaitLauncherEnd(linkDir string, giveUp <-chan struct{}) {
	for linkDir != "" && !volume.Unlocked(linkDir) {
		select {
		case <-time.After(outlastPoll):
		case <-giveUp:
			return
		}
	}
}
