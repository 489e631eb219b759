package cli

import (
	"strings"
	"testing"
)

func TestALimitIsReadAsTypedAndNeverAsNone(t *testing.T) {
	for text, want := range map[string]int64{
		"80000": 80000, "500k": 500_000, "1.5M": 1_500_000,
		"0": 0, "-1": 0, "": 0, "1500m": 0, "2m": 0, "1,000": 0, "1e30": 0, "9007199254740992": 0,
	} {
		if got, err := parseTokens(text); got != want || (err == nil) != (want > 0) {
			t.Errorf("%q tokens: got %d, %v", text, got, err)
		}
	}
	for text, want := range map[string]float64{"2.50": 2.5, "$5": 5, "0": 0, "": 0, "2,50": 0, "0.0000001": 0, "NaN": 0, "Inf": 0} {
		if got, err := parseCost(text); got != want || (err == nil) != (want > 0) {
			t.Errorf("%q dollars: got %v, %v", text, got, err)
		}
	}
}

func TestADestinationOpensNoMoreThanItNames(t *testing.T) {
	for text, want := range map[string]string{
		"10.0.0.0/8": "10.0.0.0/8", "10.0.0.0/8:443": "10.0.0.0/8 443", "10.2.0.7": "10.2.0.7/32",
		"fd00::1:443": "fd00::1:443/128", "[fd00::1]": "fd00::1/128", "[fd00::1]:443": "fd00::1/128 443", "fd00::/8": "fd00::/8", "fd00::/8:53": "fd00::/8 53",
	} {
		to, err := parseDestination(text)
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		got := to.IPBlock.CIDR
		for _, port := range to.Ports {
			got += " " + port.Port.String()
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
	for text, mention := range map[string]string{
		"10.2.0.7/8": "10.0.0.0/8", "10.2.0.7:": "port", "10.2.0.7:0": "port", "10.2.0.7:65536": "port", "namespace/": "namespace/NAME", "": "an address",
	} {
		if _, err := parseDestination(text); err == nil || !strings.Contains(err.Error(), mention) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}
