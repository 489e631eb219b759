package gitproxy

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/pi-operator/pi-operator/internal/gitremote"
)

// The keys of the repository's Secret.
const (
	usernameKey   = "username"
	passwordKey   = "password"
	privateKeyKey = "ssh-privatekey"
	knownHostsKey = "known_hosts"
)

// openHost reads the Secret anew, so that a change to it needs no new pod.
func (p *proxy) openHost() (host, error) {
	secret, err := readSecret(p.route.CredentialsDir)
	if err != nil {
		return nil, fmt.Errorf("read the repository's Secret: %w", err)
	}
	isSSH := p.remote.Scheme == gitremote.SSH
	switch {
	case isSSH && secret[privateKeyKey] != "" && secret[knownHostsKey] != "":
		return newSSHHost(p.remote, secret[privateKeyKey], secret[knownHostsKey])
	case !isSSH && secret[passwordKey] != "":
		// Hosts that take a token as the password want some user name, but few care which.
		username := cmp.Or(secret[usernameKey], p.remote.User, "x-access-token")
		login := base64.StdEncoding.EncodeToString([]byte(username + ":" + secret[passwordKey]))
		return &httpHost{proxy: p, authorization: "Basic " + login}, nil
	case isEmpty(p.route.CredentialsDir):
		return nil, errNoSecret
	case isSSH:
		return nil, refuse(http.StatusForbidden, "the repository's Secret needs the keys %s and %s for an SSH URL;"+
			" ssh-keyscan prints the second", privateKeyKey, knownHostsKey)
	default:
		return nil, refuse(http.StatusForbidden, "the repository's Secret needs the keys %s and %s for an HTTP URL", usernameKey, passwordKey)
	}
}

// readSecret returns the values without what an editor or a shell adds to a file.
func readSecret(dir string) (map[string]string, error) {
	secret := map[string]string{}
	for _, key := range []string{usernameKey, passwordKey, privateKeyKey, knownHostsKey} {
		data, err := os.ReadFile(filepath.Join(dir, key))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		text, err := decodeText(data)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", key, err)
		}
		secret[key] = strings.TrimRight(strings.ReplaceAll(text, "\r\n", "\n"), "\n")
	}
	return secret, nil
}

func decodeText(data []byte) (string, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return string(text), err
}

// isEmpty overlooks kubelet's own entries, whose names start with two dots.
func isEmpty(dir string) bool {
	entries, _ := os.ReadDir(dir)
	return !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return !strings.HasPrefix(entry.Name(), "..") })
}
