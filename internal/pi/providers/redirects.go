package providers

import (
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// EnvRedirects names the variable that tells the launcher which providers to point at the proxy.
const EnvRedirects = "PI_OPERATOR_REDIRECTS"

// redirects is the value of EnvRedirects. It decides nothing about keys, since a tool could as well edit models.json.
type redirects struct {
	Address   string   `json:"address"`
	Providers []string `json:"providers,omitempty"`
	// Custom adds every provider that is not Pi's own, such as one that a setup step has written.
	Custom bool `json:"custom,omitempty"`
}

var (
	httpURL  = regexp.MustCompile(`^(?i)(https?|` + defaultScheme + `)://(.+)$`)
	proxyURL = regexp.MustCompile(`http://[^/"]+` + PathPrefix + `(pi|https?)/[^/"]+/([^"]+)`)
)

// localURL returns the proxy's URL for a configured base URL.
func localURL(address, id, baseURL string) string {
	match := httpURL.FindStringSubmatch(completeURL(id, trim(baseURL)))
	if match == nil {
		return baseURL
	}
	return "http://" + address + PathPrefix + strings.ToLower(match[1]) + "/" + url.PathEscape(id) + "/" + match[2]
}

// baseURLs returns the values in a provider's entry of models.json that are base URLs.
func baseURLs(entry *node) []*node {
	urls := []*node{entry.get("baseUrl")}
	models := entry.get("models")
	for _, i := range models.keys() {
		urls = append(urls, models.get(i).get("baseUrl"))
	}
	return slices.DeleteFunc(urls, func(n *node) bool { return n.text() == "" })
}

// Redirect returns a models.json that points Pi at the proxy as EnvRedirects in Pi's environment says.
// It returns nil if there is nothing to change.
func Redirect(models []byte, getenv func(string) string) ([]byte, error) {
	if getenv(EnvRedirects) == "" {
		return nil, nil
	}
	var r redirects
	if err := json.Unmarshal([]byte(getenv(EnvRedirects)), &r); err != nil {
		return nil, fmt.Errorf("read %s: %w", EnvRedirects, err)
	}
	root, err := parse(ModelsFile, models)
	if err != nil {
		return nil, err
	}
	entries := root.object("providers")
	changed := false
	for _, id := range entries.keys() {
		if !r.covers(id, entries.get(id), getenv) {
			continue
		}
		for _, baseURL := range baseURLs(entries.get(id)) {
			baseURL.setText(localURL(r.Address, id, baseURL.text()))
			changed = true
		}
	}
	for _, id := range r.Providers {
		own := parseURL(builtins[id].url)
		if own != nil && entries.get(id).get("baseUrl") == nil {
			entries.object(id).set("baseUrl", newString(localURL(r.Address, id, defaultScheme+"://"+own.Host)))
			changed = true
		}
	}
	if !changed {
		return nil, nil
	}
	return root.encode(), nil
}

func (r redirects) covers(id string, entry *node, getenv func(string) string) bool {
	if slices.Contains(r.Providers, id) {
		return true
	}
	// Pi's own may sign their requests, and a gateway's login goes to its base URL.
	if _, own := builtins[id]; own || entry.get("oauth") != nil {
		return false
	}
	// The proxy tells why it won't add that key, where the provider could only reject the placeholder.
	return r.Custom || strings.Contains(expand(entry.get("apiKey").text(), getenv), placeholderPrefix)
}

// Restore undoes Redirect. It returns nil if there is nothing to undo, and reports whether any provider is left.
func Restore(models []byte) (restored []byte, anyLeft bool) {
	if !proxyURL.Match(models) {
		return nil, true
	}
	root, err := parse(ModelsFile, models)
	if err != nil {
		return nil, true
	}
	entries := root.object("providers")
	for _, id := range entries.keys() {
		entry := entries.get(id)
		for _, baseURL := range baseURLs(entry) {
			match := proxyURL.FindStringSubmatch(baseURL.text())
			switch {
			case match == nil:
			case match[1] != defaultScheme:
				baseURL.setText(match[1] + "://" + match[2])
			case len(entry.keys()) == 1:
				entries.remove(id)
			default:
				entry.remove("baseUrl")
			}
		}
	}
	return root.encode(), len(entries.keys()) > 0
}
