package prepare

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"sync"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/pi-operator/pi-operator/bridge-sidecar/internal/link"
	"github.com/pi-operator/pi-operator/internal/testenv"
)

func (v *volume) writeKey(name string, key any) ssh.PublicKey {
	v.Helper()
	block, err := ssh.MarshalPrivateKey(key, "")
	v.check(err)
	v.write(name, string(pem.EncodeToMemory(block)))
	v.check(os.Chmod(v.path(name), 0o600))
	signer, err := ssh.NewSignerFromKey(key)
	v.check(err)
	return signer.PublicKey()
}

func newKey() ed25519.PrivateKey {
	_, key, _ := ed25519.GenerateKey(nil)
	return key
}

// Root's sshd needs a user and a folder of its own, which it gets in a mount namespace.
const sshdAsRoot = `{ cat /etc/passwd; echo sshd:x:65533:65533::/:/bin/false; } >passwd.$$; mount --bind passwd.$$ /etc/passwd
	mount -t tmpfs -o mode=755 none /run; mkdir /run/sshd; mount -t tmpfs -o mode=755 none /var; mkdir /var/empty; exec "$@"`

// serveSSH has OpenSSH's sshd serve the volume's repository on loopback, and points the spec at it.
func (v *volume) serveSSH() (address string) {
	other, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	v.check(err)
	v.writeKey("sshd/ecdsa", other)
	host := v.writeKey("sshd/ed25519", newKey())
	v.write("sshd/authorized", string(ssh.MarshalAuthorizedKey(v.writeKey("secret/ssh-privatekey", newKey()))))
	v.write("sshd/config", fmt.Sprintf("HostKey %[1]s/ecdsa\nHostKey %[1]s/ed25519\nAuthorizedKeysFile %[1]s/authorized\n"+
		"StrictModes no\nPasswordAuthentication no\nAcceptEnv GIT_PROTOCOL\nSetEnv HOME=%[1]s\n", v.path("sshd")))
	sshd, err := filepath.EvalSymlinks(testenv.Tool(v.T, "sshd"))
	v.check(err)
	args := []string{sshd, "-i", "-f", v.path("sshd/config"), "-E", v.path("sshd/log")}
	if os.Getuid() == 0 {
		args = append([]string{"unshare", "--mount", "sh", "-ec", sshdAsRoot, "sh"}, args...)
	}

	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	v.check(err)
	var serving sync.WaitGroup
	serving.Go(func() {
		for conn, err := listener.AcceptTCP(); err == nil; conn, err = listener.AcceptTCP() {
			serving.Go(func() { v.runOn(conn, args) })
		}
	})
	v.Cleanup(func() {
		_ = listener.Close()
		serving.Wait()
		if log, _ := os.ReadFile(v.path("sshd/log")); v.Failed() {
			v.Logf("sshd's log:\n%s", log)
		}
	})

	me, err := user.Current()
	v.check(err)
	address = listener.Addr().String()
	v.write("secret/known_hosts", knownhosts.Line([]string{address}, host))
	v.spec.Git.URL, v.spec.Git.CredentialsDir = "ssh://"+me.Username+"@"+address+v.path("origin"), v.path("secret")
	return address
}

func (v *volume) runOn(conn *net.TCPConn, args []string) {
	defer conn.Close()
	socket, err := conn.File()
	if err != nil {
		v.Error(err)
		return
	}
	defer socket.Close()
	cmd := exec.CommandContext(v.Context(), args[0], args[1:]...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = v.path("sshd"), socket, socket, os.Stderr
	_ = cmd.Run() // The client reports what went wrong.
}

func TestAnSSHCloneChecksTheHostAndWorksWhetherOrNotSSHCanRun(t *testing.T) {
	for name, refusal := range map[string]string{"ssh runs": "Host key verification failed", "ssh does not run": "key mismatch"} {
		t.Run(name, func(t *testing.T) {
			v := withRepository(t)
			address := v.serveSSH()
			if name == "ssh does not run" {
				// This is all that OpenSSH does under a user id that /etc/passwd lacks.
				v.sh(`mkdir -p home/.local/bin; cd home/.local/bin; printf '#!/bin/sh\necho No user exists >&2; exit 255' >ssh; chmod +x ssh`)
			}
			v.spec.Git.Ref = "refs/pull/1/head"
			v.prepare(cloneStep)
			v.want("workspace/which", "pull")

			v.sh(`rm -rf workspace secret/known_hosts`)
			v.fail(link.StageWorkspace, "ssh-keyscan")
			v.write("secret/known_hosts", knownhosts.Line([]string{address}, v.writeKey("stranger", newKey())))
			v.fail(link.StageWorkspace, refusal)
		})
	}
}
