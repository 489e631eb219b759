// Package unixsocket listens on and dials unix sockets, also those whose path is too long for the kernel.
package unixsocket

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"
)

// maxPath fits sun_path on both Linux and macOS.
const maxPath = 103

// Listen replaces whatever is at path, so the caller must hold a lock on it. It sets the process's
// umask for a moment, so that the socket never has a wider mode than the one given.
func Listen(path string, mode fs.FileMode) (net.Listener, error) {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	previous := syscall.Umask(int(0o777 &^ mode))
	defer syscall.Umask(previous)
	return byShortPath(path, func(short string) (net.Listener, error) { return net.Listen("unix", short) })
}

// Dial connects to the socket at path.
func Dial(ctx context.Context, path string) (net.Conn, error) {
	return byShortPath(path, func(short string) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "unix", short) })
}

// byShortPath calls use with path, or with a way to it through a short link to its folder.
func byShortPath[T any](path string, use func(short string) (T, error)) (result T, err error) {
	if len(path) <= maxPath {
		return use(path)
	}
	folder, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return result, err
	}
	parent := os.TempDir()
	if len(parent)+len("/pi-4294967295/d/")+len(filepath.Base(path)) > maxPath {
		parent = "/tmp"
	}
	scratch, err := os.MkdirTemp(parent, "pi-")
	if err == nil {
		defer func() { _ = os.RemoveAll(scratch) }()
		// The umask of Listen may have taken the owner's right to enter it.
		err = errors.Join(os.Chmod(scratch, 0o700), os.Symlink(folder, filepath.Join(scratch, "d")))
	}
	if err != nil {
		return result, fmt.Errorf("making a short path to %s: %w", path, err)
	}
	result, err = use(filepath.Join(scratch, "d", filepath.Base(path)))
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		failure.Addr = &net.UnixAddr{Net: "unix", Name: path}
	}
	return result, err
}
