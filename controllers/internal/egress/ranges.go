package egress

import (
	"net/netip"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// privateRanges are the addresses that are not the internet's.
var privateRanges = prefixes(
	"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7",
	// Link-local, where most clouds serve the node's credentials.
	"169.254.0.0/16", "fe80::/10",
	// Reserved for other uses, and given to pods or to a cloud's own services all the same.
	"100.64.0.0/10", "192.0.0.0/24", "198.18.0.0/15", "240.0.0.0/4",
	// Multicast.
	"224.0.0.0/4",
	// Azure's host agent has a public address.
	"168.63.129.16/32",
)

var (
	// nat64 is how a cluster with only IPv6 reaches IPv4 addresses, private ones too.
	nat64 = netip.MustParsePrefix("64:ff9b::/96")
	// Of IPv6, only 2000::/3 is routed on the internet.
	internetRanges = append(prefixes("0.0.0.0/0", "2000::/3"), nat64)
)

func prefixes(texts ...string) []netip.Prefix {
	var result []netip.Prefix
	for _, text := range texts {
		result = append(result, netip.MustParsePrefix(text))
	}
	return result
}

func closedRanges(more []netip.Prefix) []netip.Prefix {
	closed := slices.Clone(privateRanges)
	for _, prefix := range more {
		closed = append(closed, prefix.Masked())
	}
	return closed
}

// internet never returns a rule with no peer, which would open everything: no closed range covers all of IPv4.
func internet(closed []netip.Prefix) networkingv1.NetworkPolicyEgressRule {
	closed = slices.Concat(closed, throughNAT64(closed))
	var rule networkingv1.NetworkPolicyEgressRule
	for _, whole := range internetRanges {
		if slices.ContainsFunc(closed, func(part netip.Prefix) bool { return part.Overlaps(whole) && part.Bits() <= whole.Bits() }) {
			continue
		}
		block := &networkingv1.IPBlock{CIDR: whole.String()}
		for _, part := range closed {
			if part.Overlaps(whole) {
				block.Except = append(block.Except, part.String())
			}
		}
		rule.To = append(rule.To, networkingv1.NetworkPolicyPeer{IPBlock: block})
	}
	return rule
}

func throughNAT64(ranges []netip.Prefix) []netip.Prefix {
	var mapped []netip.Prefix
	for _, prefix := range ranges {
		if prefix.Addr().Is4() {
			address := nat64.Addr().As16()
			copy(address[nat64.Bits()/8:], prefix.Addr().AsSlice())
			mapped = append(mapped, netip.PrefixFrom(netip.AddrFrom16(address), nat64.Bits()+prefix.Bits()))
		}
	}
	return mapped
}

// privateDNS opens resolvers in pods, on the node and in the cloud's network, but no way out to the internet.
func privateDNS(closed []netip.Prefix) networkingv1.NetworkPolicyEgressRule {
	rule := networkingv1.NetworkPolicyEgressRule{
		To:    []networkingv1.NetworkPolicyPeer{{NamespaceSelector: &metav1.LabelSelector{}, PodSelector: NotSessions()}},
		Ports: tcpAndUDP(dnsPort),
	}
	for _, prefix := range closed {
		rule.To = append(rule.To, networkingv1.NetworkPolicyPeer{IPBlock: &networkingv1.IPBlock{CIDR: prefix.String()}})
	}
	return rule
}
