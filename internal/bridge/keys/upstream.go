package keys

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/text/encoding/unicode"

	"github.com/pi-operator/pi-operator/internal/gitremote"
	"github.com/pi-operator/pi-operator/internal/pi/providers"
)

// dialTimeout is also what Pi allows. A network policy drops packets, so a closed address takes this long to tell.
const dialTimeout = 10 * time.Second

type upstream struct{ transport *http.Transport }

// NewUpstreams returns the ways out of the pod for model calls and for git: through the HTTP proxy that Pi or git would
// use, trusting the system's authorities and those in caFiles. They follow no redirect. Their errors say what to change.
func NewUpstreams(config *Config, caFiles []string, log *slog.Logger) (models, git http.RoundTripper) {
	trusted := authorities(caFiles, log)
	models = newUpstream(config, trusted, func(routes providers.Result) httpproxy.Config { return routes.Proxy })
	git = newUpstream(config, trusted, func(routes providers.Result) httpproxy.Config { return routes.GitProxy })
	return models, git
}

func newUpstream(config *Config, trusted *x509.CertPool, chooseProxy func(providers.Result) httpproxy.Config) upstream {
	// With a dialer of our own it speaks only HTTP/1.1, as Pi does, and holds no flow-control window of megabytes.
	return upstream{&http.Transport{
		Proxy: func(r *http.Request) (*url.URL, error) {
			routes, err := config.load()
			if err != nil {
				return nil, err
			}
			proxy := chooseProxy(routes)
			return proxy.ProxyFunc()(r.URL)
		},
		DialContext:            (&net.Dialer{Timeout: dialTimeout}).DialContext,
		TLSClientConfig:        &tls.Config{RootCAs: trusted},
		TLSHandshakeTimeout:    dialTimeout,
		IdleConnTimeout:        30 * time.Second,
		MaxIdleConns:           16,
		MaxResponseHeaderBytes: maxHeaderBytes,
	}}
}

// authorities only warns of a file that it can't use, as Node.js does.
func authorities(files []string, log *slog.Logger) *x509.CertPool {
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	for _, file := range files {
		if err := addAuthorities(pool, file); err != nil {
			log.Warn("a file of certificate authorities is not used", "file", file, "error", err)
		}
	}
	return pool
}

func addAuthorities(pool *x509.CertPool, file string) error {
	content, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	text, err := unicode.UTF8BOM.NewDecoder().Bytes(content)
	if err != nil || !pool.AppendCertsFromPEM(text) {
		return errors.New("it holds no PEM certificate")
	}
	return nil
}

func (u upstream) RoundTrip(r *http.Request) (*http.Response, error) {
	reply, err := u.transport.RoundTrip(r)
	if err == nil {
		return reply, nil
	}
	failed, ok := errors.AsType[*net.OpError](err)
	if ok && (failed.Op == "dial" || failed.Op == "proxyconnect") {
		return nil, fmt.Errorf("can't connect to %s: %w; %s", r.URL.Host, err, gitremote.EgressHint)
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return nil, fmt.Errorf("can't trust %s: %w; mount its authority from a ConfigMap or a Secret, and name that file in NODE_EXTRA_CA_CERTS", r.URL.Host, err)
	}
	return nil, fmt.Errorf("calling %s: %w", r.URL.Host, err)
}
