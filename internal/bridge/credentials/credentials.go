// Package credentials reads a bridge's certificate and tokens from a folder that may change at any time.
package credentials

import (
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/pi-operator/pi-operator/internal/podspec"
)

// Role is what a token may do. Each may do all that the ones before it may, except that only the
// writer's may attach as the writer.
type Role int

// The roles.
const (
	Nobody Role = iota
	Observer
	Writer
	Manager
)

var tokenFiles = map[Role]string{Observer: podspec.ObserverTokenFile, Writer: podspec.WriterTokenFile, Manager: podspec.ManagerTokenFile}

// Store holds the newest credentials that could be read. Reload is for one goroutine, and the rest for any.
type Store struct {
	dir         string
	tokens      atomic.Pointer[map[Role]string]
	gateway     atomic.Pointer[gatewayDigests]
	certificate atomic.Pointer[tls.Certificate]
	pem         string
}

// Load reads the folder for the first time.
func Load(dir string) (*Store, error) {
	s := &Store{dir: dir}
	return s, s.Reload()
}

// Reload reads the folder again. A token whose file is gone or empty admits nobody. A certificate that
// can't be read leaves the one before in place.
func (s *Store) Reload() error {
	var errs []error
	tokens := map[Role]string{}
	for role, name := range tokenFiles {
		data, err := os.ReadFile(filepath.Join(s.dir, name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			errs = append(errs, err)
			tokens[role] = s.Token(role)
			continue
		}
		tokens[role] = strings.TrimSpace(string(data))
	}
	s.tokens.Store(&tokens)
	return errors.Join(append(errs, s.reloadGateway(), s.reloadCertificate())...)
}

func (s *Store) reloadCertificate() error {
	chain, chainErr := os.ReadFile(filepath.Join(s.dir, podspec.CertificateFile))
	key, keyErr := os.ReadFile(filepath.Join(s.dir, podspec.PrivateKeyFile))
	if err := errors.Join(chainErr, keyErr); err != nil {
		return err
	}
	pem := string(chain) + string(key)
	if pem != "" && pem == s.pem {
		return nil
	}
	certificate, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return fmt.Errorf("tls.crt and tls.key in %s: %w", s.dir, err)
	}
	s.pem = pem
	s.certificate.Store(&certificate)
	return nil
}

// Token returns a role's token, or "" if it has none.
func (s *Store) Token(role Role) string {
	if tokens := s.tokens.Load(); tokens != nil {
		return (*tokens)[role]
	}
	return ""
}

// RoleOf returns the least role that has the token.
func (s *Store) RoleOf(token string) Role {
	given := sha256.Sum256([]byte(token))
	for role := Observer; role <= Manager && token != ""; role++ {
		known := sha256.Sum256([]byte(s.Token(role)))
		if subtle.ConstantTimeCompare(given[:], known[:]) == 1 {
			return role
		}
	}
	return s.gatewayRole(given)
}

// TLSConfig serves whichever certificate is the newest, except to a client that asks for another pod than podUID.
func (s *Store) TLSConfig(podUID string) *tls.Config {
	isOtherPod := func(offer string) bool {
		wanted, isPod := strings.CutPrefix(offer, podspec.PodProtocolPrefix)
		return isPod && wanted != podUID
	}
	return &tls.Config{
		MinVersion: tls.VersionTLS12,
		NextProtos: []string{"http/1.1"},
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			if slices.ContainsFunc(hello.SupportedProtos, isOtherPod) {
				return nil, nil // The client gets the alert "unrecognized name".
			}
			return s.certificate.Load(), nil
		},
	}
}
