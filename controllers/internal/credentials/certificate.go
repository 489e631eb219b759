package credentials

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Each session has a CA of its own, so that a renewal changes nothing for a client that has read ca.crt.
const (
	keyCACert = "ca.crt"
	keyCAKey  = "ca.key"

	caLifetime   = 10 * 365 * 24 * time.Hour
	leafLifetime = 365 * 24 * time.Hour
	clockSkew    = time.Hour
)

// renew issues what is missing, damaged or in the last third of its life, and returns when to look again.
func renew(data Data, hosts []string, now time.Time) (time.Time, error) {
	ca, err := tls.X509KeyPair(data[keyCACert], data[keyCAKey])
	if err != nil || !now.Before(renewalTime(ca.Leaf)) {
		template := &x509.Certificate{
			Subject:  pkix.Name{Organization: []string{"pi-operator"}, CommonName: "session CA"},
			KeyUsage: x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
		}
		// The key stays, if there is one, so the old ca.crt verifies new certificates until it expires.
		key, _ := ca.PrivateKey.(crypto.Signer)
		ca, err = issue(data, keyCACert, keyCAKey, withLifetime(template, now, caLifetime), key, nil)
		if err != nil {
			return time.Time{}, fmt.Errorf("issue the session's CA: %w", err)
		}
	}

	leaf, err := tls.X509KeyPair(data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey])
	if err != nil || !now.Before(renewalTime(leaf.Leaf)) ||
		!bytes.Equal(leaf.Leaf.AuthorityKeyId, ca.Leaf.SubjectKeyId) || !slices.Equal(leaf.Leaf.DNSNames, hosts) {
		template := &x509.Certificate{
			Subject:  pkix.Name{Organization: []string{"pi-operator"}, CommonName: "bridge"},
			KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
			DNSNames: hosts, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
		}
		leaf, err = issue(data, corev1.TLSCertKey, corev1.TLSPrivateKeyKey, withLifetime(template, now, leafLifetime), nil, &ca)
		if err != nil {
			return time.Time{}, fmt.Errorf("issue the bridge's certificate: %w", err)
		}
	}
	return slices.MinFunc([]time.Time{renewalTime(ca.Leaf), renewalTime(leaf.Leaf)}, time.Time.Compare), nil
}

func renewalTime(cert *x509.Certificate) time.Time {
	return cert.NotAfter.Add(-cert.NotAfter.Sub(cert.NotBefore) / 3)
}

func withLifetime(template *x509.Certificate, now time.Time, lifetime time.Duration) *x509.Certificate {
	template.NotBefore, template.NotAfter = now.Add(-clockSkew), now.Add(lifetime)
	return template
}

// issue stores a certificate and its key in data. With no key it makes one; with no CA it signs itself.
func issue(data Data, certName, keyName string, template *x509.Certificate, key crypto.Signer, ca *tls.Certificate) (tls.Certificate, error) {
	if key == nil {
		var err error
		key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		if err != nil {
			return tls.Certificate{}, err
		}
	}
	if ca == nil {
		ca = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, ca.Leaf, key.Public(), ca.PrivateKey)
	if err != nil {
		return tls.Certificate{}, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return tls.Certificate{}, err
	}
	data[certName] = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	data[keyName] = pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})
	return tls.X509KeyPair(data[certName], data[keyName])
}
