package bridgetest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"time"
)

// The tokens that a Pod's bridge starts with.
const (
	WriterToken   = "writer-token-for-tests-0123456789abcdef"
	ObserverToken = "observer-token-for-tests-0123456789abcdef"
	ManagerToken  = "manager-token-for-tests-0123456789abcdef"
)

// Credentials is the folder that `pi-bridge serve --credentials` reads.
type Credentials struct {
	Dir string
	// CA is the PEM that verifies the certificate, which is for localhost and 127.0.0.1.
	CA []byte

	t T
}

// NewCredentials fills dir with a certificate and the three tokens.
func NewCredentials(t T, dir string) *Credentials {
	t.Helper()
	Must(t, os.MkdirAll(dir, 0o700))
	c := &Credentials{Dir: dir, t: t}
	c.Write("writer-token", []byte(WriterToken))
	c.Write("observer-token", []byte(ObserverToken))
	c.Write("manager-token", []byte(ManagerToken))
	c.Renew()
	return c
}

// Renew replaces the certificate and the CA. Clients that were made before trust only the old one.
func (c *Credentials) Renew() {
	c.t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Must(c.t, err)
	template := &x509.Certificate{
		DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
	}
	template.Subject.CommonName = "localhost"
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	Must(c.t, err)
	encodedKey, err := x509.MarshalPKCS8PrivateKey(key)
	Must(c.t, err)
	c.CA = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	c.Write("tls.key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encodedKey}))
	c.Write("tls.crt", c.CA)
}

// Write replaces one file in one step, as the kubelet does.
func (c *Credentials) Write(name string, content []byte) {
	c.t.Helper()
	draft := filepath.Join(c.Dir, ".draft")
	Must(c.t, os.WriteFile(draft, content, 0o600))
	Must(c.t, os.Rename(draft, filepath.Join(c.Dir, name)))
}
