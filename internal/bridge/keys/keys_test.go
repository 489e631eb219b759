package keys_test

import (
	"bufio"
	"compress/gzip"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/pi-operator/pi-operator/internal/bridge/keys"
	"github.com/pi-operator/pi-operator/internal/bridge/keys/control"
	"github.com/pi-operator/pi-operator/internal/pi/providers"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
)

// witness is a provider that reports 15 tokens for each call. seen returns the Authorization of the last one, once.
func witness(t *testing.T) (url string, seen func() string) {
	var last atomic.Value
	last.Store("no call")
	url = serve(t, func(w http.ResponseWriter, r *http.Request) {
		last.Store(r.Header.Get("Authorization"))
		fmt.Fprint(w, `{"usage": {"prompt_tokens": 10, "completion_tokens": 5}}`)
	})
	return url, func() string { return last.Swap("no call").(string) }
}

func TestAChangedKeyAndALaunchsKeyApplyToTheNextCall(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	provider, seen := witness(t)
	for _, key := range []string{planted, "a-second-key"} {
		r.hold(provider, key+"\n")
		r.call(provider)
		bt.Equal(t, "the key", seen(), "Bearer "+key)
	}
	bt.Must(t, r.config.Dir.SetLaunch(control.Launch{Env: map[string]string{"KEY": "the-launchs"}}))
	r.call(provider)
	bt.Equal(t, "the key", seen(), "Bearer the-launchs")
	bt.Must(t, r.config.Dir.SetLaunch(control.Launch{}))
	r.call(provider)
	bt.Equal(t, "the key", seen(), "Bearer a-second-key")
}

func TestAKeyGoesOnlyToItsBaseURLAndOnlyInItsHeader(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	provider, seen := witness(t)
	other, seenByOther := witness(t)
	r.hold(provider+"/v1", planted)

	for _, elsewhere := range []string{other + "/v1", provider, provider + "/v1beta"} {
		r.refused(r.call(elsewhere), http.StatusForbidden, "spec.pi.config", "spec.pi.exposeKeys")
	}
	for _, path := range []string{"/../admin", "/%2e%2e/admin", `/x%5C..%5C..%5Cadmin`} {
		r.refused(r.send(r.request(provider+"/v1", path, nil)), http.StatusForbidden, "not valid")
	}
	for name, value := range map[string]string{"X-Request-Id": r.split.Env["KEY"], "Authorization": "Bearer x" + r.split.Env["KEY"]} {
		request := r.request(provider+"/v1", "/models", nil)
		request.Header.Set(name, value)
		r.refused(r.send(request), http.StatusForbidden, name)
	}
	request := r.request(provider+"/v1", "/models", nil)
	request.Method = http.MethodTrace
	r.refused(r.send(request), http.StatusForbidden, "TRACE")
	bt.Equal(t, "what the providers saw", seen()+", "+seenByOther(), "no call, no call")

	request = r.request(other, "/chat/completions", nil)
	request.Header.Set("Authorization", "Bearer its-own")
	r.send(request)
	bt.Equal(t, "the key of a provider that the spec does not have", seenByOther(), "Bearer its-own")
	bt.Equal(t, "the tokens of that call", r.usage().Tokens, 15)
}

func TestARedirectIsNotFollowed(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	other, seen := witness(t)
	provider := serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, other+"/?key="+url.QueryEscape(planted), http.StatusTemporaryRedirect)
	})
	r.hold(provider, planted)
	r.refused(r.call(provider), http.StatusForbidden, other+"/?key=***", "baseUrl")
	bt.Equal(t, "what the other host saw", seen(), "no call")
}

func TestAnEchoedKeyDoesNotReachPi(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	provider := serve(t, func(w http.ResponseWriter, r *http.Request) {
		key := r.Header.Get("Authorization")
		w.Header().Set("X-Seen", key)
		w.Header().Set("Trailer", "X-Seen-Again")
		switch r.URL.Path {
		case "/gzip":
			w.Header().Set("Content-Encoding", "gzip")
			zipped := gzip.NewWriter(w)
			fmt.Fprint(zipped, key)
			_ = zipped.Close()
		case "/brotli":
			w.Header().Set("Content-Encoding", "br")
		case "/garbage":
			conn, _, _ := http.NewResponseController(w).Hijack()
			fmt.Fprint(conn, key+"\r\n\r\n")
			_ = conn.Close()
		case "/error":
			http.Error(w, strings.ReplaceAll(key, "/", `\/`), http.StatusUnauthorized)
		default:
			fmt.Fprint(w, key)
		}
		w.Header().Set("X-Seen-Again", key)
	})
	r.hold(provider, planted)
	for _, path := range []string{"/plain", "/gzip", "/error", "/garbage"} {
		got := r.send(r.request(provider, path, nil))
		if whole := fmt.Sprint(got); strings.Contains(whole, "0123456789") || !strings.Contains(got.body, "*****") {
			t.Errorf("%s gave %s", path, whole)
		}
	}
	r.refused(r.send(r.request(provider, "/brotli", nil)), http.StatusForbidden, `"br"`)

	r.hold(provider, "ollama")
	bt.Equal(t, "a reply with a key that is a word", r.send(r.request(provider, "/plain", nil)).body, "Bearer ollama")
}

func TestRedactFindsAKeyHoweverTheReplyIsCut(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{planted, planted[:9], planted[:1], "text\n"})).Draw(t, "parts"), "")
		var pieces []io.Reader
		for rest := text; rest != ""; {
			n := rapid.IntRange(1, len(rest)).Draw(t, "length")
			pieces = append(pieces, strings.NewReader(rest[:n]))
			rest = rest[n:]
		}
		reply := &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(io.MultiReader(pieces...))}
		keys.Redact(reply, []string{planted})
		got, err := io.ReadAll(reply.Body)
		if want := strings.ReplaceAll(text, planted, strings.Repeat("*", len(planted))); err != nil || string(got) != want {
			t.Fatalf("got %q, %v, want %q", got, err, want)
		}
	})
}

func TestStreamsPassAtOnceUpToTheLimit(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var ended atomic.Int64
	provider := serve(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "data: {\"usage\": {\"input_tokens\": 7}}\n\n")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
		ended.Add(1)
	})
	r.hold(provider, planted)
	var streams []io.Closer
	for i := range int64(keys.MaxCalls) {
		reply, err := http.DefaultTransport.RoundTrip(r.request(provider, "/v1/messages", nil)) //nolint:bodyclose // Closed below.
		bt.Must(t, err)
		streams = append(streams, reply.Body)
		_, err = bufio.NewReader(reply.Body).ReadString('\n')
		bt.Must(t, err)
		bt.Equal(t, "the tokens counted once Pi has seen them", r.usage().Tokens, 7*(i+1))
	}
	r.refused(r.call(provider), http.StatusTooManyRequests, "128")
	for _, stream := range streams {
		_ = stream.Close()
	}
	bt.Eventually(t, "the provider to see each call end", func() bool { return ended.Load() == keys.MaxCalls })
}

func (r *rig) usage() control.Usage {
	r.Helper()
	usage, err := r.config.Dir.Usage()
	bt.Must(r, err)
	return usage
}

func TestTheAllowanceHoldsThroughARestart(t *testing.T) {
	t.Parallel()
	prices := map[string]control.Price{"custom/m": {Input: 1, Output: 10}}
	for name, allowance := range map[string]control.Allowance{"tokens": {Tokens: 30}, "cost": {CostMicros: 61}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			provider, seen := witness(t)
			r.hold(provider, planted)
			allowance.Prices, allowance.Message = prices, "the budget is spent"
			bt.Must(t, r.config.Dir.SetAllowance(allowance))
			bt.Equal(t, "the first call", r.call(provider).status, http.StatusOK)

			bt.Must(t, r.server.Close())
			r.start()
			r.hold(provider, planted)
			bt.Equal(t, "the second call", r.call(provider).status, http.StatusOK)
			want := control.Usage{Tokens: 30, CostMicros: 120, Models: map[string]providers.Tokens{"custom/m": {Input: 20, Output: 10}}}
			bt.Equal(t, "the usage", r.usage(), want)
			seen()
			r.refused(r.call(provider), http.StatusPaymentRequired, "the budget is spent")
			bt.Equal(t, "what the provider saw", seen(), "no call")

			bt.Must(t, r.config.Dir.SetAllowance(control.Allowance{}))
			bt.Equal(t, "a call once the budget is lifted", r.call(provider).status, http.StatusOK)
		})
	}
}

func TestCallsWithNoCountsSpendTheAllowance(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	unanswered, hangUp := context.WithCancel(bt.Context(t))
	defer hangUp()
	provider := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if r.URL.Path == "/slow" {
			hangUp()
			<-r.Context().Done()
			return
		}
		fmt.Fprint(w, `data: {"choices": [{"delta": {"content": "12345678"}}]}`)
	})
	r.hold(provider, planted)
	bt.Must(t, r.config.Dir.SetAllowance(control.Allowance{Tokens: 16, Message: "the budget is spent"}))
	r.call(provider)
	bt.Equal(t, "the usage", r.usage().Models["custom/m"], providers.Tokens{Input: 4, Output: 2})

	slow := r.request(provider, "/slow", strings.NewReader(strings.Repeat("abc ", 10)))
	_, err := http.DefaultTransport.RoundTrip(slow.WithContext(unanswered)) //nolint:bodyclose // There is no reply.
	bt.Mentions(t, fmt.Sprint(err), "canceled")
	bt.Eventually(t, "the call to be counted", func() bool { return r.usage().Tokens == 16 })
	r.refused(r.call(provider), http.StatusPaymentRequired, "the budget is spent")
}

func TestMadeUpModelsAreCountedInBoundedSpace(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	provider, _ := witness(t)
	r.hold(provider, planted)
	const calls = 260
	for i := range calls {
		r.send(r.request(provider, "/chat/completions", strings.NewReader(fmt.Sprintf(`{"model": "m%d"}`, i))))
	}
	bt.Equal(t, "the tokens", r.usage().Tokens, 15*calls)
	bt.Equal(t, "the names", len(r.usage().Models), 257)
}

func TestAnUnreachableProviderNamesTheField(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	// Nothing can listen on this port.
	const provider = "http://127.0.0.1:0"
	r.hold(provider, planted)
	r.refused(r.call(provider), http.StatusBadGateway, "127.0.0.1:0", "spec.network.to")
}

func TestAnHTTPProxyAndAPrivateAuthorityAreUsed(t *testing.T) {
	t.Parallel()
	// Go sends nothing for 127.0.0.1 to a proxy. This name is loopback too, and it does not know that.
	const baseURL = "https://model.localhost"
	certificate := selfSigned(t, "model.localhost")
	provider := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Host, " ", r.Header.Get("Authorization") == "Bearer "+planted)
	}))
	provider.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	provider.StartTLS()
	defer provider.Close()
	// The tunnel leads to the provider whatever it is asked for.
	tunnel := serve(t, func(w http.ResponseWriter, r *http.Request) {
		far, err := net.Dial("tcp", provider.Listener.Addr().String())
		if err != nil || r.Method != http.MethodConnect {
			t.Errorf("%s: %v", r.Method, err)
			return
		}
		defer far.Close()
		near, _, _ := http.NewResponseController(w).Hijack()
		defer near.Close()
		fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(far, near) }()
		_, _ = io.Copy(near, far)
	})
	authority := filepath.Join(t.TempDir(), "ca.crt")
	encoded := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]})
	bt.Must(t, os.WriteFile(authority, append([]byte("\uFEFF"), encoded...), 0o600))

	r := newRig(t, authority+".missing")
	r.hold(baseURL, planted, "HTTPS_PROXY="+tunnel)
	r.refused(r.call(baseURL), http.StatusBadGateway, "NODE_EXTRA_CA_CERTS")

	r = newRig(t, authority)
	r.configure(providers.Input{Env: map[string]string{"KEY": planted}, Files: map[string][]byte{
		providers.ModelsFile: customModels(baseURL), providers.SettingsFile: fmt.Appendf(nil, `{"httpProxy": %q}`, tunnel),
	}})
	bt.Equal(t, "the reply", r.call(baseURL).body, "model.localhost true")

	// Git takes another proxy than Pi, whose own leads nowhere.
	r.hold(baseURL, planted, "ALL_PROXY="+tunnel, "HTTP_PROXY=http://127.0.0.1:0")
	_, git := keys.NewUpstreams(r.config, []string{authority}, slog.New(slog.DiscardHandler))
	request, err := http.NewRequestWithContext(bt.Context(t), http.MethodGet, baseURL, nil)
	bt.Must(t, err)
	reply, err := git.RoundTrip(request)
	bt.Must(t, err)
	bt.Must(t, reply.Body.Close())
}

func selfSigned(t *testing.T, host string) tls.Certificate {
	public, private, err := ed25519.GenerateKey(nil)
	bt.Must(t, err)
	template := &x509.Certificate{DNSNames: []string{host}, NotAfter: time.Now().Add(time.Hour)}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	bt.Must(t, err)
	return tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: private}
}
