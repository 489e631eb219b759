package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/pi-operator/pi-operator/internal/bridge/gitproxy"
	"github.com/pi-operator/pi-operator/internal/bridge/keys"
	"github.com/pi-operator/pi-operator/internal/bridge/keys/control"
	"github.com/pi-operator/pi-operator/internal/podspec"
)

const keysStartTimeout = time.Minute

// serveKeys is the proxy of a pod.
func serveKeys(args []string) error {
	c := newCommand("keys", "--dir DIR --config FILE [flags] | --await")
	c.Lookup("dir").Usage = "the `folder` that is shared with the bridge"
	address := c.String("listen", podspec.KeysAddress, "the `address` for Pi and its tools")
	file := c.String("config", "", "the `file` with the providers' keys, which may change")
	await := c.Bool("await", false, "only wait until the proxy listens")
	var caFiles []string
	c.Func("ca-file", "a `file` of certificate authorities to trust beside the system's; may be repeated", func(path string) error {
		caFiles = append(caFiles, path)
		return nil
	})
	if err := c.parseFlags(args, false); err != nil {
		return err
	}
	if *await {
		return awaitListener(*address)
	}
	if c.dir == "" || *file == "" {
		return usagef("keys needs --dir and --config")
	}
	gitRoute, err := podspec.DecodeGitRoute(os.Getenv(podspec.EnvGit))
	if err != nil {
		return err
	}

	// Go would let 4 MiB of garbage gather in each pod, where the live heap is under one.
	debug.SetGCPercent(25)
	log := newLog()
	config := &keys.Config{File: *file, Dir: control.Dir(c.dir)}
	models, git := keys.NewUpstreams(config, caFiles, log)
	// Reading the authorities has left more garbage than any call will.
	debug.FreeOSMemory()
	server, err := keys.NewServer(keys.Options{Config: config, Upstream: models, Git: gitproxy.New(gitRoute, git, log), Log: log})
	if err != nil {
		return err
	}
	// Kubelet sends the signal once Pi's container has ended, so there is no call to wait for.
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		return err
	}
	log.Info("listening", "address", listener.Addr().String())
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// awaitListener is for a hook that holds back Pi's container. Kubelet's probes can't reach the pod's loopback.
func awaitListener(address string) error {
	deadline := time.Now().Add(keysStartTimeout)
	for {
		conn, err := net.DialTimeout("tcp", address, keysStartTimeout)
		if err == nil {
			return conn.Close()
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("the proxy for keys has not started in %s: %w", keysStartTimeout, err)
		}
		time.Sleep(10 * time.Millisecond)
	}
}
