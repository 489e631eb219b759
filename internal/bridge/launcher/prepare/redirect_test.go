package prepare

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/pi-operator/pi-operator/internal/bridge/link"
	"github.com/pi-operator/pi-operator/internal/pi/providers"
	"github.com/pi-operator/pi-operator/internal/podspec"
)

const (
	ownModels    = `{"providers":{"mine":{"baseUrl":"http://models.test/v1"}}}`
	anthropicURL = "http://127.0.0.1:1/keys/pi/anthropic/api.anthropic.com"
)

// holdAnthropicKey returns a function that takes the proxy away again.
func (v *volume) holdAnthropicKey() (release func()) {
	split, err := providers.Split(providers.Input{Address: "127.0.0.1:1", Env: map[string]string{"ANTHROPIC_API_KEY": "key"}})
	v.check(err)
	before := slices.Clone(v.env)
	v.env = append(v.env, providers.EnvRedirects+"="+split.Env[providers.EnvRedirects])
	return func() { v.env = before }
}

func (v *volume) wantJSON(name, path, want string) {
	v.Helper()
	content, err := os.ReadFile(v.path(name))
	v.check(err)
	if got := gjson.GetBytes(content, path).String(); got != want {
		v.Fatalf("%s is %q in %s, want %q", path, got, content, want)
	}
}

// wantModelsNoted expects the note by which a release without the proxy removes the file, or copies its source anew.
func (v *volume) wantModelsNoted() {
	v.Helper()
	models, err := readFile(os.OpenFile, v.path("agent/models.json"))
	v.check(err)
	v.wantJSON("agent/"+notesFile, `files.models\.json`, models.fingerprint())
}

func TestAModelsFileMadeForTheProxyGoesWithIt(t *testing.T) {
	v := newVolume(t)
	release := v.holdAnthropicKey()
	for range 2 {
		v.prepare()
		v.wantJSON("agent/models.json", "providers.anthropic.baseUrl", anthropicURL)
	}
	v.wantModelsNoted()
	release()
	v.prepare()
	v.sh("test ! -e agent/models.json")
}

func TestRedirectKeepsWhatPiAddedToAConfiguredModelsFile(t *testing.T) {
	v := newVolume(t)
	v.spec.ConfigDirs = []string{v.path("config")}
	v.write("config/models.json", ownModels)
	release := v.holdAnthropicKey()
	v.prepare()
	v.wantModelsNoted()
	v.sh("sed -i s/models.test/edited.test/ agent/models.json")
	v.prepare()
	v.wantJSON("agent/models.json", "providers.anthropic.baseUrl", anthropicURL)
	release()
	v.prepare()
	v.wantJSON("agent/models.json", "@ugly", strings.Replace(ownModels, "models.test", "edited.test", 1))
}

func TestAModelsFileOfASetupStepIsRedirectedAndUndone(t *testing.T) {
	v := newVolume(t)
	v.write("own.json", ownModels)
	v.spec.Setup = []podspec.Step{{Name: "models", Command: []string{"cp", "own.json", "agent/models.json"}, When: podspec.OnChange}}
	v.holdAnthropicKey()
	v.prepare("models")
	v.prepare()
	v.wantJSON("agent/models.json", "providers.@values.#.baseUrl", `["http://models.test/v1","`+anthropicURL+`"]`)
	v.check(Undo(v.spec))
	v.wantJSON("agent/models.json", "@ugly", ownModels)
}

func TestEachSetupStepIsPointedAtTheProxy(t *testing.T) {
	v := newVolume(t)
	v.env = append(v.env, "no_proxy=example.test")
	v.write("own.json", ownModels)
	v.write("look", `cp agent/models.json $1; echo $no_proxy >exempt`)
	v.write("replace", `cp own.json agent/models.json`)
	v.spec.Setup = []podspec.Step{
		{Name: "first", Command: []string{"sh", "look", "first.json"}},
		{Name: "replace", Command: []string{"sh", "replace"}},
		{Name: "last", Command: []string{"sh", "look", "last.json"}},
	}
	v.holdAnthropicKey()
	v.prepare("first", "replace", "last")
	v.want("exempt", "example.test,127.0.0.1")
	v.wantJSON("first.json", "providers.anthropic.baseUrl", anthropicURL)
	for _, name := range []string{"last.json", "agent/models.json"} {
		v.wantJSON(name, "providers.@values.#.baseUrl", `["http://models.test/v1","`+anthropicURL+`"]`)
	}
}

func TestALinkedModelsFileIsReadThroughAndPutBack(t *testing.T) {
	v := newVolume(t)
	v.write("own.json", ownModels)
	v.spec.Setup = []podspec.Step{
		{Name: "before", Command: []string{"true"}, When: podspec.OnChange},
		{Name: "link", Command: []string{"ln", "-s", v.path("own.json"), "agent/models.json"}, When: podspec.OnChange},
	}
	v.holdAnthropicKey()
	v.prepare("before", "link")
	v.lacks(link.ReasonModelsInvalid)
	v.want("own.json", ownModels)

	v.write("own.json", "broken")
	v.prepare()
	v.lacks(link.ReasonModelsInvalid, "line 1")
	v.write("own.json", strings.Replace(ownModels, "models.test", "edited.test", 1))
	v.prepare()
	v.wantJSON("agent/models.json", "providers.@values.#.baseUrl", `["http://edited.test/v1","`+anthropicURL+`"]`)
	v.check(Undo(v.spec))
	v.sh(`test "$(readlink agent/models.json)" = ` + v.path("own.json"))
}

func TestABrokenModelsFileIsSetAside(t *testing.T) {
	v := newVolume(t)
	v.write("agent/models.json", "{\nbroken")
	v.holdAnthropicKey()
	v.prepare()
	v.lacks(link.ReasonModelsInvalid, "line 2", invalidModels)
	v.wantJSON("agent/models.json", "providers.anthropic.baseUrl", anthropicURL)
	v.want("agent/"+invalidModels, "{\nbroken")
}

func TestHoldingOrExposingAKeyKeepsARefreshedLogin(t *testing.T) {
	v := newVolume(t)
	const auth = `{"xai": {"type": "api_key", "key": "real"}, "groq": {"type": "api_key", "key": "other"},
		"openai": {"type": "oauth", "refresh": "first", "expires": 1}}`
	v.spec.ConfigDirs = []string{v.path("config")}
	v.write("config/auth.json", auth)
	v.prepare()
	v.write("agent/auth.json", strings.NewReplacer("first", "second", "1", "2").Replace(auth))

	expose := func(ids ...string) {
		split, err := providers.Split(providers.Input{Files: map[string][]byte{providers.AuthFile: []byte(auth)}, Expose: ids})
		v.check(err)
		v.write("config/auth.json", cmp.Or(string(split.Files[providers.AuthFile]), auth))
		v.prepare()
	}
	expose()
	v.wantJSON("agent/auth.json", "[xai.key,openai.refresh]", `["pi-operator-holds-auth.json-xai","second"]`)
	expose("xai")
	v.wantJSON("agent/auth.json", "[xai.key,openai.refresh]", `["real","second"]`)
	expose("xai", "groq")
	v.wantJSON("agent/auth.json", "[groq.key,openai.refresh]", `["other","second"]`)

	v.write("config/auth.json", strings.Replace(auth, "first", "another account's", 1))
	v.prepare()
	v.wantJSON("agent/auth.json", "openai.refresh", "another account's")
}
