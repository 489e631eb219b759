package gitproxy

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/pi-operator/pi-operator/internal/gitremote"
)

const handshakeTimeout = time.Minute

// plainWord matches what a shell takes as it is.
var plainWord = regexp.MustCompile(`^[\w/.][\w/.@+-]*$`)

// sshHost reaches the repositories over SSH. Git's HTTP protocol keeps no state between requests, so each runs the
// service anew and leaves out the part of its output that git already has.
type sshHost struct {
	address string
	config  *ssh.ClientConfig
}

func newSSHHost(remote gitremote.Remote, privateKey, knownHosts string) (host, error) {
	key, err := ssh.ParsePrivateKey([]byte(privateKey))
	if err != nil {
		return nil, fmt.Errorf("the Secret's %s must be a private key with no passphrase: %w", privateKeyKey, err)
	}
	config := &ssh.ClientConfig{User: cmp.Or(remote.User, "git"), Auth: []ssh.AuthMethod{ssh.PublicKeys(key)}}
	if err := trustKnownHosts(config, knownHosts, remote); err != nil {
		return nil, fmt.Errorf("read the Secret's %s: %w", knownHostsKey, err)
	}
	return &sshHost{address: remote.Address(), config: config}, nil
}

func (h *sshHost) advertise(ctx context.Context, repo, service, protocol string) (reply, error) {
	running, err := h.start(ctx, service+" "+quote(repo), protocol)
	if err != nil {
		return reply{}, err
	}
	heading := strings.NewReader(packet("# service="+service+"\n") + flush)
	// This tells the service that nothing is wanted, so that it ends with no error in the host's log.
	running.send(strings.NewReader(flush))
	list := io.MultiReader(heading, listReader(running.stdout))
	return reply{ReadCloser: readCloser{list, running}, contentType: "application/x-" + service + "-advertisement"}, nil
}

func (h *sshHost) call(ctx context.Context, repo, service, protocol string, body payload) (reply, error) {
	running, err := h.start(ctx, service+" "+quote(repo), protocol)
	if err != nil {
		return reply{}, err
	}
	if err := skipList(running.stdout); err != nil {
		_ = running.Close()
		return reply{}, fmt.Errorf("read the refs from %s: %w", h.address, err)
	}
	running.send(body)
	return reply{ReadCloser: readCloser{running.stdout, running}, contentType: resultType(service)}, nil
}

func (h *sshHost) lfs(ctx context.Context, repo, operation string) (target, error) {
	// Git-lfs sends the path bare, and not every host's SSH server is a shell.
	if !plainWord.MatchString(repo) {
		repo = quote(repo)
	}
	running, err := h.start(ctx, "git-lfs-authenticate "+repo+" "+operation, "")
	if err != nil {
		return target{}, err
	}
	defer running.Close()
	var server target
	if json.NewDecoder(io.LimitReader(running.stdout, maxBatch)).Decode(&server) != nil {
		return target{}, fmt.Errorf("%s named no Git LFS server", h.address)
	}
	return server, nil
}

// quote makes one word of a path, which no program takes for an option.
func quote(path string) string {
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}

type readCloser struct {
	io.Reader
	io.Closer
}

// command runs on the host, over a connection of its own. Closing it ends both.
type command struct {
	net.Conn
	stdin  io.WriteCloser
	stdout *bufio.Reader
}

// send writes all of the command's input while its output is read. The input is a request's body, whose reads end
// with the request.
func (c *command) send(input io.Reader) {
	go func() {
		_, _ = io.Copy(c.stdin, input)
		_ = c.stdin.Close()
	}()
}

// start returns once the command has written something, or with its errorText if it never does.
func (h *sshHost) start(ctx context.Context, line, protocol string) (*command, error) {
	conn, err := gitremote.Dial(ctx, h.address)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	running, err := h.startOn(conn, line, protocol)
	if err != nil {
		_ = conn.Close()
	}
	return running, err
}

func (h *sshHost) startOn(conn net.Conn, line, protocol string) (*command, error) {
	_ = conn.SetDeadline(time.Now().Add(handshakeTimeout))
	client, channels, requests, err := ssh.NewClientConn(conn, h.address, h.config)
	if err != nil {
		return nil, fmt.Errorf("connect to %s with the Secret's %s and %s: %w", h.address, privateKeyKey, knownHostsKey, err)
	}
	_ = conn.SetDeadline(time.Time{})
	session, err := ssh.NewClient(client, channels, requests).NewSession()
	if err != nil {
		return nil, err
	}
	if protocol != "" {
		_ = session.Setenv("GIT_PROTOCOL", protocol) // A server that refuses speaks the older protocol.
	}
	stdin, stdinErr := session.StdinPipe()
	stdout, stdoutErr := session.StdoutPipe()
	stderr, stderrErr := session.StderrPipe()
	if err := errors.Join(stdinErr, stdoutErr, stderrErr, session.Start(line)); err != nil {
		return nil, err
	}
	errorText := make(chan string, 1)
	go func() {
		errorText <- readMessage(stderr)
		_, _ = io.Copy(io.Discard, stderr)
	}()
	running := &command{Conn: conn, stdin: stdin, stdout: bufio.NewReader(stdout)}
	if _, err := running.stdout.Peek(1); err != nil {
		return nil, refuse(http.StatusForbidden, "%s refused: %s", h.address, cmp.Or(<-errorText, "it gave no reason"))
	}
	return running, nil
}
