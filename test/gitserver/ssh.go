package gitserver

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"sync"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/pi-operator/pi-operator/test/testenv"
)

// Root's sshd needs a user and a folder of its own, which it gets in a mount namespace.
const sshdAsRoot = `{ cat /etc/passwd; echo sshd:x:65533:65533::/:/bin/false; } >passwd.$$; mount --bind passwd.$$ /etc/passwd
	mount -t tmpfs -o mode=755 none /run; mkdir /run/sshd; mount -t tmpfs -o mode=755 none /var; mkdir /var/empty; exec "$@"`

// lfsAuthenticate is the command by which a host sends git-lfs from SSH to its HTTP server.
const lfsAuthenticate = `#!/bin/sh
echo '{"href": "%s/repository.git/info/lfs", "header": {"Authorization": "Basic %s"}}'
`

// SSH is how to reach a Server over SSH.
type SSH struct {
	// URL is that of the Server's Dir.
	URL, Address           string
	PrivateKey, KnownHosts string
}

// NewKey returns a private key as a file has it, and its public half.
func (s *Server) NewKey() (string, ssh.PublicKey) {
	_, key, err := ed25519.GenerateKey(nil)
	s.check(err)
	return s.encode(key)
}

func (s *Server) encode(key any) (string, ssh.PublicKey) {
	block, err := ssh.MarshalPrivateKey(key, "")
	s.check(err)
	signer, err := ssh.NewSignerFromKey(key)
	s.check(err)
	return string(pem.EncodeToMemory(block)), signer.PublicKey()
}

// ServeSSH runs sshd until the test ends, with more lines for its configuration. It has two host keys, of which
// KnownHosts names the one that a client would not choose.
func (s *Server) ServeSSH(settings string) SSH {
	s.t.Helper()
	dir := s.t.TempDir()
	curve, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	s.check(err)
	otherHostKey, _ := s.encode(curve)
	hostKey, hostPublic := s.NewKey()
	clientKey, clientPublic := s.NewKey()
	s.write(dir+"/ecdsa", otherHostKey)
	s.write(dir+"/ed25519", hostKey)
	s.write(dir+"/authorized", string(ssh.MarshalAuthorizedKey(clientPublic)))
	s.write(dir+"/git-lfs-authenticate", fmt.Sprintf(lfsAuthenticate, s.URL, base64.StdEncoding.EncodeToString([]byte(Username+":"+Password))))
	s.write(dir+"/config", fmt.Sprintf("HostKey %[1]s/ecdsa\nHostKey %[1]s/ed25519\nAuthorizedKeysFile %[1]s/authorized\n"+
		"StrictModes no\nPasswordAuthentication no\nSetEnv HOME=%[1]s PATH=%[1]s:%s:/bin\n%s\n", dir, filepath.Dir(s.git), settings))
	me, err := user.Current()
	s.check(err)
	address := s.listenSSH(dir)
	return SSH{
		URL: "ssh://" + me.Username + "@" + address + s.Dir, Address: address,
		PrivateKey: clientKey, KnownHosts: knownhosts.Line([]string{address}, hostPublic) + "\n",
	}
}

func (s *Server) listenSSH(dir string) (address string) {
	sshd, err := filepath.EvalSymlinks(testenv.Tool(s.t, "sshd"))
	s.check(err)
	args := []string{sshd, "-i", "-f", dir + "/config", "-E", dir + "/log"}
	if os.Getuid() == 0 {
		args = append([]string{"unshare", "--mount", "sh", "-ec", sshdAsRoot, "sh"}, args...)
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	s.check(err)
	var serving sync.WaitGroup
	serving.Go(func() {
		for conn, err := listener.AcceptTCP(); err == nil; conn, err = listener.AcceptTCP() {
			serving.Go(func() { s.runOn(conn, dir, args) })
		}
	})
	s.t.Cleanup(func() {
		_ = listener.Close()
		serving.Wait()
		if log, _ := os.ReadFile(dir + "/log"); s.t.Failed() {
			s.t.Logf("sshd's log:\n%s", log)
		}
	})
	return listener.Addr().String()
}

func (s *Server) runOn(conn *net.TCPConn, dir string, args []string) {
	defer conn.Close()
	socket, err := conn.File()
	if err != nil {
		s.t.Error(err)
		return
	}
	defer socket.Close()
	cmd := exec.CommandContext(s.t.Context(), args[0], args[1:]...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = dir, socket, socket, os.Stderr
	_ = cmd.Run() // The client reports what went wrong.
}
