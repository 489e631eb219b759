package gitproxy

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/pi-operator/pi-operator/internal/gitremote"
)

// hostNames matches a line up to the end of its names, unless they are hashed.
var hostNames = regexp.MustCompile(`^(@\S+\s+)?[^|\s]\S*`)

// trustKnownHosts makes config accept the host as OpenSSH would with that known_hosts file.
func trustKnownHosts(config *ssh.ClientConfig, text string, remote gitremote.Remote) error {
	lines, skipped := readableLines(text)
	check, err := parseKnownHosts(strings.Join(lines, "\n"))
	if err != nil {
		return err
	}
	address := remote.Address()
	if len(knownKeys(check, address)) == 0 {
		// A name with no port stands for any port that has no line of its own.
		address = net.JoinHostPort(remote.Host, "22")
	}
	config.HostKeyAlgorithms = hostAlgorithms(knownKeys(check, address), lines)
	config.HostKeyCallback = func(_ string, peer net.Addr, key ssh.PublicKey) error {
		err := check(address, peer, key)
		if err == nil {
			return nil
		}
		// A certificate that fails may be for a key that is known by itself.
		certificate, certified := key.(*ssh.Certificate)
		if certified && check(address, peer, certificate.Key) == nil {
			return nil
		}
		if len(skipped) > 0 {
			return fmt.Errorf("%w; line %d of %s is not valid, and was skipped", err, skipped[0], knownHostsKey)
		}
		return err
	}
	return nil
}

// readableLines leaves out each line for which the library would refuse the whole file, and returns their numbers.
func readableLines(text string) (lines []string, skipped []int) {
	for i, line := range strings.Split(text, "\n") {
		line = hostNames.ReplaceAllStringFunc(strings.TrimSpace(line), strings.ToLower)
		if _, err := parseKnownHosts(line); err != nil {
			skipped = append(skipped, i+1)
			continue
		}
		lines = append(lines, line)
	}
	return lines, skipped
}

// parseKnownHosts goes by way of a pipe, as the library reads only files and the container can write none.
func parseKnownHosts(text string) (ssh.HostKeyCallback, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	go func() {
		_, _ = writer.WriteString(text)
		_ = writer.Close()
	}()
	return knownhosts.New(fmt.Sprintf("/dev/fd/%d", reader.Fd()))
}

// knownKeys lists the keys and authorities for address. The check tells them only when it refuses a key.
func knownKeys(check ssh.HostKeyCallback, address string) []knownhosts.KnownKey {
	unknown, _ := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize)) // It has the right length.
	if refused, ok := errors.AsType[*knownhosts.KeyError](check(address, &net.TCPAddr{}, unknown)); ok {
		return refused.Want
	}
	return nil
}

// hostAlgorithms lists the kinds of key that can be checked, since a server would offer any of its own.
func hostAlgorithms(known []knownhosts.KnownKey, lines []string) []string {
	var certified, plain []string
	for _, key := range known {
		switch {
		case strings.HasPrefix(lines[key.Line-1], "@cert-authority"):
			// An authority may sign a key of any kind.
			certified = slices.DeleteFunc(ssh.SupportedAlgorithms().HostKeys, func(name string) bool {
				return !strings.Contains(name, "-cert-")
			})
		case key.Key.Type() == ssh.KeyAlgoRSA:
			plain = append(plain, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
		default:
			plain = append(plain, key.Key.Type())
		}
	}
	return append(certified, plain...)
}
