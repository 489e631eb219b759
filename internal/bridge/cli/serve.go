package cli

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/credentials"
	"github.com/pi-operator/pi-operator/internal/bridge/disk"
	"github.com/pi-operator/pi-operator/internal/bridge/keyslink"
	"github.com/pi-operator/pi-operator/internal/bridge/server"
	"github.com/pi-operator/pi-operator/internal/bridge/unixsocket"
	"github.com/pi-operator/pi-operator/internal/bridge/volume"
)

const (
	// installTimeout is as long as the liveness probe gives a bridge to open its journal.
	installTimeout = 2 * time.Minute
	installPoll    = 2 * time.Millisecond
)

// awaitInstall is for a hook that holds back Pi's container until serve has made what that needs.
func awaitInstall(args []string) error {
	c := newCommand("await-install", "--dir DIR")
	c.Lookup("dir").Usage = "the `folder` that serve gets as --install"
	if err := c.parse(args, false); err != nil {
		return err
	}
	for deadline := time.Now().Add(installTimeout); !volume.Installed(c.dir); time.Sleep(installPoll) {
		if time.Now().After(deadline) {
			return fmt.Errorf("the bridge has not opened the volume and copied itself to %s in %s", c.dir, installTimeout)
		}
	}
	return nil
}

// serve is the bridge of a pod.
func serve(args []string) error {
	c := newCommand("serve", "--dir DIR --credentials DIR --socket PATH [flags]")
	b := newBridge(c)
	address := c.String("listen", ":"+strconv.Itoa(protocol.Port), "the `address` for clients, with TLS")
	probeAddress := c.String("probe-listen", "", "the `address` for /healthz, /readyz and /metrics, without TLS")
	credentialsDir := c.String("credentials", "", "the `folder` with tls.crt, tls.key, writer-token, observer-token and manager-token")
	socket := c.String("socket", "", "the `path` at which the launcher connects")
	c.StringVar(&b.install, "install", "", "the `folder` to copy this program to, for Pi's container")
	c.StringVar(&b.outlast, "outlast", "", outlastHelp)
	c.StringVar(&b.engine.PodID, "pod-id", "", "the pod's UID; the flags for settings apply only when it is new")
	c.StringVar(&b.engine.Workspace, "workspace", "", "the workspace's `folder` in this container (default DIR/workspace)")
	c.StringVar(&b.engine.Paths.Workspace, "pi-workspace", "", "the workspace's `folder` in Pi's container")
	c.Func("workspace-mount", "the `path` of a mount within Pi's workspace, which a fork's copy leaves alone; may be repeated", func(path string) error {
		b.engine.WorkspaceMounts = append(b.engine.WorkspaceMounts, path)
		return nil
	})
	c.StringVar(&b.engine.Snapshots.Folder, "snapshots-folder", "", "the `path` within the workspace that snapshots cover (default all of it)")
	keysConfig := c.String("keys-config", "", "the `file` that the keys container gets as --config")
	keysDir := c.String("keys-dir", "", "the `folder` that is shared with the keys container")
	c.BoolVar(&b.engine.AwaitSeed, "await-seed", false, "keep Pi stopped until the session has a fork's history")
	if err := c.parse(args, false); err != nil {
		return err
	}
	if *credentialsDir == "" || *socket == "" {
		return usagef("serve needs --credentials and --socket")
	}
	if (*keysConfig == "") != (*keysDir == "") {
		return usagef("--keys-config and --keys-dir go together")
	}
	if *keysDir != "" {
		b.engine.Keys = keyslink.New(*keysConfig, *keysDir, newLog())
	}
	dir, err := filepath.Abs(c.dir)
	if err != nil {
		return err
	}
	v := volume.Volume(dir)
	b.engine.Workspace = cmp.Or(b.engine.Workspace, v.Workspace())
	b.engine.Paths.Sessions = v.Sessions()
	b.engine.Paths.Workspace = cmp.Or(b.engine.Paths.Workspace, b.engine.Workspace)
	b.engine.Store = disk.Shared(v.Store())
	b.engine.LauncherGone = func() bool { return v.LauncherGone() && volume.Unlocked(filepath.Dir(*socket)) }

	// Pi, or the next pod's bridge, may run as another user of the volume's group.
	syscall.Umask(0o002)
	lock, err := v.Lock()
	if err != nil {
		return err
	}
	defer lock.Close()
	if b.install != "" && !volume.Installed(b.install) {
		v.RemoveKubeletsFolders()
	}
	if err := v.MakeShared(); err != nil {
		return fmt.Errorf("preparing the volume: %w", err)
	}
	v.OpenToGroup()
	if b.engine.Reserve, err = volume.OpenReserve(disk.Shared(dir), v.Usage().CapacityBytes); err != nil {
		return fmt.Errorf("finding the volume's reserve: %w", err)
	}
	b.server.PodUID = b.engine.PodID
	if b.server.Credentials, err = credentials.Load(*credentialsDir); err != nil {
		return fmt.Errorf("reading the credentials: %w", err)
	}
	return b.servePod(v, *socket, *address, *probeAddress)
}

func (b *bridge) servePod(v volume.Volume, socket, address, probeAddress string) error {
	// Only the pod's containers reach the socket's folder, and Pi may run as any user.
	launchers, err := unixsocket.Listen(socket, 0o666)
	if err != nil {
		return err
	}
	defer launchers.Close()
	clients, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	defer clients.Close()
	// If a pod's first bridge hangs here, kubelet sends SIGTERM and then waits for the pod's whole grace.
	first := b.install != "" && !volume.Installed(b.install)
	if !first {
		b.catchSignals()
	}
	if err := b.open(v, launchers); err != nil {
		return err
	}
	// This comes last, so that Pi's container runs only beside a bridge that has worked. Until it does, the manager
	// knows that no turn can be in flight, and may replace the pod.
	if first {
		b.catchSignals()
		if err := volume.InstallSelf(b.install); err != nil {
			return fmt.Errorf("copying the launcher for Pi's container: %w", err)
		}
	}
	if probeAddress != "" {
		probes, err := net.Listen("tcp", probeAddress)
		if err != nil {
			return err
		}
		web := &http.Server{Handler: server.Probes(b.server.Engine), ReadTimeout: protocol.HelloTimeout, MaxHeaderBytes: protocol.MaxHelloBytes}
		var serving sync.WaitGroup
		serving.Go(func() { _ = web.Serve(probes) })
		defer serving.Wait()
		defer web.Close()
		b.engine.Log.Info("serving probes", "probes", probes.Addr().String())
	}
	return b.run(clients, false)
}
