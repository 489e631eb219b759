package keys_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/pi-operator/pi-operator/internal/bridge/keys"
	"github.com/pi-operator/pi-operator/internal/bridge/keys/control"
	"github.com/pi-operator/pi-operator/internal/pi/providers"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
)

const planted = "sk-planted/0123456789+abcdef"

// rig is a proxy in the test's process.
type rig struct {
	*testing.T
	config  *keys.Config
	address string
	server  *http.Server
	split   providers.Result

	mu  sync.Mutex
	log bytes.Buffer
}

func newRig(t *testing.T, caFiles ...string) *rig {
	r := &rig{T: t, config: &keys.Config{File: filepath.Join(t.TempDir(), "config"), Dir: control.Dir(t.TempDir())}}
	r.start(caFiles...)
	t.Cleanup(func() {
		_ = r.server.Close()
		r.mu.Lock()
		defer r.mu.Unlock()
		if strings.Contains(r.log.String(), planted) {
			t.Errorf("the key is in the log:\n%s", &r.log)
		}
	})
	return r
}

func (r *rig) start(caFiles ...string) {
	log := slog.New(slog.NewTextHandler(r, &slog.HandlerOptions{Level: slog.LevelDebug}))
	models, _ := keys.NewUpstreams(r.config, caFiles, log)
	server, err := keys.NewServer(keys.Options{Config: r.config, Upstream: models, Log: log})
	bt.Must(r, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	bt.Must(r, err)
	r.server, r.address = server, listener.Addr().String()
	go func() { _ = server.Serve(listener) }()
}

// Write takes the proxy's log.
func (r *rig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(line)
}

func (r *rig) configure(in providers.Input) {
	r.Helper()
	in.Address = r.address
	split, err := providers.Split(in)
	bt.Must(r, err)
	bt.Must(r, os.WriteFile(r.config.File, split.Config, 0o600))
	r.split = split
}

// hold configures the provider "custom" at a URL, with its key in the variable KEY.
func (r *rig) hold(baseURL, key string, env ...string) {
	r.Helper()
	in := providers.Input{Env: map[string]string{"KEY": key}, Files: map[string][]byte{providers.ModelsFile: customModels(baseURL)}}
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		in.Env[name] = value
	}
	r.configure(in)
}

func customModels(baseURL string) []byte {
	return fmt.Appendf(nil, `{"providers": {"custom": {"baseUrl": %q, "apiKey": "$KEY"}}}`, baseURL)
}

// redirect returns the models.json that the launcher would leave.
func (r *rig) redirect(models []byte) []byte {
	r.Helper()
	redirected, err := providers.Redirect(models, func(name string) string { return r.split.Env[name] })
	bt.Must(r, err)
	return redirected
}

// request is one that Pi would make of "custom" if its models.json had that base URL.
func (r *rig) request(baseURL, path string, body io.Reader) *http.Request {
	r.Helper()
	local := gjson.GetBytes(r.redirect(customModels(baseURL)), "providers.custom.baseUrl").Str
	request, err := http.NewRequestWithContext(bt.Context(r), http.MethodPost, local+path, body)
	bt.Must(r, err)
	request.Header.Set("Authorization", "Bearer "+r.split.Env["KEY"])
	return request
}

type answer struct {
	status int
	header http.Header
	body   string
}

func (r *rig) send(request *http.Request) answer {
	r.Helper()
	reply, err := http.DefaultTransport.RoundTrip(request)
	bt.Must(r, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	bt.Must(r, err)
	for name, values := range reply.Trailer {
		reply.Header[name] = values
	}
	return answer{reply.StatusCode, reply.Header, string(body)}
}

func (r *rig) call(baseURL string) answer {
	r.Helper()
	return r.send(r.request(baseURL, "/chat/completions", strings.NewReader(`{"model": "m"}`)))
}

// refused expects the proxy's own answer, with each of the texts in its message.
func (r *rig) refused(got answer, status int, texts ...string) {
	r.Helper()
	var body struct{ Error struct{ Message string } }
	if err := json.Unmarshal([]byte(got.body), &body); err != nil || got.status != status {
		r.Fatalf("got %d %s, want a refusal with status %d", got.status, got.body, status)
	}
	bt.Mentions(r, body.Error.Message, texts...)
}

// serve starts a provider that speaks HTTP/1.1, and HTTP/2 without TLS.
func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewUnstartedServer(handler)
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(func() { _ = server.Config.Close() })
	return server.URL
}
