package cli

import (
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/pi-operator/pi-operator/internal/bridge/gitproxy"
	"github.com/pi-operator/pi-operator/internal/bridge/keys"
	"github.com/pi-operator/pi-operator/internal/bridge/keys/control"
	"github.com/pi-operator/pi-operator/internal/podspec"
)

// serveKeys is the proxy of a pod.
func serveKeys(args []string) error {
	c := newCommand("keys", "--dir DIR --config FILE [flags]")
	c.Lookup("dir").Usage = "the `folder` that is shared with the bridge"
	address := c.String("listen", podspec.KeysAddress, "the `address` for Pi and its tools")
	file := c.String("config", "", "the `file` with the providers' keys, which may change")
	outlast := c.String("outlast", "", outlastHelp)
	var caFiles []string
	c.Func("ca-file", "a `file` of certificate authorities to trust beside the system's; may be repeated", func(path string) error {
		caFiles = append(caFiles, path)
		return nil
	})
	if err := c.parseFlags(args, false); err != nil {
		return err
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
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	defer context.AfterFunc(ctx, func() {
		// Once Pi has ended there is no call to wait for.
		awaitLauncherEnd(*outlast, nil)
		_ = server.Close()
	})()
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
