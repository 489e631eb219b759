//go:build mounts

package bridgetest

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

const inNamespace = "PI_TEST_IN_NAMESPACE"

// RerunInNamespace runs the test again where it may mount without being root. It reports false in that
// run, and true in the caller's, which should then return.
func RerunInNamespace(t *testing.T) bool {
	t.Helper()
	if os.Getenv(inNamespace) != "" {
		return false
	}
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v")
	cmd.Env = append(os.Environ(), inNamespace+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	output, err := cmd.CombinedOutput()
	if len(output) == 0 {
		t.Fatalf("%v; this test needs unprivileged user namespaces (on Ubuntu: sysctl kernel.apparmor_restrict_unprivileged_userns=0)", err)
	}
	t.Logf("%s", output)
	if err != nil || !bytes.Contains(output, []byte("--- PASS: "+t.Name()+" ")) {
		t.FailNow()
	}
	return true
}

// MountVolume mounts an empty volume of a size on dir until the test ends. It needs RerunInNamespace.
func MountVolume(t *testing.T, dir, size string) {
	t.Helper()
	Must(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "size="+size))
	t.Cleanup(func() { Must(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
}

// FillVolume takes all the free space of the volume that holds dir, and returns the file that has it.
func FillVolume(t *testing.T, dir string) string {
	t.Helper()
	ballast, err := os.Create(filepath.Join(dir, "ballast"))
	Must(t, err)
	defer ballast.Close()
	for block := make([]byte, 64<<10); err == nil; {
		_, err = ballast.Write(block)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the volume gave %v", err)
	}
	return ballast.Name()
}
