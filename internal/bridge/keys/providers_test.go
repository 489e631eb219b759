package keys_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/pi-operator/pi-operator/internal/pi/providers"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
	"github.com/pi-operator/pi-operator/test/testenv"
)

// providerCase is one of the cases that testdata/providers.mjs finds in Pi.
type providerCase struct{ Name, Provider, Variable, BaseURL string }

type arrival struct {
	Method, URI, Body string
	Header            http.Header
}

var cloudflare = map[string]string{"CLOUDFLARE_ACCOUNT_ID": "account", "CLOUDFLARE_GATEWAY_ID": "gateway"}

// No request may go to a provider's real host. So Pi calls a recorder, with and without the proxy, at a URL that has
// the real host's name in its path. The routes to the real hosts are then only asked where they would send those calls.
func TestEachProviderGetsWhatPlainPiSends(t *testing.T) {
	t.Parallel()
	var cases []providerCase
	bt.Must(t, json.Unmarshal(runProviders(t, nil, nil), &cases))
	if len(cases) < 60 {
		t.Fatalf("Pi has only %d cases", len(cases))
	}
	var mu sync.Mutex
	arrived := map[string]arrival{}
	recorder := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		// These belong to one connection, or differ from call to call.
		for _, name := range []string{"Connection", "Accept-Encoding", "Amz-Sdk-Invocation-Id"} {
			r.Header.Del(name)
		}
		mu.Lock()
		defer mu.Unlock()
		arrived[r.Header.Get("X-Case")] = arrival{r.Method, r.RequestURI, string(body), r.Header}
		http.Error(w, `{"error": {"message": "recorded"}}`, http.StatusBadRequest)
	})
	record := func(models []byte, variables map[string]string) (map[string]arrival, []byte) {
		output := runProviders(t, models, variables)
		mu.Lock()
		defer mu.Unlock()
		defer clear(arrived)
		return maps.Clone(arrived), output
	}

	env, entries, roots := maps.Clone(cloudflare), map[string]any{}, map[string]string{}
	for _, c := range cases {
		env[c.Variable] = "sk-planted-0123456789-" + c.Variable
		roots[c.Provider] = "/" + c.Provider + "/" + hostOf(c)
		entries[c.Provider] = map[string]string{"baseUrl": recorder + roots[c.Provider]}
	}
	env["ANTHROPIC_OAUTH_TOKEN"] = "sk-ant-oat01-planted-0123456789"
	models, err := json.Marshal(map[string]any{"providers": entries})
	bt.Must(t, err)
	r := newRig(t)
	r.configure(providers.Input{Env: env, Files: map[string][]byte{providers.ModelsFile: models}})
	plain, plainOutput := record(models, env)
	proxied, proxiedOutput := record(r.redirect(models), r.split.Env)

	defaults, err := providers.Split(providers.Input{Address: "proxy", Env: env})
	bt.Must(t, err)
	for _, c := range cases {
		want, got := plain[c.Name], proxied[c.Name]
		if !strings.Contains(toJSON(want.Header), env[c.Variable]) {
			t.Fatalf("%s: plain Pi sent no key: %v\n%s", c.Name, want, plainOutput)
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s: through the proxy came\n%s\nand from plain Pi\n%s", c.Name, toJSON(got), toJSON(want))
		}
		if standIn := r.split.Env[c.Variable]; standIn == "" || strings.Contains(standIn, "planted") {
			t.Errorf("%s: Pi's variable is %q", c.Name, standIn)
		}
		checkDefaultRoute(t, c, defaults, strings.TrimPrefix(want.URI, roots[c.Provider]))
	}
	if t.Failed() {
		t.Logf("%s", proxiedOutput)
	}
}

// catalogURL returns the base URL that Pi uses for a case unless it is told another.
func catalogURL(c providerCase) string {
	// With a key, Google's SDK leaves out the location.
	return strings.NewReplacer("{location}-", "", "{CLOUDFLARE_ACCOUNT_ID}", "account", "{CLOUDFLARE_GATEWAY_ID}", "gateway").Replace(c.BaseURL)
}

func hostOf(c providerCase) string {
	_, rest, _ := strings.Cut(catalogURL(c), "://")
	host, _, _ := strings.Cut(rest, "/")
	return cmp.Or(host, "none")
}

func checkDefaultRoute(t *testing.T, c providerCase, split providers.Result, below string) {
	t.Helper()
	// Azure has no address of its own.
	if c.BaseURL == "" {
		return
	}
	models, err := providers.Redirect(nil, func(name string) string { return split.Env[name] })
	bt.Must(t, err)
	local, err := url.Parse(gjson.GetBytes(models, "providers."+c.Provider+".baseUrl").Str + below)
	bt.Must(t, err)
	call, err := split.Resolve(local, http.Header{})
	if want := strings.TrimSuffix(catalogURL(c), "/") + below; err != nil || call.URL.String() != want {
		t.Fatalf("%s: %s leads to %v (%v), want %s", c.Name, local, call.URL, err, want)
	}
	if c.Provider != "amazon-bedrock" && !strings.Contains(local.Path, call.URL.Host) {
		t.Errorf("%s: Pi won't find the host, by which it shapes the request, in %s", c.Name, local)
	}
}

func runProviders(t *testing.T, models []byte, variables map[string]string) []byte {
	t.Helper()
	program, err := filepath.EvalSymlinks(testenv.PiAt(t, testenv.CurrentPi))
	bt.Must(t, err)
	packages, _, _ := strings.Cut(program, "/pi-coding-agent/")
	agentDir := t.TempDir()
	cmd := exec.CommandContext(t.Context(), testenv.Tool(t, "node"), "testdata/providers.mjs", packages)
	cmd.Env = append(testenv.PiEnv(t, agentDir), "AWS_EC2_METADATA_DISABLED=true", "METADATA_SERVER_DETECTION=none")
	for name, value := range cloudflare {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	if variables != nil {
		bt.Must(t, os.WriteFile(filepath.Join(agentDir, providers.ModelsFile), models, 0o600))
		cmd.Args = append(cmd.Args, toJSON(variables))
	}
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v\n%s%s", err, output, &stderr)
	}
	return output
}

func toJSON(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}
