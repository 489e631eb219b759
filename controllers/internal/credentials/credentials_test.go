package credentials

import (
	"crypto/tls"
	"crypto/x509"
	"maps"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

var (
	hosts = []string{"s.ns.svc", "localhost"}
	start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
)

func verify(data Data, ca []byte, name string, now time.Time) error {
	pair, err := tls.X509KeyPair(data["tls.crt"], data["tls.key"])
	if err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: name, CurrentTime: now})
	return err
}

func fill(g Gomega, data, custom Data, now time.Time) Access {
	access, err := FillBridgeSecret(data, custom, hosts, now)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(verify(data, access.CA, access.ServerName, now)).To(Succeed())
	return access
}

func TestRenewalsComeOnTimeAndKeepOldClientsWorking(t *testing.T) {
	g, data := NewWithT(t), Data{}
	first := fill(g, data, nil, start)
	g.Expect(verify(data, first.CA, "127.0.0.1", start)).To(Succeed())
	access := first
	for access.RenewAt.Before(start.Add(caLifetime)) {
		before, due := maps.Clone(data), access.RenewAt
		fill(g, data, nil, due.Add(-time.Second))
		g.Expect(data).To(Equal(before))
		access = fill(g, data, nil, due)
		g.Expect(access.RenewAt).To(BeTemporally(">", due))
		g.Expect(verify(data, first.CA, hosts[0], due)).To(Succeed())
	}
	g.Expect(access.CA).NotTo(Equal(first.CA))
	g.Expect(access.Token).To(Equal(first.Token))
}

func TestAnyDamagedKeyIsMended(t *testing.T) {
	for _, key := range []string{"tls.crt", "tls.key", keyCACert, keyCAKey} {
		g, data := NewWithT(t), Data{}
		fill(g, data, nil, start)
		data[key] = []byte("damaged")
		fill(g, data, nil, start)
	}
}

func TestUsersCertificateIsServedUnderOneOfItsNamesAndCanBeGivenUp(t *testing.T) {
	g, custom, data := NewWithT(t), Data{}, Data{}
	g.Expect(FillBridgeSecret(custom, nil, []string{"*.example.com"}, start)).Error().NotTo(HaveOccurred())
	own := fill(g, data, nil, start)
	g.Expect(fill(g, data, custom, start).ServerName).To(Equal("any.example.com"))
	delete(custom, "ca.crt")
	g.Expect(fill(g, data, custom, start).CA).To(Equal(custom["tls.crt"]))
	g.Expect(fill(g, data, nil, start).CA).To(Equal(own.CA))
}

func TestEachRoleGetsItsOwnTokenAndKeepsTheUsers(t *testing.T) {
	g, a, b, typed := NewWithT(t), Data{}, Data{"token": []byte(" ")}, Data{"token": []byte("typed\r\n")}
	for _, data := range []Data{a, b, typed} {
		FillRoleSecret(data, "https://s", Access{})
	}
	g.Expect(b["token"]).To(And(HaveLen(52), Not(Equal(a["token"]))))
	g.Expect(typed["token"]).To(BeEquivalentTo("typed"))
}

func TestUsersCertificateMustNameTheService(t *testing.T) {
	for name, fit := range map[string]bool{"s.ns.svc": true, "*.ns.svc": true, "s.ns.svc.cluster.local": false, "pi.example.com": false} {
		g, custom, data := NewWithT(t), Data{}, Data{}
		g.Expect(FillBridgeSecret(custom, nil, []string{name}, start)).Error().NotTo(HaveOccurred())
		unfit := fill(g, data, custom, start).CertificateError
		g.Expect(data["tls.crt"]).To(Equal(custom["tls.crt"]), "it is served either way")
		if fit {
			g.Expect(unfit).NotTo(HaveOccurred(), name)
		} else {
			g.Expect(unfit).To(MatchError(ContainSubstring("lacks the name s.ns.svc")), name)
		}
	}
}

func TestUsersCertificateThatDoesNotVerifyLeavesTheBridgeWithinReach(t *testing.T) {
	g, custom, data := NewWithT(t), Data{}, Data{}
	fill(g, custom, nil, start)
	expired := fill(g, data, custom, start).RenewAt
	g.Expect(fill(g, data, custom, expired.Add(-time.Second)).CertificateError).NotTo(HaveOccurred())
	g.Expect(fill(g, data, custom, expired).CertificateError).To(MatchError(ContainSubstring("valid only from")))

	custom["ca.crt"] = fill(g, Data{}, nil, start).CA
	g.Expect(fill(g, Data{}, custom, start).CertificateError).To(MatchError(ContainSubstring("unknown authority")))
}
