package egress

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/yaml"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/internal/config"
)

// No test here sends anything: they read the rules.

func decode[T any](t *testing.T, text string) T {
	t.Helper()
	var value T
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func defaults(mode v1alpha1.Egress) Facts {
	return Facts{Config: config.Default().NetworkPolicy, Spec: v1alpha1.NetworkSpec{Egress: mode}}
}

// reaches reads a plan as a network plugin does, for a host that is no pod.
func reaches(plan Plan, target string) bool {
	to := netip.MustParseAddrPort(target)
	within := func(cidr string) bool { return netip.MustParsePrefix(cidr).Contains(to.Addr()) }
	hasAddress := func(peer networkingv1.NetworkPolicyPeer) bool {
		return peer.IPBlock != nil && within(peer.IPBlock.CIDR) && !slices.ContainsFunc(peer.IPBlock.Except, within)
	}
	hasPort := func(port networkingv1.NetworkPolicyPort) bool { return port.Port.IntValue() == int(to.Port()) }
	return !plan.Managed || slices.ContainsFunc(plan.Rules, func(rule networkingv1.NetworkPolicyEgressRule) bool {
		return (rule.To == nil || slices.ContainsFunc(rule.To, hasAddress)) && (rule.Ports == nil || slices.ContainsFunc(rule.Ports, hasPort))
	})
}

func TestWhatEachModeOpens(t *testing.T) {
	internet, listed, unmanaged := Decide(defaults("")), Decide(defaults(v1alpha1.EgressListed)), Decide(defaults(v1alpha1.EgressUnmanaged))
	expect := func(underInternet, underListed bool, targets ...string) {
		t.Helper()
		for _, target := range targets {
			got := []bool{reaches(internet, target), reaches(listed, target), reaches(unmanaged, target)}
			if !slices.Equal(got, []bool{underInternet, underListed, true}) {
				t.Errorf("%s is open under Internet, Listed and Unmanaged: %v", target, got)
			}
		}
	}
	// The clouds' own services.
	expect(false, false, "169.254.169.254:80", "169.254.169.252:988", "169.254.170.23:80", "168.63.129.16:80", "100.100.100.200:80", "192.0.0.192:80",
		"[fd00:ec2::254]:80", "[fd20:ce::254]:80", "[64:ff9b::a9fe:a9fe]:80", "[::ffff:169.254.169.254]:80")
	expect(false, false, "10.96.0.1:443", "172.31.255.255:22", "192.168.1.1:80", "240.1.0.1:80", "[fe80::1]:80", "[64:ff9b::10.0.0.1]:80")
	expect(true, false, "203.0.113.5:443", "172.32.0.1:22", "203.0.113.5:53", "[2001:db8::1]:443", "[64:ff9b::203.0.113.5]:443")
	// Resolvers: on the node, the cloud's, and the cluster's.
	expect(true, true, "169.254.20.10:53", "169.254.169.254:53", "168.63.129.16:53", "10.96.0.10:53", "[fd00::a]:53")
}

func TestTheChartAndTheSpecBothOpenMore(t *testing.T) {
	g, f := NewWithT(t), defaults("")
	f.Config = decode[config.NetworkPolicy](t, `{enabled: true, egress: Listed, to: [{ipBlock: {cidr: 169.254.169.254/32}, ports: [{port: 80}]}],
  privateRanges: [203.0.113.9/24, "2001:db8::/32", "64:ff9b::/32"]}`)
	f.Spec = decode[v1alpha1.NetworkSpec](t, `{to: [{ipBlock: {cidr: 10.1.0.0/16}}]}`)
	for _, mode := range []v1alpha1.Egress{"", v1alpha1.EgressInternet} {
		f.Spec.Egress = mode
		plan := Decide(f)
		for target, open := range map[string]bool{
			"169.254.169.254:80": true, "169.254.169.254:81": false, "10.1.2.3:22": true, "10.2.0.1:22": false, "198.51.100.1:443": mode != "",
			"203.0.113.5:443": false, "[2001:db8::1]:443": false, "[64:ff9b::198.51.100.1]:443": false,
		} {
			g.Expect(reaches(plan, target)).To(Equal(open), "%s under %q", target, plan.Reason)
		}
	}
}

func TestBesideAnotherPolicyOnlyTheSpecsListIsAdded(t *testing.T) {
	g, f := NewWithT(t), defaults(v1alpha1.EgressInternet)
	f.Config.To = decode[[]v1alpha1.Destination](t, `[{ipBlock: {cidr: 10.2.0.0/16}}]`)
	f.Services = []Service{{Hidden: true}}
	f.Others = []*networkingv1.NetworkPolicy{{}}
	g.Expect(Decide(f)).To(And(HaveField("Managed", true), HaveField("Rules", BeEmpty())))
	f.Spec.To = decode[[]v1alpha1.Destination](t, `[{ipBlock: {cidr: 10.1.0.0/16}}]`)
	g.Expect(Decide(f).Rules).To(Equal(decode[[]networkingv1.NetworkPolicyEgressRule](t, `[{to: [{ipBlock: {cidr: 10.1.0.0/16}}]}]`)))

	for rule, limited := range map[string]bool{
		`{}`:                                                             false,
		`{to: [{ipBlock: {cidr: 0.0.0.0/0}}]}`:                           false,
		`{ports: [{port: 443}, {port: 80}]}`:                             false,
		`{ports: [{port: 1, endPort: 1024}]}`:                            false,
		`{ports: [{protocol: TCP}]}`:                                     false,
		`{ports: [{protocol: UDP}, {port: 443}, {port: http}]}`:          true,
		`{to: [{ipBlock: {cidr: 0.0.0.0/0, except: [169.254.0.0/16]}}]}`: true,
		`{to: [{namespaceSelector: {}}]}`:                                true,
	} {
		other := decode[networkingv1.NetworkPolicy](t, "spec: {egress: ["+rule+"]}")
		f.Others = []*networkingv1.NetworkPolicy{{}, &other}
		g.Expect(Decide(f).Limited).To(Equal(limited), rule)
	}
}

func TestAServiceIsKnownByEachFormOfItsName(t *testing.T) {
	g := NewWithT(t)
	found := func(spec string, urls ...string) string {
		return fmt.Sprint(Addresses(new(decode[v1alpha1.PiSessionSpec](t, spec)), urls))
	}
	for url, want := range map[string]string{
		"http://vllm.models.svc:8000/v1":             "[vllm.models.svc:8000]",
		"https://VLLM.models.svc.cluster.local./v1":  "[vllm.models.svc:443]",
		"http://vllm-0.vllm.models.svc.example.test": "[vllm.models.svc:80]",
		"http://vllm.models/v1":                      "[vllm.models:80]",
		"user:secret@proxy.egress.svc:3128\n":        "[proxy.egress.svc:3128]",
		"https://api.example.com/a.b.svc":            "[]",
		"https://a.b.svcs.example.com":               "[]",
		"http://a.b.svc@api.example.com":             "[]",
		"http://10.0.0.1:8000":                       "[]",
		"http://vllm.models.svc:70000":               "[]",
		"http://vllm:8000":                           "[]",
		"":                                           "[]",
	} {
		g.Expect(found("{}", url, url)).To(Equal(want), url)
	}
	for url, port := range map[string]int{"git@git.forge.svc:team/shop": 22, "ssh://git.forge.svc:2222/shop": 2222, "git://git.forge.svc/shop": 9418} {
		g.Expect(found("workspace: {git: {url: '" + url + "'}}")).To(Equal(fmt.Sprintf("[git.forge.svc:%d]", port)))
	}
	g.Expect(found(`pi: {setup: [{name: a, command: [sh, -c, 'curl http://db.data.svc; echo "{\"baseUrl\": \"http://vllm.models.svc:8000/v1\"}"']}]}`)).
		To(Equal("[vllm.models.svc:8000]"))
}

func TestAPodKeepsALimitedNumberOfAddresses(t *testing.T) {
	g, pod := NewWithT(t), &corev1.Pod{}
	urls := []string{"http://vllm.models"}
	for i := range maxAddresses {
		urls = append(urls, fmt.Sprintf("http://m%d.models.svc", i))
	}
	addresses := Addresses(&v1alpha1.PiSessionSpec{}, urls)
	Annotate(pod, addresses)
	noted, _ := OfPod(pod)
	g.Expect(noted).To(And(HaveLen(maxAddresses), Equal(addresses)))
}

func TestAServiceIsOpenedByItsPodsAndTheirPort(t *testing.T) {
	g := NewWithT(t)
	address, _ := parse("vllm.models.svc:80")
	const ports = "ports: [{port: 80, protocol: UDP, targetPort: 1}, {port: 80, protocol: TCP, targetPort: web}]"
	service := func(spec string) Service {
		return Service{Address: address, Spec: new(decode[corev1.ServiceSpec](t, "{"+spec+"}"))}
	}
	rule := func(labels, port string) networkingv1.NetworkPolicyEgressRule {
		return decode[networkingv1.NetworkPolicyEgressRule](t, fmt.Sprintf(`{ports: [{protocol: TCP, port: %s}], to: [{
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: models}},
  podSelector: {matchLabels: %s, matchExpressions: [{key: pi-operator.dev/session, operator: DoesNotExist}]}}]}`, port, labels))
	}
	plan := func(service Service) Plan {
		f := defaults("")
		f.Services = []Service{service}
		return Decide(f)
	}
	g.Expect(plan(service("selector: {app: vllm}, " + ports)).Rules).To(ContainElement(rule("{app: vllm}", "web")))
	g.Expect(plan(service("clusterIP: None, selector: {app: vllm}, " + ports)).Rules).To(ContainElement(rule("{app: vllm}", "80")))
	g.Expect(plan(Service{Address: address, Hidden: true}).Rules).To(ContainElement(rule("null", "80")))

	for _, closed := range []Service{{Address: address}, service(ports), service("selector: {app: vllm}"), service("type: ExternalName, selector: {app: vllm}, " + ports)} {
		g.Expect(plan(closed)).To(And(HaveField("Rules", Decide(defaults("")).Rules), HaveField("Message", HavePrefix("vllm.models.svc:80 "))))
	}
}
