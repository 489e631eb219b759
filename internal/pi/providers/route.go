package providers

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
)

// PathPrefix starts the proxy's URLs for models, which have one of two forms:
//
//	/keys/pi/PROVIDER/HOST            for a provider at Pi's own base URL
//	/keys/SCHEME/PROVIDER/HOST/PATH   for a configured base URL
//
// The host is there because Pi shapes its requests by the text of the URL. It does not decide where a key goes.
const PathPrefix = "/keys/"

const (
	defaultScheme     = "pi"
	placeholderPrefix = "pi-operator-holds-"
	// Pi changes its headers, its system prompt and its tools' names for a key with this in it.
	subscriptionMark = "sk-ant-oat"
)

func placeholder(name, key string) string {
	text := placeholderPrefix + url.QueryEscape(strings.Replace(name, ": ", "-", 1))
	if strings.Contains(key, subscriptionMark) {
		return subscriptionMark + "-" + text
	}
	return text
}

// Route is where a provider's keys may go, and in which headers.
type Route struct {
	// defaults are Pi's own base URLs, unless the configuration replaces them.
	defaults   []base
	configured []*url.URL
	// swaps has the real value for each header that Pi sends with a placeholder.
	swaps   map[header]string
	secrets []string
}

func (r Route) hasAddress() bool { return len(r.defaults)+len(r.configured) > 0 }

type header struct{ name, value string }

// addSwap takes an empty name for the provider's key.
func (r *Route) addSwap(name, from, to string) {
	if r.swaps == nil {
		r.swaps = map[header]string{}
	}
	if name != "" {
		r.swaps[header{http.CanonicalHeaderKey(name), from}] = to
		return
	}
	for _, name := range keyHeaders {
		r.swaps[header{name, from}] = to
		r.swaps[header{name, "Bearer " + from}] = "Bearer " + to
	}
}

func (r *Route) addSecret(secret string) {
	if !slices.Contains(r.secrets, secret) {
		r.secrets = append(r.secrets, secret)
	}
}

// Call is a request of Pi's, as it goes on to the provider.
type Call struct {
	Provider string
	URL      *url.URL
	// Header has the real keys in it.
	Header http.Header
	// Secrets must not come back in the reply.
	Secrets []string
}

// Resolve decides where a request to the proxy goes, and with which keys. One for a URL that the configuration does
// not give its provider goes there with no key. That is no more than the caller could do alone, and it gets counted.
func (r Result) Resolve(local *url.URL, headers http.Header) (Call, error) {
	scheme, id, host, rest, err := splitPath(local.EscapedPath())
	if err != nil {
		return Call{}, err
	}
	if local.RawQuery != "" {
		rest += "?" + local.RawQuery
	}
	route := r.Routes[id]
	address := scheme + "://" + host
	if scheme == defaultScheme {
		i := slices.IndexFunc(route.defaults, func(b base) bool { return strings.HasPrefix(rest, b.prefix) })
		if i < 0 {
			return Call{}, fmt.Errorf("the session has no key for the provider %q at Pi's own address for it", id)
		}
		address = route.defaults[i].url
	}
	target := parseURL(address + rest)
	if target == nil || hasDotDot(target.Path) {
		return Call{}, errors.New("the provider's URL is not valid")
	}
	isConfigured := slices.ContainsFunc(route.configured, func(base *url.URL) bool { return isBelow(target, base) })
	if scheme != defaultScheme && !isConfigured {
		route = Route{}
	}
	call := Call{Provider: id, URL: target, Header: headers.Clone(), Secrets: route.secrets}
	return call, route.addKeys(call)
}

// addKeys replaces whole values only. A key with other text around it might come back in a shape that is not recognised.
func (r Route) addKeys(call Call) error {
	for name, values := range call.Header {
		for i, value := range values {
			if key, held := r.swaps[header{name, value}]; held {
				values[i] = key
			} else if strings.Contains(value, placeholderPrefix) {
				return fmt.Errorf("the key in the header %s is not for the provider %q at %s; give that baseUrl and key in the models.json "+
					"of spec.pi.config, or list the key in spec.pi.exposeKeys", name, call.Provider, call.URL.Host)
			}
		}
	}
	return nil
}

func splitPath(escaped string) (scheme, id, host, rest string, err error) {
	parts := strings.SplitN(strings.TrimPrefix(escaped, PathPrefix), "/", 4)
	if !strings.HasPrefix(escaped, PathPrefix) || len(parts) < 3 {
		return "", "", "", "", errors.New("this is not a provider's URL")
	}
	if len(parts) == 4 {
		rest = "/" + parts[3]
	}
	id, idErr := url.PathUnescape(parts[1])
	host, hostErr := url.PathUnescape(parts[2])
	return parts[0], id, host, rest, errors.Join(idErr, hostErr)
}

// parseURL returns nil for anything but a plain HTTP URL.
func parseURL(text string) *url.URL {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Host == "" || parsed.User != nil {
		return nil
	}
	return parsed
}

// hasDotDot reports a path that some server would resolve to a place outside its base URL.
func hasDotDot(path string) bool { return strings.Contains(strings.ReplaceAll(path, `\`, "/"), "/..") }

func isBelow(target, base *url.URL) bool {
	folder := strings.TrimSuffix(path.Clean("/"+base.Path), "/") + "/"
	return target.Scheme == base.Scheme && strings.EqualFold(target.Host, base.Host) && strings.HasPrefix(target.Path+"/", folder)
}
