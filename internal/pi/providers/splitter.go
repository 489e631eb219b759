package providers

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"

	piargs "github.com/pi-operator/pi-operator/internal/pi/args"
)

const (
	keyFlag     = "--api-key"
	inArguments = "Pi's arguments"
)

const (
	whyExposed    = "spec.pi.exposeKeys lists it"
	whyNoAddress  = "the spec does not give its provider's address"
	whyNoProvider = "neither --provider nor --model PROVIDER/ID says whose it is"
	whyCommand    = "a command in Pi's container makes it"
	whyLogin      = "Pi itself refreshes an OAuth login"
	whyCloud      = "a cloud's SDK uses it inside Pi"
	whyInPod      = "its provider's address is in the pod, where a tool could listen"
)

type splitter struct {
	in     Input
	files  map[string]*node
	result Result
	// read has the variables that have been asked for, which the proxy will need too.
	read    map[string]string
	changed map[string]bool
	// held has the value of each name in Result.Held.
	held     map[string]string
	readable map[string]string
}

func (s *splitter) isExposed(name string) bool { return slices.Contains(s.in.Expose, name) }

func (s *splitter) getenv(name string) string {
	value := trim(s.in.Env[name])
	if value != "" {
		s.read[name] = value
	}
	return value
}

func (s *splitter) split() {
	all := s.providers()
	s.holdVariables(all)
	s.holdArgument(all)
	for _, p := range all {
		s.holdSources(p)
		s.noteCloudCredentials(AuthFile+": "+p.id+".env.", func(name string) string { return p.loginEnv().get(name).text() })
	}
	s.noteCloudCredentials("", func(name string) string { return s.in.Env[name] })
	s.route(all)
	s.findProxies()
	for name := range s.changed {
		s.result.Files[name] = s.files[name].encode()
	}
	s.noteCopies()
	s.finish()
}

// holdVariables gives a placeholder to each variable that holds a key, unless a provider that the proxy won't
// serve needs the real one.
func (s *splitter) holdVariables(all []*provider) {
	served := map[string]bool{}
	unserved, needed := map[string]string{}, map[string]string{}
	for _, p := range all {
		for _, source := range p.sources {
			for _, name := range source.variables() {
				switch {
				case s.getenv(name) == "":
				case s.isExposed(name) || p.whyReadable == whyExposed:
					needed[name] = whyExposed
				case p.whyReadable == "":
					served[name] = true
				case source.value != nil:
					needed[name] = cmp.Or(needed[name], p.whyReadable)
				default:
					// Two of Pi's own providers may share a variable, with only one of them set up.
					unserved[name] = p.whyReadable
				}
			}
		}
	}
	maps.Copy(s.readable, unserved)
	maps.Copy(s.readable, needed)
	for name := range served {
		if needed[name] == "" {
			delete(s.readable, name)
			s.result.Env[name] = s.hold(name, s.getenv(name))
		}
	}
}

// hold returns the placeholder for a key.
func (s *splitter) hold(name, key string) string {
	s.held[name] = key
	return placeholder(name, key)
}

func (s *splitter) holdArgument(all []*provider) {
	args := piargs.Parse(s.in.Args)
	key := trim(args.Value(keyFlag))
	if key == "" {
		return
	}
	prefix, _, _ := strings.Cut(args.Value("--model"), "/")
	id := cmp.Or(args.Value("--provider"), prefix)
	i := slices.IndexFunc(all, func(p *provider) bool { return strings.EqualFold(p.id, id) })
	switch {
	case s.isExposed(keyFlag):
		s.readable[keyFlag] = whyExposed
	case i < 0:
		s.readable[keyFlag] = whyNoProvider
	case all[i].whyReadable != "":
		s.readable[keyFlag] = all[i].whyReadable
	default:
		substitute := s.hold(keyFlag, key)
		all[i].route.addSwap("", substitute, key)
		s.noteUse(all[i], keyFlag)
		s.result.Args = replaceKeys(s.in.Args, args, substitute)
	}
}

// replaceKeys keeps the order of the words, which Args.Words does not.
func replaceKeys(words []string, args piargs.Args, substitute string) []string {
	given := args.Only(keyFlag)
	words = slices.Clone(words)
	for i := 1; i < len(words); i++ {
		isKey := slices.ContainsFunc(given, func(o piargs.Option) bool { return o.Value == words[i] })
		if isKey && words[i-1] == keyFlag {
			words[i] = substitute
		}
	}
	return words
}

func (s *splitter) holdSources(p *provider) {
	if isOAuth(p.login) {
		s.readable[AuthFile+": "+p.id] = whyLogin
	}
	realEnv := s.realLookup(p)
	for _, source := range p.sources {
		key := source.key(realEnv)
		switch {
		case !source.plain && isCommand(source.template):
			s.readable[source.name] = whyCommand
		case len(source.variables()) > 0:
			s.swapTemplate(p, source, key)
		case p.whyReadable != "":
			s.readable[source.name] = p.whyReadable
		default:
			substitute := s.hold(source.name, trim(key))
			source.value.setText(substitute)
			s.changed[source.file] = true
			p.route.addSwap(source.header, substitute, trim(key))
			s.noteUse(p, source.name)
		}
	}
}

// swapTemplate leaves the file as it is, since its variables have the placeholders. So a launch can bring them.
func (s *splitter) swapTemplate(p *provider, source source, key string) {
	substitute := source.key(s.piLookup(p))
	if substitute == key || p.whyReadable != "" {
		return
	}
	p.route.addSwap(source.header, trim(substitute), trim(key))
	for _, name := range source.variables() {
		if s.held[name] != "" {
			s.noteUse(p, name)
		}
	}
}

// noteUse notes that a held credential goes to a provider.
func (s *splitter) noteUse(p *provider, name string) {
	p.route.addSecret(bareKey(s.held[name]))
	if p.isInPod() {
		s.readable[name] = whyInPod
	}
}

// bareKey drops a scheme, such as "Bearer", from a header's value.
func bareKey(value string) string { return value[strings.LastIndex(value, " ")+1:] }

func (s *splitter) noteCloudCredentials(place string, lookup func(string) string) {
	for _, name := range cloudCredentials {
		if lookup(name) != "" && s.held[place+name] == "" {
			s.readable[place+name] = whyCloud
		}
	}
}

// route picks the providers that go through the proxy, and points Pi at it.
func (s *splitter) route(all []*provider) {
	r := redirects{Address: s.in.Address, Custom: s.in.Count}
	for _, p := range all {
		if !s.needsProxy(p) {
			continue
		}
		s.result.Routes[p.id] = p.route
		r.Providers = append(r.Providers, p.id)
		if p.azureURL == "" {
			continue
		}
		local := localURL(s.in.Address, p.id, p.azureURL)
		s.result.Env[azureURL] = local
		if own := p.loginEnv().get(azureURL); own.text() != "" {
			own.setText(local)
			s.changed[AuthFile] = true
		}
	}
	if len(r.Providers) > 0 || r.Custom {
		encoded, _ := json.Marshal(r) // Strings always encode.
		s.result.Env[EnvRedirects] = string(encoded)
	}
}

func (s *splitter) needsProxy(p *provider) bool {
	if !p.route.hasAddress() {
		return false
	}
	// A login beats any key. Pi sends it to an address of its own, or shapes the request by the exact URL. Only
	// Anthropic's is a key like any other.
	if p.hasLogin() && p.id != "anthropic" {
		return false
	}
	hasKey := slices.ContainsFunc(p.sources, func(source source) bool { return source.value != nil || s.getenv(source.name) != "" })
	return len(p.route.swaps) > 0 || s.in.Count && (hasKey || p.hasLogin())
}

func (s *splitter) findProxies() {
	either := func(name string) string { return cmp.Or(s.getenv(name), s.getenv(strings.ToUpper(name))) }
	// Pi does without a settings.json that it can't read.
	settings, _ := parse(SettingsFile, s.in.Files[SettingsFile])
	setting := trim(settings.get("httpProxy").text())
	s.result.Proxy = httpproxy.Config{
		HTTPProxy:  cmp.Or(either("http_proxy"), setting),
		HTTPSProxy: cmp.Or(either("https_proxy"), setting, either("http_proxy")),
		NoProxy:    either("no_proxy"),
	}
	s.result.GitProxy = httpproxy.Config{
		// Git ignores HTTP_PROXY in capitals.
		HTTPProxy:  cmp.Or(s.getenv("http_proxy"), either("all_proxy")),
		HTTPSProxy: cmp.Or(either("https_proxy"), either("all_proxy")),
		NoProxy:    either("no_proxy"),
	}
}

// noteCopies reports the held keys that also stand where Pi's container gets them.
func (s *splitter) noteCopies() {
	places := map[string][]byte{inArguments: []byte(strings.Join(s.result.Args, "\n"))}
	maps.Copy(places, s.in.Files)
	maps.Copy(places, s.result.Files)
	for name, value := range s.in.Env {
		places[name] = []byte(cmp.Or(s.result.Env[name], value))
	}
	holders := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(s.held)) {
		key := bareKey(s.held[name])
		holders[key] = cmp.Or(holders[key], name)
	}
	for _, key := range slices.Sorted(maps.Keys(holders)) {
		if !Distinctive(key) {
			continue
		}
		for place, content := range places {
			if s.readable[place] == "" && bytes.Contains(content, []byte(key)) {
				s.readable[place] = "it holds a copy of " + holders[key]
			}
		}
	}
}

// Distinctive reports whether text that holds the key must have got it from the key. That is not so for a word,
// such as the "ollama" or "not-needed" that stands in where a server asks for none.
func Distinctive(key string) bool {
	return len(key) >= 20 || len(key) >= 12 && strings.ContainsAny(key, "0123456789")
}

func (s *splitter) finish() {
	s.result.Held = slices.Sorted(maps.Keys(s.held))
	for _, name := range slices.Sorted(maps.Keys(s.readable)) {
		why := s.readable[name]
		s.result.Readable = append(s.result.Readable, Readable{Name: name, Why: why, Exposed: why == whyExposed})
	}
	config := s.in
	config.Env = s.read
	config.Args = piargs.Parse(s.in.Args).Only(keyFlag, "--provider", "--model").Words()
	config.Files = maps.Clone(s.in.Files)
	maps.DeleteFunc(config.Files, func(name string, _ []byte) bool {
		return name != AuthFile && name != ModelsFile && name != SettingsFile
	})
	s.result.Config, _ = json.Marshal(config) // Strings and bytes always encode.
}
