package effective_test

import (
	"reflect"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/internal/effective"
)

// parse reads YAML's flow style, without the outer braces.
func parse[T any](t *testing.T, text string) T {
	t.Helper()
	var value T
	NewWithT(t).Expect(yaml.UnmarshalStrict([]byte("{"+text+"}"), &value)).To(Succeed())
	return value
}

func sessionOf(template v1alpha1.PiTemplateSpec, own v1alpha1.PiSessionSpec) *v1alpha1.PiSession {
	return &v1alpha1.PiSession{Spec: own, Status: v1alpha1.PiSessionStatus{Template: &v1alpha1.TemplateStatus{Spec: template}}}
}

const teamRepository = "workspace: {trusted: true, git: {url: 'https://git.example.com/a.git', ref: main, secretName: git, push: [x]}}"

func TestASessionsOwnFieldsWinButLoosenNothing(t *testing.T) {
	for name, c := range map[string]struct {
		template, own, want string
		overruled           []string
	}{
		"single values": {
			template: "pi: {model: a/a, thinking: low}, idleTimeout: 1h, turnHistoryLimit: 5, storage: {size: 1Gi, retention: Delete}, workspace: {snapshots: {enabled: true}}",
			own:      "pi: {model: b/b}, turnHistoryLimit: 0, storage: {retention: Retain}, workspace: {snapshots: {enabled: false}}",
			want:     "pi: {model: b/b, thinking: low}, idleTimeout: 1h, turnHistoryLimit: 0, storage: {size: 1Gi, retention: Retain}, workspace: {snapshots: {enabled: false}}",
		},
		"named items keep their place": {
			template: "pi: {env: [{name: A, value: a}, {name: B, value: $(A)}], setup: [{name: a, command: [a]}, {name: b, command: [b]}]}, services: [{name: a, image: a, args: [a]}]",
			own:      "pi: {env: [{name: C}, {name: A, value: c}], setup: [{name: a, command: [c]}]}, services: [{name: b, image: b}, {name: a, image: c}]",
			want:     "pi: {env: [{name: A, value: c}, {name: B, value: $(A)}, {name: C}], setup: [{name: a, command: [c]}, {name: b, command: [b]}]}, services: [{name: a, image: c}, {name: b, image: b}]",
		},
		"other lists add up": {
			template: "pi: {args: [a], envFrom: [{prefix: a}], config: [{secretName: a}], exposeKeys: [a]}, access: {from: [{podSelector: {}}]}",
			own:      "pi: {args: [b], envFrom: [{prefix: b}], config: [{secretName: b}], exposeKeys: [b]}, access: {from: [{namespaceSelector: {}}]}",
			want:     "pi: {args: [a, b], envFrom: [{prefix: a}, {prefix: b}], config: [{secretName: a}, {secretName: b}], exposeKeys: [a, b]}, access: {from: [{podSelector: {}}, {namespaceSelector: {}}]}",
		},
		"resources go as a whole": {
			template: "pi: {resources: {requests: {memory: 4Gi}}}", own: "pi: {resources: {limits: {memory: 1Gi}}}", want: "pi: {resources: {limits: {memory: 1Gi}}}",
		},
		"the pod": {
			template: "pod: {runtimeClassName: a, metadata: {labels: {a: a}}, securityContext: {runAsUser: 1}}",
			own:      "pod: {metadata: {labels: {b: b}}, securityContext: {fsGroup: 2}}",
			want:     "pod: {runtimeClassName: a, metadata: {labels: {a: a, b: b}}, securityContext: {runAsUser: 1, fsGroup: 2}}",
		},
		"the budget": {
			template: "budget: {total: {cost: 5, tokens: 9}}", own: "budget: {total: {cost: 6, tokens: 8}, perTurn: {cost: 1}}",
			want: "budget: {total: {cost: 5, tokens: 8}, perTurn: {cost: 1}}", overruled: []string{"spec.budget.total.cost"},
		},
		"a wider network": {
			template: "network: {egress: Listed, to: [{podSelector: {}}]}", own: "network: {egress: Internet, to: [{namespaceSelector: {}}]}",
			want: "network: {egress: Listed, to: [{podSelector: {}}]}", overruled: []string{"spec.network.egress", "spec.network.to"},
		},
		"no mode in the template": {
			template: "network: {to: [{podSelector: {}}]}", own: "network: {egress: Unmanaged, to: [{podSelector: {}}]}",
			want: "network: {to: [{podSelector: {}}]}", overruled: []string{"spec.network.egress"},
		},
		"a narrower network":         {template: "network: {egress: Internet}", own: "network: {egress: Listed}", want: "network: {egress: Listed}"},
		"no network in the template": {own: "network: {egress: Unmanaged, to: [{podSelector: {}}]}", want: "network: {egress: Unmanaged, to: [{podSelector: {}}]}"},
		"the team's repository":      {template: teamRepository, want: teamRepository},
		"that one by another URL":    {template: teamRepository, own: "workspace: {git: {url: 'http://git.example.com/a'}}", want: teamRepository},
		"another ref, untrusted": {
			template: teamRepository, own: "workspace: {git: {url: 'https://git.example.com/a.git', ref: pull/1/head}}",
			want: "workspace: {git: {url: 'https://git.example.com/a.git', ref: pull/1/head, secretName: git, push: [x]}}",
		},
		"another repository": {template: teamRepository, own: "workspace: {git: {url: 'https://example.org/a.git'}}", want: "workspace: {git: {url: 'https://example.org/a.git'}}"},
		"a claim":            {template: teamRepository, own: "workspace: {claimName: c}", want: "workspace: {claimName: c}"},
		"a copied workspace": {template: teamRepository, own: "forkFrom: {workspace: Copy}", want: "forkFrom: {workspace: Copy}"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			session := sessionOf(parse[v1alpha1.PiTemplateSpec](t, c.template), parse[v1alpha1.PiSessionSpec](t, c.own))
			before := session.DeepCopy()
			want := effective.Spec(&v1alpha1.PiSession{Spec: parse[v1alpha1.PiSessionSpec](t, c.want)})
			g.Expect(effective.Spec(session)).To(BeComparableTo(want, cmpopts.EquateEmpty()))
			g.Expect(effective.Overruled(session)).To(Equal(c.overruled))
			g.Expect(session).To(Equal(before))
		})
	}
}

func TestWhatNobodySetsHasItsDefault(t *testing.T) {
	want := parse[v1alpha1.PiSessionSpec](t, "storage: {retention: Retain}, journal: {whenFull: Pause}, turnHistoryLimit: 100")
	NewWithT(t).Expect(effective.Spec(&v1alpha1.PiSession{})).To(Equal(want))
}

func TestABudgetIsTheLowestThatEitherSets(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		shared, own := rapid.Int64Range(0, 4).Draw(t, "template"), rapid.Int64Range(0, 4).Draw(t, "own")
		budget := func(n int64) v1alpha1.Budget {
			limit := v1alpha1.Limit{Tokens: n, Cost: float64(n)}
			return v1alpha1.Budget{PerTurn: limit, Total: limit}
		}
		var lowest int64
		if set := slices.DeleteFunc([]int64{shared, own}, func(n int64) bool { return n == 0 }); len(set) > 0 {
			lowest = slices.Min(set)
		}
		session, g := sessionOf(v1alpha1.PiTemplateSpec{Budget: budget(shared)}, v1alpha1.PiSessionSpec{Budget: budget(own)}), NewWithT(t)
		g.Expect(effective.Spec(session).Budget).To(Equal(budget(lowest)))
		if own > lowest {
			g.Expect(effective.Overruled(session)).To(HaveLen(4))
		} else {
			g.Expect(effective.Overruled(session)).To(BeEmpty())
		}
	})
}

func TestAClonedSessionKeepsItsRepository(t *testing.T) {
	for name, c := range map[string]struct{ before, after, want string }{
		"another ref and credential": {
			teamRepository, "workspace: {git: {url: 'https://git.example.com/a.git', ref: next, secretName: new}}",
			"workspace: {git: {url: 'https://git.example.com/a.git', ref: main, secretName: new}}",
		},
		"another repository": {teamRepository, "workspace: {trusted: true, git: {url: 'https://example.org/b.git', secretName: new}}", teamRepository},
		"trust in another":   {"workspace: {git: {url: a}}", "workspace: {trusted: true, git: {url: b}}", "workspace: {git: {url: a}}"},
		"trust in a new one": {"", teamRepository, ""},
		"none any more":      {teamRepository, "", "workspace: {git: {url: 'https://git.example.com/a.git', ref: main}}"},
		"never one":          {"", "workspace: {trusted: true}", "workspace: {trusted: true}"},
	} {
		got := effective.Follow(parse[v1alpha1.PiTemplateSpec](t, c.before), parse[v1alpha1.PiTemplateSpec](t, c.after))
		NewWithT(t).Expect(got).To(Equal(parse[v1alpha1.PiTemplateSpec](t, c.want)), name)
	}
}

func TestATemplateHasEveryFieldThatSessionsCanShare(t *testing.T) {
	lacks := func(session, template reflect.Type) []string {
		var names []string
		for field := range session.Fields() {
			if _, found := template.FieldByName(field.Name); !found {
				names = append(names, field.Name)
			}
		}
		return names
	}
	g := NewWithT(t)
	g.Expect(lacks(reflect.TypeFor[v1alpha1.PiSessionSpec](), reflect.TypeFor[v1alpha1.PiTemplateSpec]())).To(ConsistOf("State", "TemplateRef", "ForkFrom"))
	g.Expect(lacks(reflect.TypeFor[v1alpha1.WorkspaceSpec](), reflect.TypeFor[v1alpha1.TemplateWorkspace]())).To(ConsistOf("Path", "ClaimName", "WorkingDir"))
}

func TestASpareGoesWithItsVolumeUntilSomebodyHasUsedIt(t *testing.T) {
	const own = "storage: {retention: Retain}, expiry: {archiveAfter: 1m}"
	for _, c := range []struct{ label, template, status, want string }{
		{"spare", "idleTimeout: 5m", "", "storage: {retention: Delete}, expiry: {deleteAfter: 5m}"},
		{"spare", "idleTimeout: 9h", "writer: {generation: 2, client: pi-attach-spare}", "storage: {retention: Delete}, expiry: {deleteAfter: 1h}"},
		{"spare", "", "writer: {generation: 2, client: other}", own},
		{"spare", "", "reportedActions: 1", own},
		{"kept", "", "", own},
	} {
		session := sessionOf(parse[v1alpha1.PiTemplateSpec](t, c.template), parse[v1alpha1.PiSessionSpec](t, own))
		status := parse[v1alpha1.PiSessionStatus](t, c.status)
		session.Labels, session.Status.Writer, session.Status.ReportedActions = map[string]string{v1alpha1.LabelAttach: c.label}, status.Writer, status.ReportedActions
		spec := effective.Spec(session)
		got := v1alpha1.PiSessionSpec{Storage: spec.Storage, Expiry: spec.Expiry}
		NewWithT(t).Expect(got).To(Equal(parse[v1alpha1.PiSessionSpec](t, c.want)), "%v", c)
	}
}
