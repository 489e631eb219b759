package foreign

import (
	"testing"

	"sigs.k8s.io/yaml"
)

func TestWhichPoliciesLimitAPod(t *testing.T) {
	ciliumOf := func(labels string) string {
		return "spec: {egress: [{}], endpointSelector: {matchLabels: {" + labels + "}}}"
	}
	calicoOf := func(selector string) string { return "spec:\n  types: [Egress]\n  selector: |-\n    " + selector }
	const denies = "egress: [{action: Allow}, {action: Deny}]"
	for _, group := range []struct {
		subjects func(map[string]any) selector
		policies map[string]match
	}{
		{decoded(ciliumSubjects), map[string]match{
			ciliumOf(""):                                  yes,
			ciliumOf("'k8s:team': a"):                     yes,
			ciliumOf("'any:team': b"):                     no,
			ciliumOf("'reserved:health': ''"):             no,
			ciliumOf("io.kubernetes.pod.namespace: here"): yes,
			ciliumOf("io.cilium.k8s.namespace.labels.kubernetes.io/metadata.name: there"): no,
			ciliumOf("io.cilium.k8s.namespace.labels.stage: live"):                        maybe,
			ciliumOf("io.cilium.k8s.policy.serviceaccount: pi, team: b"):                  no,

			"specs: [{endpointSelector: {}, ingress: [{}]}, {endpointSelector: {}, egressDeny: [{}]}]": yes,
			"spec: {endpointSelector: {}, ingress: [{}]}":                                              no,
			"spec: {endpointSelector: {}, egressDeny: [{}], enableDefaultDeny: {egress: false}}":       no,
			"spec: {nodeSelector: {}, egress: [{}]}":                                                   no,
			"spec: {endpointSelector: 7}":                                                              maybe,

			"spec: {egress: [{}], endpointSelector: {matchExpressions: [{key: team, operator: NotIn, values: [a]}]}}": no,
			"spec: {egress: [{}], endpointSelector: {matchExpressions: [{key: app, operator: DoesNotExist}]}}":        yes,
		}},
		{decoded(calicoSubjects), map[string]match{
			calicoOf("all()"):                                     yes,
			calicoOf(`team == "a" && !has(app)`):                  yes,
			calicoOf("team=='b' || has(app)"):                     no,
			calicoOf("has(app) && has(x) || team in {'b', 'a' }"): yes,
			calicoOf("team not in {'a'}"):                         no,
			calicoOf("app != 'web'"):                              yes,
			calicoOf("projectcalico.org/namespace != 'here'"):     no,
			calicoOf("projectcalico.org/serviceaccount == 'pi'"):  maybe,
			calicoOf("!(has(x) && has(app) && has(y))"):           maybe,
			calicoOf("team starts with 'b'"):                      maybe,

			"spec: {egress: [{action: Deny}]}":                                                 yes,
			"spec: {types: [Ingress], egress: [{action: Deny}]}":                               no,
			"spec: {ingress: [{action: Deny}]}":                                                no,
			`spec: {types: [Egress], namespaceSelector: "projectcalico.org/name == 'there'"}`:  no,
			`spec: {types: [Egress], namespaceSelector: "team == 'b'", selector: "has(team)"}`: maybe,
			`spec: {types: [Egress], serviceAccountSelector: "team == 'b'"}`:                   maybe,
		}},
		{decoded(baselineSubjects), map[string]match{
			"spec: {subject: {namespaces: {}}, " + denies + "}":                                                  yes,
			"spec: {subject: {namespaces: {}}, tier: Baseline, " + denies + "}":                                  yes,
			"spec: {subject: {namespaces: {}}, tier: Admin, " + denies + "}":                                     no,
			"spec: {subject: {namespaces: {}}, egress: [{action: Allow}], ingress: [{action: Deny}]}":            no,
			"spec: {subject: {namespaces: {matchLabels: {kubernetes.io/metadata.name: there}}}, " + denies + "}": no,
			"spec: {subject: {pods: {namespaceSelector: {matchLabels: {team: b}}}}, " + denies + "}":             maybe,
			"spec: {subject: {pods: {podSelector: {matchLabels: {team: b}}}}, " + denies + "}":                   no,
		}},
	} {
		for text, want := range group.policies {
			var policy map[string]any
			if err := yaml.Unmarshal([]byte(text), &policy); err != nil {
				t.Fatal(err)
			}
			if got := group.subjects(policy).matches("here", map[string]string{"team": "a"}); got != want {
				names := []string{"no", "maybe", "yes"}
				t.Errorf("%s: got %s, want %s", text, names[got], names[want])
			}
		}
	}
}
