// Package gitssh stands in for ssh when git clones in an image where ssh can't run: it is absent, or the user id
// has no entry in /etc/passwd.
package gitssh

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

const (
	// Verb is the launcher's first argument when it is to run Main.
	Verb = "ssh"
	// EnvSecret names the folder with the files KeyFile and HostsFile.
	EnvSecret = "PI_OPERATOR_GIT_SECRET"
	// KeyFile holds the private key, and HostsFile the keys of the hosts.
	KeyFile, HostsFile = "ssh-privatekey", "known_hosts"

	connectTimeout = time.Minute
	// exitFailure is ssh's own status for a failure that is not the remote command's.
	exitFailure = 255
)

// Main takes the arguments that git and git-lfs give to ssh, and returns the exit status.
func Main(args []string) int {
	err := run(args, os.Getenv(EnvSecret))
	if err == nil {
		return 0
	}
	var exit *ssh.ExitError
	if errors.As(err, &exit) {
		return exit.ExitStatus()
	}
	fmt.Fprintln(os.Stderr, err)
	return exitFailure
}

type request struct{ user, address, command string }

// parse reads [options] [user@]host command. Of the options only the port matters.
func parse(args []string) (request, error) {
	port := "22"
	for len(args) > 1 && strings.HasPrefix(args[0], "-") {
		switch args[0] {
		case "-p":
			port, args = args[1], args[2:]
		case "-o":
			args = args[2:]
		default:
			args = args[1:]
		}
	}
	if len(args) < 2 {
		return request{}, errors.New("ssh needs a host and a command")
	}
	at := strings.LastIndexByte(args[0], '@')
	user, host := cmp.Or(args[0][:max(at, 0)], "git"), args[0][at+1:]
	return request{user: user, address: net.JoinHostPort(host, port), command: strings.Join(args[1:], " ")}, nil
}

func run(args []string, secret string) error {
	req, err := parse(args)
	if err != nil {
		return err
	}
	client, err := connect(req, secret)
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	session, err := client.NewSession()
	if err != nil {
		return err
	}
	if version := os.Getenv("GIT_PROTOCOL"); version != "" {
		_ = session.Setenv("GIT_PROTOCOL", version) // A server that refuses speaks the older protocol.
	}
	// Git keeps stdin open until ssh has exited, so Run must not wait for its end.
	stdin, err := session.StdinPipe()
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(stdin, os.Stdin)
		_ = stdin.Close()
	}()
	session.Stdout, session.Stderr = os.Stdout, os.Stderr
	return session.Run(req.command)
}

func connect(req request, secret string) (*ssh.Client, error) {
	pem, err := os.ReadFile(filepath.Join(secret, KeyFile))
	if err != nil {
		return nil, err
	}
	key, err := ssh.ParsePrivateKey(pem)
	if err != nil {
		return nil, fmt.Errorf("%s must be a private key with no passphrase: %w", KeyFile, err)
	}
	checkHost, err := knownhosts.New(filepath.Join(secret, HostsFile))
	if err != nil {
		return nil, err
	}
	algorithms, err := hostAlgorithms(checkHost, req.address)
	if err != nil {
		return nil, err
	}
	conn, err := net.DialTimeout("tcp", req.address, connectTimeout)
	if err != nil {
		return nil, err
	}
	_ = conn.SetDeadline(time.Now().Add(connectTimeout))
	shaken, channels, requests, err := ssh.NewClientConn(conn, req.address, &ssh.ClientConfig{
		User: req.user, Auth: []ssh.AuthMethod{ssh.PublicKeys(key)}, HostKeyCallback: checkHost, HostKeyAlgorithms: algorithms,
	})
	if err != nil {
		return nil, fmt.Errorf("connect to %s with the Secret's %s and %s: %w", req.address, KeyFile, HostsFile, err)
	}
	_ = conn.SetDeadline(time.Time{})
	return ssh.NewClient(shaken, channels, requests), nil
}

// hostAlgorithms lists the kinds of key that are known for address, since a server would offer any of its own.
// The check tells them only when it refuses a key.
func hostAlgorithms(checkHost ssh.HostKeyCallback, address string) ([]string, error) {
	unknown, err := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	if err != nil {
		return nil, err
	}
	var refusal *knownhosts.KeyError
	if !errors.As(checkHost(address, &net.TCPAddr{}, unknown), &refusal) {
		return nil, nil
	}
	var algorithms []string
	for _, known := range refusal.Want {
		if known.Key.Type() == ssh.KeyAlgoRSA {
			algorithms = append(algorithms, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
		} else {
			algorithms = append(algorithms, known.Key.Type())
		}
	}
	return algorithms, nil
}
