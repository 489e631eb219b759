package providers

import (
	"cmp"
	"maps"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// credentialName matches the names of headers and variables that hold credentials.
var credentialName = regexp.MustCompile(`(?i)(^|[-_])((api)?key|token|secret|password|auth|authorization|cookie)($|[-_])`)

// provider is what the configuration says of one provider.
type provider struct {
	id string
	// entry is from models.json, and login from auth.json.
	entry, login *node
	sources      []source
	route        Route
	// azureURL is the base URL that Azure's variables give.
	azureURL string
	// whyReadable is why the provider's keys stay in Pi's container, if they do.
	whyReadable string
}

// source is a place from which Pi takes a provider's key, or a header that holds a credential.
type source struct {
	name string
	// header is empty for the key.
	header   string
	template string
	// file and value say where the template stands. A variable that Pi reads unasked has only a name.
	file  string
	value *node
	// plain tells that the value is no template.
	plain bool
}

func (s source) variables() []string {
	switch {
	case s.plain:
		return nil
	case s.value == nil:
		return []string{s.name}
	}
	return variablesIn(s.template)
}

// key returns what Pi takes from the source, given its variables.
func (s source) key(lookup func(string) string) string {
	switch {
	case s.plain:
		return s.template
	case s.value == nil:
		return lookup(s.name)
	}
	return expand(s.template, lookup)
}

// providers returns Pi's own providers and those that the files name, by id.
func (s *splitter) providers() []*provider {
	entries := s.files[ModelsFile].get("providers")
	logins := s.files[AuthFile]
	ids := slices.Concat(slices.Collect(maps.Keys(builtins)), entries.keys(), logins.keys())
	slices.Sort(ids)
	var all []*provider
	for _, id := range slices.Compact(ids) {
		p := &provider{id: id, entry: entries.get(id), login: logins.get(id)}
		p.findSources()
		s.findBases(p)
		switch {
		case s.isExposed(id):
			p.whyReadable = whyExposed
		case !p.route.hasAddress():
			p.whyReadable = whyNoAddress
		}
		all = append(all, p)
	}
	return all
}

func (p *provider) findSources() {
	for _, name := range builtins[p.id].variables {
		p.sources = append(p.sources, source{name: name})
	}
	p.addSource(source{name: AuthFile + ": " + p.id, file: AuthFile, value: p.login.get("key")})
	place := ModelsFile + ": " + p.id
	p.addSource(source{name: place, file: ModelsFile, value: p.entry.get("apiKey")})
	p.addHeaders(place, p.entry)
	for _, list := range []string{"models", "modelOverrides"} {
		for _, name := range p.entry.get(list).keys() {
			p.addHeaders(place+"."+list+"."+name, p.entry.get(list).get(name))
		}
	}

	// A login's own variables come first, since the other sources are expanded with them.
	others := p.sources
	p.sources = nil
	var used []string
	for _, other := range others {
		used = append(used, other.variables()...)
	}
	for _, name := range p.loginEnv().keys() {
		if slices.Contains(used, name) {
			p.addSource(source{name: AuthFile + ": " + p.id + ".env." + name, file: AuthFile, value: p.loginEnv().get(name), plain: true})
		}
	}
	p.sources = append(p.sources, others...)
}

func (p *provider) addSource(s source) {
	s.template = s.value.text()
	if trim(s.template) != "" {
		p.sources = append(p.sources, s)
	}
}

func (p *provider) addHeaders(place string, owner *node) {
	headers := owner.get("headers")
	for _, name := range headers.keys() {
		value := headers.get(name)
		if credentialName.MatchString(name) || slices.ContainsFunc(variablesIn(value.text()), credentialName.MatchString) {
			p.addSource(source{name: place + ".headers." + name, header: name, file: ModelsFile, value: value})
		}
	}
}

func (s *splitter) findBases(p *provider) {
	lookup := s.realLookup(p)
	if p.entry.get("baseUrl") == nil {
		p.route.defaults = defaultBases(p.id, lookup)
	}
	var texts []string
	for _, baseURL := range baseURLs(p.entry) {
		texts = append(texts, baseURL.text())
	}
	if p.id == azure {
		p.azureURL = azureVariableURL(lookup)
	}
	if p.azureURL != "" {
		texts = []string{p.azureURL}
	}
	slices.Sort(texts)
	for _, text := range slices.Compact(texts) {
		filled, complete := fillURL(completeURL(p.id, trim(text)), lookup)
		if parsed := parseURL(filled); parsed != nil && complete {
			p.route.configured = append(p.route.configured, parsed)
			s.result.BaseURLs = append(s.result.BaseURLs, filled)
		}
	}
}

// realLookup gives a provider's variables as Pi would see them without the proxy.
func (s *splitter) realLookup(p *provider) func(string) string {
	own := map[string]string{}
	for _, name := range p.loginEnv().keys() {
		own[name] = trim(p.loginEnv().get(name).text())
	}
	return func(name string) string { return cmp.Or(own[name], s.getenv(name)) }
}

// piLookup gives a provider's variables as Pi will see them.
func (s *splitter) piLookup(p *provider) func(string) string {
	return func(name string) string {
		return cmp.Or(trim(p.loginEnv().get(name).text()), s.result.Env[name], s.getenv(name))
	}
}

func (p *provider) hasLogin() bool { return isOAuth(p.login) || p.entry.get("oauth") != nil }

// loginEnv has the variables that auth.json sets for this provider alone.
func (p *provider) loginEnv() *node { return p.login.get("env") }

// isInPod reports a provider on loopback, where a tool could listen in its place.
func (p *provider) isInPod() bool {
	return slices.ContainsFunc(p.route.configured, func(u *url.URL) bool {
		address, err := netip.ParseAddr(u.Hostname())
		return strings.EqualFold(u.Hostname(), "localhost") || err == nil && (address.IsLoopback() || address.IsUnspecified())
	})
}
