package endpoint

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

// ErrNoURL is what a Secret with a token and no address gives.
var ErrNoURL = errors.New(`the Secret has no key "url", as when its session has no Service; connect through the gateway, or set spec.access.service to true`)

// Target is where a bridge is, and what lets each side trust the other.
type Target struct {
	// Base is the URL that a route's path is added to.
	Base  string
	host  string
	Token string
	roots *x509.CertPool
}

func newTarget(address, token string, ca []byte) (Target, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Host == "" || u.User != nil {
		// Not quoted: it may be a token given in the wrong place.
		return Target{}, errors.New("the bridge's URL must look like wss://HOST:PORT")
	}
	scheme := "https"
	switch u.Scheme {
	case "wss", "https":
	case "ws", "http":
		if u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback() {
			return Target{}, fmt.Errorf("%s://%s would send the token in the clear; use wss", u.Scheme, u.Host)
		}
		scheme = "http"
	default:
		return Target{}, fmt.Errorf("the bridge's URL has the scheme %q; use wss", u.Scheme)
	}
	prefix := strings.TrimSuffix(strings.TrimSuffix(u.EscapedPath(), "/"), protocol.PathAttach)
	to := Target{Base: scheme + "://" + u.Host + prefix, host: u.Hostname(), Token: strings.TrimSpace(token)}
	if len(ca) > 0 {
		to.roots = x509.NewCertPool()
		if !to.roots.AppendCertsFromPEM(ca) {
			return Target{}, errors.New("the CA holds no PEM certificate")
		}
	}
	return to, nil
}

func readTarget(dir string) (Target, error) {
	address, urlErr := os.ReadFile(filepath.Join(dir, protocol.SecretKeyURL))
	token, tokenErr := os.ReadFile(filepath.Join(dir, protocol.SecretKeyToken))
	ca, caErr := os.ReadFile(filepath.Join(dir, protocol.SecretKeyCA))
	if errors.Is(caErr, fs.ErrNotExist) {
		caErr = nil
	}
	if errors.Is(urlErr, fs.ErrNotExist) && tokenErr == nil {
		return Target{}, ErrNoURL
	}
	if err := cmp.Or(urlErr, tokenErr, caErr); err != nil {
		return Target{}, fmt.Errorf("reading the session's Secret: %w", err)
	}
	return newTarget(string(address), string(token), ca)
}
