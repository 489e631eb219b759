// Package volume knows the folders of a session's volume, and its two locks.
package volume

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/pi-operator/pi-operator/internal/bridge/disk"
	"github.com/pi-operator/pi-operator/internal/podspec"
)

// Volume is the root folder of a session's data.
type Volume string

// Store is the bridge's own folder, which Pi's container does not mount.
func (v Volume) Store() string { return v.Path(podspec.StoreFolder) }

// Sessions holds Pi's session files in a pod.
func (v Volume) Sessions() string { return v.Path(podspec.SessionsFolder) }

// Launch holds the files of a writer's launch.
func (v Volume) Launch() string { return v.Path(podspec.LaunchFolder) }

// Workspace is Pi's working folder, unless the session brings a claim for that.
func (v Volume) Workspace() string { return v.Path(podspec.WorkspaceFolder) }

// LauncherLock is the file that the launcher holds a lock on while it lives.
func (v Volume) LauncherLock() string { return filepath.Join(v.Sessions(), podspec.LauncherLockFile) }

// Path returns the path of a name in the volume's root.
func (v Volume) Path(name string) string { return filepath.Join(string(v), name) }

func (v Volume) shared() []string {
	return []string{v.Path(podspec.AgentFolder), v.Path(podspec.HomeFolder), v.Sessions(), v.Launch(), v.Workspace()}
}

// RemoveKubeletsFolders removes those that Pi's container mounts if they are empty and root's. Kubelet makes them when
// it can't start the bridge, and Pi may be unable to write them. Pi's container must not be running.
func (v Volume) RemoveKubeletsFolders() {
	for _, dir := range v.shared() {
		var stat unix.Stat_t
		if unix.Lstat(dir, &stat) == nil && stat.Uid == 0 && os.Geteuid() != 0 {
			_ = unix.Rmdir(dir)
		}
	}
}

// MakeShared makes the folders that Pi's container mounts. Kubelet would make them as root. They are
// open to the volume's group, as Pi may run as another user.
func (v Volume) MakeShared() error {
	defer unix.Umask(unix.Umask(0o007))
	var err error
	for _, dir := range v.shared() {
		// A full volume that lacks a folder can still be read.
		failure := os.MkdirAll(dir, 0o770)
		if !disk.IsFull(failure) {
			err = errors.Join(err, failure)
		}
	}
	return err
}

// OpenToGroup gives the volume's group the use of the bridge's files, so that a later bridge can run as
// another user. It leaves alone what it can't change: the files of an earlier user, and a volume with no modes.
func (v Volume) OpenToGroup() {
	for _, dir := range []string{v.Store(), v.Launch()} {
		_ = filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.Type() == fs.ModeSymlink {
				return nil
			}
			info, err := entry.Info()
			if err != nil {
				return nil
			}
			if shared := info.Mode() | info.Mode()&0o700>>3; shared != info.Mode() {
				_ = os.Chmod(name, shared)
			}
			return nil
		})
	}
}

// Lock makes the bridge's folders if need be, and takes its lock. The caller must keep the file.
func (v Volume) Lock() (*os.File, error) {
	if err := os.MkdirAll(string(v), 0o700); err != nil {
		return nil, err
	}
	if err := disk.OS(string(v)).MkdirAll(filepath.Base(v.Store())); err != nil {
		return nil, err
	}
	lock, err := disk.Lock(filepath.Join(v.Store(), "lock"))
	if errors.Is(err, disk.ErrLocked) {
		return nil, fmt.Errorf("another bridge is using %s: %w", v, err)
	}
	return lock, err
}

// LauncherGone reports that nothing holds the launcher's lock. The file is in a folder that Pi's tools
// can write, so it is opened in a way that can neither block nor follow a link.
func (v Volume) LauncherGone() bool {
	file, err := os.OpenFile(v.LauncherLock(), os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW, 0)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	defer file.Close()
	return unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB) == nil
}

// Unlocked reports that nobody holds a lock on a folder. Where a sandbox keeps containers from seeing each
// other's locks on the volume, the launcher's lock on its socket's folder shows that it lives.
func Unlocked(dir string) bool {
	folder, err := os.Open(dir)
	if err != nil {
		return true
	}
	defer folder.Close()
	return !errors.Is(unix.Flock(int(folder.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK)
}

// Installed reports that InstallSelf has finished.
func Installed(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, podspec.Program))
	return err == nil
}

// InstallSelf copies this program into dir, from where Pi's container runs it as the launcher.
func InstallSelf(dir string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	source, err := os.Open(self)
	if err != nil {
		return err
	}
	defer source.Close()
	partial, err := os.CreateTemp(dir, ".pi-bridge-*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(partial.Name()) }()
	_, err = io.Copy(partial, source)
	if err = errors.Join(err, partial.Chmod(0o755), partial.Close()); err != nil {
		return err
	}
	return os.Rename(partial.Name(), filepath.Join(dir, podspec.Program))
}
