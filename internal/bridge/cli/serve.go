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

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/credentials"
	"github.com/pi-operator/pi-operator/internal/bridge/disk"
	"github.com/pi-operator/pi-operator/internal/bridge/keyslink"
	"github.com/pi-operator/pi-operator/internal/bridge/server"
	"github.com/pi-operator/pi-operator/internal/bridge/unixsocket"
	"github.com/pi-operator/pi-operator/internal/bridge/volume"
)

const installHelp = "the `folder` to copy this program to, for Pi's container"

// prepare does what must be done before Pi's container is created.
func prepare(args []string) error {
	c := newCommand("prepare", "--dir DIR [--install DIR]")
	install := c.String("install", "", installHelp)
	if err := c.parse(args, false); err != nil {
		return err
	}
	return preparePod(volume.Volume(c.dir), *install)
}

func preparePod(v volume.Volume, install string) error {
	if err := v.MakeShared(); err != nil {
		return fmt.Errorf("preparing the volume: %w", err)
	}
	if install == "" {
		return nil
	}
	return volume.InstallSelf(install)
}

// serve is the bridge of a pod.
func serve(args []string) error {
	c := newCommand("serve", "--dir DIR --credentials DIR --socket PATH [flags]")
	b := newBridge(c)
	address := c.String("listen", ":"+strconv.Itoa(protocol.Port), "the `address` for clients, with TLS")
	probeAddress := c.String("probe-listen", "", "the `address` for /healthz, /readyz and /metrics, without TLS")
	credentialsDir := c.String("credentials", "", "the `folder` with tls.crt, tls.key, writer-token, observer-token and manager-token")
	socket := c.String("socket", "", "the `path` at which the launcher connects")
	install := c.String("install", "", installHelp)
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
	if err := preparePod(v, *install); err != nil {
		return err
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
	if err := b.open(v, launchers); err != nil {
		return err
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
