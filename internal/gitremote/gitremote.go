// Package gitremote reads the URLs by which git reaches a repository over HTTP or SSH.
package gitremote

import (
	"cmp"
	"net"
	"net/url"
	"path"
	"regexp"
	"strings"
)

// SSH is the Scheme of every form of URL that git hands to ssh.
const SSH = "ssh"

var (
	defaultPorts = map[string]string{"http": "80", "https": "443", SSH: "22"}
	// shortForm matches [user@]host:path.
	shortForm = regexp.MustCompile(`^((?:([^/:]+)@)?(?:\[([^/\]]+)\]|([^/:@]+)):)(.+)$`)
)

// Remote is a repository on a host.
type Remote struct {
	// Scheme is http, https or SSH.
	Scheme string
	// User may be empty. Host is in lower case, and Port is never empty.
	User, Host, Port string
	// Path is what the host is asked for. Over SSH it may be relative to the user's home.
	Path string
	// prefix is the text of the URL before the path.
	prefix string
}

// Parse returns false for a local path and for any other protocol.
func Parse(text string) (Remote, bool) {
	scheme, rest, isURL := strings.Cut(text, "://")
	if !isURL {
		return parseShort(text)
	}
	parsed, err := url.Parse(text)
	if err != nil || parsed.Hostname() == "" {
		return Remote{}, false
	}
	authority, _, _ := strings.Cut(rest, "/")
	r := Remote{
		Scheme: parsed.Scheme, User: parsed.User.Username(), Host: strings.ToLower(parsed.Hostname()),
		Path: parsed.Path, prefix: scheme + "://" + authority,
	}
	if r.Scheme == "git+ssh" || r.Scheme == "ssh+git" {
		r.Scheme = SSH
	}
	if r.Scheme == SSH && strings.HasPrefix(r.Path, "/~") {
		r.Path = r.Path[1:]
	}
	port, known := defaultPorts[r.Scheme]
	r.Port = cmp.Or(parsed.Port(), port)
	return r, known
}

func parseShort(text string) (Remote, bool) {
	parts := shortForm.FindStringSubmatch(text)
	// Two colons name a remote helper.
	if parts == nil || strings.HasPrefix(parts[5], ":") {
		return Remote{}, false
	}
	host := strings.ToLower(parts[3] + parts[4])
	return Remote{Scheme: SSH, User: parts[2], Host: host, Port: defaultPorts[SSH], Path: parts[5], prefix: parts[1]}, true
}

// Address is what to dial.
func (r Remote) Address() string { return net.JoinHostPort(r.Host, r.Port) }

// Authority is Address without a default port.
func (r Remote) Authority() string {
	return strings.TrimSuffix(r.Address(), ":"+defaultPorts[r.Scheme])
}

// SameServer tells whether one credential is meant for both.
func (r Remote) SameServer(other Remote) bool {
	return r.Scheme == other.Scheme && r.Address() == other.Address()
}

// Name is the same for the paths by which a host serves one repository.
func Name(path string) string { return strings.TrimSuffix(strings.Trim(path, "/"), ".git") }

// SameRepository is true of all the URLs by which a host serves one repository, whatever their protocol and port.
func SameRepository(a, b string) bool { return identity(a) == identity(b) }

func identity(text string) string {
	// Git's own protocol names a host and a path as HTTP does.
	if rest, ok := strings.CutPrefix(text, "git://"); ok {
		text = "http://" + rest
	}
	if remote, ok := Parse(text); ok {
		return remote.Host + ":" + Name(remote.Path)
	}
	return Name(strings.TrimPrefix(text, "file://"))
}

// Submodule reads the URL of one of r's submodules, which may be relative to r's own.
func (r Remote) Submodule(text string) (Remote, bool) {
	if !strings.HasPrefix(text, "./") && !strings.HasPrefix(text, "../") {
		return Parse(text)
	}
	r.Path = path.Join(r.Path, text)
	return r, true
}

// Prefixes lists the texts that the URLs of r's server start with. Each ends where a path's first name begins.
func (r Remote) Prefixes() []string {
	if r.Path == "" {
		return []string{r.prefix + "/", r.prefix}
	}
	if r.Scheme != SSH {
		return []string{r.prefix + "/", r.Scheme + "://" + r.Authority() + "/"}
	}
	login := r.Authority()
	if r.User != "" {
		login = r.User + "@" + login
	}
	prefixes := []string{r.prefix + "/", "ssh://" + login + "/"}
	if strings.HasSuffix(r.prefix, ":") {
		prefixes = append(prefixes, r.prefix)
	}
	if r.Port == defaultPorts[SSH] {
		prefixes = append(prefixes, login+":", login+":/")
	}
	return prefixes
}
