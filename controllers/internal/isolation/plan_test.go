package isolation

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/controllers/internal/references"
	"github.com/pi-operator/pi-operator/internal/pi/providers"
)

const (
	fakeKey = "fake-key-0123456789abcdef"
	fromS   = "envFrom: [{secretRef: {name: s}}]"
)

// trySplit takes Secrets by name, in YAML's flow style. In both texts, KEY! stands for fakeKey.
func trySplit(t *testing.T, spec, secrets string) (Plan, error) {
	t.Helper()
	g, fill := NewWithT(t), strings.NewReplacer("KEY!", fakeKey)
	session := &v1alpha1.PiSession{}
	g.Expect(yaml.UnmarshalStrict([]byte("{"+fill.Replace(spec)+"}"), &session.Spec)).To(Succeed())
	var texts map[string]map[string]string
	g.Expect(yaml.UnmarshalStrict([]byte("{"+fill.Replace(secrets)+"}"), &texts)).To(Succeed())
	objects := references.Objects{Secrets: map[string]references.Content{}}
	for name, data := range texts {
		secret := &corev1.Secret{Data: map[string][]byte{}}
		// Each is another object, as after a delete and a create.
		secret.UID = types.UID(fmt.Sprint(data))
		for key, text := range data {
			secret.Data[key] = []byte(text)
		}
		objects.Secrets[name] = references.ContentOf(secret)
	}
	return Split(session, objects)
}

func split(t *testing.T, spec, secrets string) Plan {
	t.Helper()
	plan, err := trySplit(t, spec, secrets)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return plan
}

func TestAKeyIsHeldWhereverTheSpecGivesIt(t *testing.T) {
	const auth = `'{"anthropic": {"type": "api_key", "key": "KEY!"}}'`
	for name, c := range map[string]struct{ pi, secrets string }{
		"envFrom":            {fromS, "s: {ANTHROPIC_API_KEY: KEY!}"},
		"a prefix":           {"envFrom: [{prefix: ANTHROPIC_, secretRef: {name: s}}]", "s: {API_KEY: KEY!}"},
		"a reference":        {"env: [{name: ANTHROPIC_API_KEY, valueFrom: {secretKeyRef: {name: s, key: k}}}]", `s: {k: "KEY!\n"}`},
		"a literal":          {"env: [{name: ANTHROPIC_API_KEY, value: KEY!}]", ""},
		"an absent override": {fromS + ", env: [{name: ANTHROPIC_API_KEY, valueFrom: {secretKeyRef: {name: s, key: k, optional: true}}}]", "s: {ANTHROPIC_API_KEY: KEY!}"},
		"an expansion":       {fromS + ", env: [{name: HEADER, value: 'x-api-key: $(ANTHROPIC_API_KEY)'}]", "s: {ANTHROPIC_API_KEY: KEY!}"},
		"an argument":        {"model: anthropic/m, args: [--api-key, KEY!]", ""},
		"auth.json":          {"config: [{secretName: s}]", "s: {auth.json: " + auth + "}"},
		"the later file":     {"config: [{secretName: r}, {secretName: s}]", "r: {auth.json: " + auth + "}, s: {auth.json: " + auth + "}"},
		"models.json's variable": {fromS + ", config: [{secretName: m}]",
			`s: {MINE: KEY!}, m: {models.json: '{"providers": {"mine": {"baseUrl": "https://model.invalid", "apiKey": "$MINE"}}}'}`},
	} {
		t.Run(name, func(t *testing.T) {
			plan, g := split(t, "pi: {"+c.pi+"}", c.secrets), NewWithT(t)
			g.Expect(plan.Proxy).To(BeTrue())
			g.Expect(plan.Report).To(And(HaveField("Held", HaveLen(1)), HaveField("Readable", BeEmpty()), HaveField("Others", BeEmpty())))
			g.Expect(plan.Env).NotTo(ContainElement(HaveField("ValueFrom", Not(BeNil()))))
			g.Expect(plan.EnvFrom).To(BeEmpty())
			g.Expect(plan.Config).NotTo(ContainElement(Not(BeEmpty())))
			g.Expect(json.Marshal([]any{plan.Env, plan.Args})).NotTo(ContainSubstring(fakeKey))
			for _, file := range plan.Files {
				g.Expect(plan.Secret[file]).NotTo(ContainSubstring(fakeKey))
			}
			held, err := providers.Decode(plan.Secret[ConfigKey])
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(fmt.Sprintf("%s %s %s", held.Env, held.Args, held.Files)).To(ContainSubstring(fakeKey))

			if !strings.Contains(c.pi, "KEY!") {
				changed := split(t, "pi: {"+c.pi+"}", strings.ReplaceAll(c.secrets, "KEY!", "KEY!-new"))
				g.Expect(changed.Shape).To(Equal(plan.Shape))
				g.Expect(changed.Digest).To(Equal(plan.Digest))
				g.Expect(changed.Secret[ConfigKey]).NotTo(Equal(plan.Secret[ConfigKey]))
			}
		})
	}
}

func TestWhatToolsCanReadIsNamed(t *testing.T) {
	const (
		held     = "s: {ANTHROPIC_API_KEY: KEY!}"
		git      = "workspace: {git: {url: 'https://git.invalid/a', secretName: git}}"
		volume   = "pi: {" + fromS + "}, pod: {volumes: [{name: v, projected: {sources: [{secret: {name: s}}]}}], "
		readable = v1alpha1.ReasonKeysReadable
	)
	for _, c := range []struct{ spec, secrets, reason, message string }{
		{"pi: {" + fromS + "}", "s: {ANTHROPIC_API_KEY: KEY!, NPM_TOKEN: x}", v1alpha1.ReasonIsolated, "as they are: NPM_TOKEN"},
		{"pi: {" + fromS + ", exposeKeys: [ANTHROPIC_API_KEY]}", held, v1alpha1.ReasonKeysExposed, "gives tools ANTHROPIC_API_KEY"},
		{"pi: {" + fromS + "}", "s: {AWS_SECRET_ACCESS_KEY: KEY!}", readable, "AWS_SECRET_ACCESS_KEY"},
		{"pi: {" + fromS + ", env: [{name: ANTHROPIC_API_KEY, value: $(RAW)}]}", "s: {RAW: KEY!}", readable, "RAW: it holds a copy of ANTHROPIC_API_KEY"},
		{"pi: {" + fromS + ", setup: [{name: a, command: [login, KEY!]}]}", held, readable, `setup step "a"`},
		{"pi: {" + fromS + ", config: [{secretName: m}]}", held + `, m: {mcp.json: '{"env": {"K": "KEY!"}}'}`, readable, `mcp.json of Secret "m"`},
		{"pi: {config: [{secretName: s}]}", `s: {auth.json: '{"anthropic": {"type": "oauth", "access": "KEY!"}}'}`, readable, "OAuth"},
		{volume + "volumeMounts: [{name: v, mountPath: /v}]}", held, readable, `ANTHROPIC_API_KEY of Secret "s"`},
		{volume + "volumeMounts: [{name: v, mountPath: /v, subPath: other}]}", held, v1alpha1.ReasonIsolated, "holds ANTHROPIC_API_KEY"},
		{git, "git: {password: KEY!}", v1alpha1.ReasonIsolated, "the credential of git"},
		{git + ", pi: {" + fromS + "}", `git: {password: "KEY!\n"}, s: {GH_TOKEN: KEY!}`, readable, "GH_TOKEN: it holds the credential of git"},
		{"workspace: {git: {url: 'https://KEY!@git.invalid/a'}}", "", readable, "spec.workspace.git.url"},
	} {
		reason, message := split(t, c.spec, c.secrets).Report.Condition()
		g := NewWithT(t)
		g.Expect(reason).To(Equal(c.reason), "%s: %s", c.spec, message)
		g.Expect(message).To(And(ContainSubstring(c.message), Not(ContainSubstring(fakeKey))), c.spec)
	}
}

func TestALaunchsReadableKeysAreNamed(t *testing.T) {
	g := NewWithT(t)
	reason, message := Report{}.WithLaunch([]string{"A", "B"}, []string{"B"}).Condition()
	g.Expect(reason).To(Equal(v1alpha1.ReasonKeysReadable))
	g.Expect(message).To(MatchRegexp("can read A: .* gives tools B$"))
}

func TestOtherVariablesKeepTheirOrderOfPrecedence(t *testing.T) {
	plan, g := split(t, `pi: {envFrom: [{secretRef: {name: r}}, {secretRef: {name: s}}], env: [{name: B, value: own}, {name: C, value: '$(C):more'}]}`,
		"r: {A: x, B: x, HOME: x}, s: {A: x, C: x}"), NewWithT(t)
	var got []string
	for _, env := range plan.Env {
		if env.ValueFrom != nil {
			env.Value = "from " + env.ValueFrom.SecretKeyRef.Name
		}
		got = append(got, env.Name+"="+env.Value)
	}
	g.Expect(got).To(Equal([]string{"A=from s", "C=from s", "B=own", "C=$(C):more"}))
	g.Expect(plan.Proxy).To(BeFalse())
	g.Expect(plan.Secret).To(BeEmpty())
}

func TestASourceStaysWholeForANameThatOlderClustersRefuseInEnv(t *testing.T) {
	plan, g := split(t, "pi: {"+fromS+"}", "s: {2FA: x, ANTHROPIC_API_KEY: KEY!}"), NewWithT(t)
	g.Expect(plan.EnvFrom).To(HaveLen(1))
	g.Expect(plan.Env).NotTo(ContainElement(HaveField("Name", "2FA")))
	g.Expect(plan.Env).To(ContainElement(And(HaveField("Name", "ANTHROPIC_API_KEY"), HaveField("Value", Not(BeEmpty())))))
}

func TestAFileThatCannotBeReadIsRefusedAndNotQuoted(t *testing.T) {
	_, err := trySplit(t, "pi: {config: [{secretName: s}]}", `s: {auth.json: '{"anthropic": KEY!}'}`)
	NewWithT(t).Expect(err).To(MatchError(And(ContainSubstring("auth.json"), Not(ContainSubstring(fakeKey)))))
}

func TestVariablesAreExpandedAsKubeletDoes(t *testing.T) {
	literal := func(name, value string) variable { return variable{EnvVar: corev1.EnvVar{Name: name, Value: value}} }
	variables := []variable{
		literal("A", "a"), literal("B", "$(A) $$(A) $$$(A) $(LATER) $A $(A"), literal("LATER", "x"),
		{EnvVar: corev1.EnvVar{Name: "POD", ValueFrom: &corev1.EnvVarSource{}}}, literal("UNKNOWN", "$(POD)"),
	}
	for range 64 {
		variables = append(variables, literal("DOUBLED", "x$(DOUBLED)$(DOUBLED)"))
	}
	NewWithT(t).Expect(evaluate(variables)).To(Equal(map[string]string{"A": "a", "B": "a $(A) $a $(LATER) $A $(A", "LATER": "x"}))
}
