package egress

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/internal/gitremote"
)

// annotationServices lists the addresses that a pod was started for. They stay open while it runs, though
// the spec may name others by then. A pod without it is from a release that did not limit egress.
const annotationServices = "pi-operator.dev/services"

// maxAddresses bounds the addresses of a pod.
const maxAddresses = 64

// Address is a host and port of the form that a Service's has.
type Address struct {
	Service types.NamespacedName
	Port    int32
	// Short is set for NAME.NAMESPACE, which is as likely a host on the internet.
	Short bool
}

func (a Address) String() string {
	suffix := ".svc"
	if a.Short {
		suffix = ""
	}
	return fmt.Sprintf("%s.%s%s:%d", a.Service.Name, a.Service.Namespace, suffix, a.Port)
}

var (
	// A StatefulSet's pod has its own name before the Service's, and the cluster's domain may follow.
	longHost  = regexp.MustCompile(`^(?:[-a-z0-9]+\.)?([-a-z0-9]{1,63})\.([a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?)\.svc(?:\.|$)`)
	shortHost = regexp.MustCompile(`^([-a-z0-9]{1,63})\.([-a-z0-9]{1,63})$`)
	// baseURL finds a provider in a script that writes models.json, whichever way it quotes.
	baseURL = regexp.MustCompile(`\bbaseUrl[\\"']*\s*[:=]\s*[\\"']*(https?://[-.:\w]+)`)

	defaultPorts = map[string]string{"http": "80", "https": "443", "git": "9418"}
)

// Addresses returns those of a session's model and git host that may be Services. urls are the ones in its
// variables and files.
func Addresses(spec *v1alpha1.PiSessionSpec, urls []string) []Address {
	var named []string
	if git := spec.Workspace.Git; git != nil {
		if remote, ok := gitremote.Parse(git.URL); ok {
			named = append(named, remote.Address())
		} else {
			named = append(named, git.URL)
		}
	}
	for _, step := range spec.Pi.Setup {
		for _, match := range baseURL.FindAllStringSubmatch(strings.Join(step.Command, " "), maxAddresses) {
			named = append(named, match[1])
		}
	}
	return parseAll(append(named, urls...))
}

// Annotate notes the addresses on a pod that is about to be created.
func Annotate(pod *corev1.Pod, addresses []Address) {
	var texts []string
	for _, address := range addresses {
		texts = append(texts, address.String())
	}
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, annotationServices, strings.Join(texts, ","))
}

// OfPod returns what Annotate noted, or false for a pod from a release that did not limit egress.
func OfPod(pod *corev1.Pod) ([]Address, bool) {
	text, found := pod.Annotations[annotationServices]
	return parseAll(strings.Split(text, ",")), found
}

func parseAll(texts []string) []Address {
	var addresses []Address
	for _, text := range texts {
		address, ok := parse(text)
		if ok && len(addresses) < maxAddresses && !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// parse takes a URL, or HOST:PORT as a proxy's variable may have it.
func parse(text string) (Address, bool) {
	if !strings.Contains(text, "://") {
		text = "http://" + strings.TrimSpace(text)
	}
	parsed, err := url.Parse(strings.TrimSpace(text))
	if err != nil {
		return Address{}, false
	}
	port, err := strconv.ParseUint(cmp.Or(parsed.Port(), defaultPorts[parsed.Scheme]), 10, 16)
	if err != nil || port == 0 {
		return Address{}, false
	}
	host := strings.ToLower(parsed.Hostname())
	for _, form := range []*regexp.Regexp{longHost, shortHost} {
		if match := form.FindStringSubmatch(host); match != nil {
			service := types.NamespacedName{Name: match[1], Namespace: match[2]}
			return Address{Service: service, Port: int32(port), Short: form == shortHost}, true
		}
	}
	return Address{}, false
}

// Service is what is known of the Service at an address.
type Service struct {
	Address
	// Spec is nil if the Service does not exist, or is Hidden.
	Spec *corev1.ServiceSpec
	// Hidden is set if the manager may not read the Service's namespace.
	Hidden bool
}

// open returns a rule for the Service's pods, since a policy sees a connection only after the Service's
// address has been translated.
func (s Service) open() (rule networkingv1.NetworkPolicyEgressRule, description string, _ error) {
	peer := networkingv1.NetworkPolicyPeer{NamespaceSelector: Namespace(s.Service.Namespace), PodSelector: NotSessions()}
	port, served := s.podPort()
	switch {
	case s.Hidden:
		description = fmt.Sprintf("port %d in the namespace %s, whose Services the manager can't read", s.Port, s.Service.Namespace)
	case s.Spec == nil:
		return rule, "", fmt.Errorf("%s is closed: there is no such Service", s.Address)
	case len(s.Spec.Selector) == 0 || s.Spec.Type == corev1.ServiceTypeExternalName:
		return rule, "", fmt.Errorf("%s selects no pods; if it leads to a private address, list that in spec.network.to", s.Address)
	case !served:
		return rule, "", fmt.Errorf("%s is closed: the Service has no such TCP port", s.Address)
	default:
		peer.PodSelector.MatchLabels = s.Spec.Selector
		description = s.String()
	}
	return networkingv1.NetworkPolicyEgressRule{To: []networkingv1.NetworkPolicyPeer{peer}, Ports: tcp(port)}, description, nil
}

func (s Service) podPort() (port intstr.IntOrString, served bool) {
	// The name of a headless Service leads straight to its pods.
	if s.Spec == nil || s.Spec.ClusterIP == corev1.ClusterIPNone {
		return intstr.FromInt32(s.Port), true
	}
	for _, port := range s.Spec.Ports {
		if port.Port == s.Port && port.Protocol == corev1.ProtocolTCP {
			return port.TargetPort, true
		}
	}
	return intstr.IntOrString{}, false
}
