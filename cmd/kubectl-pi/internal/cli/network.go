package cli

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
)

// parseDestination reads an address, a CIDR range or namespace/NAME, each with a TCP port or without.
func parseDestination(text string) (to v1alpha1.Destination, err error) {
	peer, port, hasPort := cutPort(text)
	if hasPort {
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 {
			return to, fmt.Errorf("the port must be a number from 1 to 65535, and is %q", port)
		}
		to.Ports = []networkingv1.NetworkPolicyPort{{Port: new(intstr.FromInt32(int32(number)))}}
	}
	to.NetworkPolicyPeer, err = parsePeer(peer)
	return to, err
}

// cutPort leaves the colons of an IPv6 address alone. As in a URL, that needs brackets if a port follows.
func cutPort(text string) (peer, port string, found bool) {
	at := strings.LastIndex(text, ":")
	if _, err := netip.ParseAddr(text); err == nil || at <= strings.LastIndexAny(text, "/]") {
		return text, "", false
	}
	return text[:at], text[at+1:], true
}

func parsePeer(text string) (peer networkingv1.NetworkPolicyPeer, err error) {
	if name, ok := strings.CutPrefix(text, "namespace/"); ok && len(validation.IsDNS1123Label(name)) == 0 {
		peer.NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: name}}
		return peer, nil
	}
	if address, err := netip.ParseAddr(strings.Trim(text, "[]")); err == nil {
		text = netip.PrefixFrom(address, address.BitLen()).String()
	}
	block, err := netip.ParsePrefix(text)
	if err != nil {
		return peer, errors.New("must be an address, a CIDR range or namespace/NAME, since a NetworkPolicy can't name a host")
	}
	if block != block.Masked() {
		return peer, fmt.Errorf("give either the address %s or the range %s", block.Addr(), block.Masked())
	}
	peer.IPBlock = &networkingv1.IPBlock{CIDR: block.String()}
	return peer, nil
}
