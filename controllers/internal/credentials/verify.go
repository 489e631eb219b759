package credentials

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
)

// rootsOf returns what clients are given to verify the user's certificate.
func rootsOf(custom Data) []byte {
	if roots := custom[v1alpha1.SecretKeyCA]; len(roots) > 0 {
		return roots
	}
	return custom[corev1.TLSCertKey]
}

// verifyChain checks the user's certificate as a client would, under any name. The chain starts with that certificate.
func verifyChain(custom Data, now time.Time) ([]*x509.Certificate, error) {
	pair, err := tls.X509KeyPair(custom[corev1.TLSCertKey], custom[corev1.TLSPrivateKeyKey])
	if err != nil {
		return nil, err
	}
	if len(pair.Leaf.DNSNames)+len(pair.Leaf.IPAddresses) == 0 {
		return nil, errors.New("it has no subject alternative name")
	}
	options := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool(), CurrentTime: now}
	options.Roots.AppendCertsFromPEM(rootsOf(custom))
	options.Intermediates.AppendCertsFromPEM(custom[corev1.TLSCertKey])
	chains, err := pair.Leaf.Verify(options)
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		// The library's message has the current time, and would change the status at each look.
		return nil, fmt.Errorf("it is valid only from %s to %s", invalid.Cert.NotBefore.Format(time.RFC3339), invalid.Cert.NotAfter.Format(time.RFC3339))
	}
	if err != nil {
		return nil, err
	}
	return chains[0], nil
}

// expiry returns the first second in which a chain no longer verifies.
func expiry(chain []*x509.Certificate) time.Time {
	first := slices.MinFunc(chain, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
	return first.NotAfter.Add(time.Second)
}
