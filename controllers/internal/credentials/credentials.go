// Package credentials fills a session's three Secrets, keeping whatever in them is still good.
package credentials

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
)

// KeyManagerToken holds the manager's token in the bridge's Secret.
const KeyManagerToken = "manager-token"

// KeyGatewayDigests holds the digests of the gateway's tokens in the bridge's Secret. It is there, and empty, without a
// gateway too, so that turning one on needs no new pod.
const KeyGatewayDigests = "gateway-digests"

// badCertificateRecheck is how often to look again at a user's certificate, which may just not be valid yet.
const badCertificateRecheck = time.Minute

// Data is the content of a Secret.
type Data = map[string][]byte

// Access is what a client needs to reach a bridge.
type Access struct {
	// CA verifies the bridge's certificate under ServerName.
	CA         []byte
	ServerName string
	// Token is the manager's.
	Token string
	// RenewAt is when FillBridgeSecret must be called again.
	RenewAt time.Time
	// CertificateError says why a client that follows the writer's Secret would not accept the user's own certificate.
	CertificateError error
}

// FillBridgeSecret brings the data of the bridge's Secret up to date. The certificate is custom, the content
// of the user's own Secret, or else one issued for hosts. It is the latter too if the manager could not verify custom, so
// that the session can still be closed.
func FillBridgeSecret(data, custom Data, hosts []string, now time.Time) (Access, error) {
	access := Access{Token: ensureToken(data, KeyManagerToken), ServerName: hosts[0]}
	var recheck time.Time
	if custom != nil {
		chain, err := verifyChain(custom, now)
		if err == nil {
			access.RenewAt = expiry(chain)
			if chain[0].VerifyHostname(hosts[0]) != nil {
				access.CertificateError = fmt.Errorf("its certificate lacks the name %s, which clients check; add it to the certificate's DNS names", hosts[0])
			}
			// It is copied rather than mounted, so that a change needs no new pod.
			data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey] = custom[corev1.TLSCertKey], custom[corev1.TLSPrivateKeyKey]
			access.CA, access.ServerName = rootsOf(custom), serverName(chain[0], hosts[0])
			return access, nil
		}
		access.CertificateError = fmt.Errorf("no client would accept its certificate, so the bridge serves one of the manager's: %w", err)
		recheck = now.Add(badCertificateRecheck)
	}
	var err error
	access.RenewAt, err = renew(data, hosts, now)
	access.RenewAt = cmp.Or(recheck, access.RenewAt)
	access.CA = data[keyCACert]
	return access, err
}

// AccessFromSecret returns the access that the bridge's Secret gives by itself, for when the session's spec is gone.
func AccessFromSecret(data Data, host string) (Access, error) {
	pair, err := tls.X509KeyPair(data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey])
	if err != nil {
		return Access{}, err
	}
	return Access{CA: data[corev1.TLSCertKey], ServerName: serverName(pair.Leaf, host), Token: string(data[KeyManagerToken])}, nil
}

// CheckCertificate says why the content of a user's Secret can't be served.
func CheckCertificate(custom Data) error {
	if _, err := tls.X509KeyPair(custom[corev1.TLSCertKey], custom[corev1.TLSPrivateKeyKey]); err != nil {
		return fmt.Errorf("its tls.crt and tls.key must be a certificate and its key, in PEM: %w", err)
	}
	return nil
}

// serverName prefers host. The manager dials the pod's address, so any of the certificate's names will do for it.
func serverName(leaf *x509.Certificate, host string) string {
	switch {
	case leaf.VerifyHostname(host) == nil:
	case len(leaf.DNSNames) > 0:
		return strings.Replace(leaf.DNSNames[0], "*", "any", 1)
	case len(leaf.IPAddresses) > 0:
		return leaf.IPAddresses[0].String()
	}
	return host
}

// FillRoleSecret brings the data of the writer's or the observers' Secret up to date. A token that the user
// put there stays. url is empty for a session with no Service.
func FillRoleSecret(data Data, url string, access Access) {
	ensureToken(data, v1alpha1.SecretKeyToken)
	if url == "" {
		delete(data, v1alpha1.SecretKeyURL)
	} else {
		data[v1alpha1.SecretKeyURL] = []byte(url)
	}
	data[v1alpha1.SecretKeyCA] = slices.Clone(access.CA)
}

func ensureToken(data Data, key string) string {
	// A token typed by hand often ends in a line feed, which no header can carry.
	data[key] = bytes.TrimSpace(data[key])
	if len(data[key]) == 0 {
		data[key] = []byte(rand.Text() + rand.Text())
	}
	return string(data[key])
}
