// Package gitproxy lets git in Pi's container use the repository's credential without reading it.
//
// Git speaks its HTTP protocol to the proxy, which speaks HTTP or SSH to the host. A request only chooses among the
// spec's repository and its submodules, and among git's few services: no path, query or header of the caller's is
// sent on beside the credential. A push is sent on only once each of its refs has been checked.
package gitproxy

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"

	"github.com/pi-operator/pi-operator/internal/gitremote"
	"github.com/pi-operator/pi-operator/internal/podspec"
)

const (
	uploadPack  = "git-upload-pack"
	receivePack = "git-receive-pack"
	infoRefs    = "info/refs"
	lfsPrefix   = "info/lfs/"
	// version2 is the value of the header Git-Protocol that asks for git's second protocol.
	version2 = "version=2"
)

// gitRequest splits a path into a repository and what is asked of it. HEAD and objects are the files that git reads
// from a server that does not run git.
var gitRequest = regexp.MustCompile(`^(?:(.*?)/)??(info/refs|git-upload-pack|git-receive-pack|info/lfs/.+|HEAD|` +
	`objects/(?:info/packs|[0-9a-f]{2}/[0-9a-f]+|pack/pack-[0-9a-f]+\.(?:pack|idx)))$`)

// host is the repositories' server, with the credential for it.
type host interface {
	// advertise returns the start of a conversation with a service, as git's HTTP protocol has it.
	advertise(ctx context.Context, repo, service, protocol string) (reply, error)
	// call sends one request of that conversation.
	call(ctx context.Context, repo, service, protocol string, body payload) (reply, error)
	// lfs returns the repository's Git LFS server.
	lfs(ctx context.Context, repo, operation string) (target, error)
}

// payload is a request's body. Its length is -1 if it is not known.
type payload struct {
	io.Reader
	length int64
}

// reply is a successful answer, which the caller must close.
type reply struct {
	io.ReadCloser
	contentType string
	// path is where an HTTP host's redirects have led.
	path string
}

type proxy struct {
	route     podspec.GitRoute
	remote    gitremote.Remote
	transport http.RoundTripper
	log       *slog.Logger
	tickets   ticketCipher
	// moved has the new path of each repository that the host has redirected.
	moved      sync.Map
	submodules submodules
}

// New returns the handler for the requests whose path starts with podspec.GitPath.
func New(route podspec.GitRoute, transport http.RoundTripper, log *slog.Logger) http.Handler {
	remote, ok := gitremote.Parse(route.URL)
	if !ok {
		return http.NotFoundHandler()
	}
	p := &proxy{route: route, remote: remote, transport: transport, log: log, tickets: newTicketCipher()}
	p.submodules.paths = map[string]string{}
	return p
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// A host may answer while it still reads. In this mode the server panics over a body that a handler leaves unread.
	_ = http.NewResponseController(w).EnableFullDuplex()
	defer r.Body.Close()
	answer, err := p.answer(r)
	if err != nil {
		p.fail(w, r, err)
		return
	}
	defer answer.Close()
	w.Header().Set("Content-Type", answer.contentType)
	w.Header().Set("Cache-Control", "no-cache")
	if _, err := io.Copy(flushingWriter{w}, answer); err != nil {
		// Git must not take a part for the whole.
		panic(http.ErrAbortHandler)
	}
}

func (p *proxy) answer(r *http.Request) (reply, error) {
	path := strings.TrimPrefix(r.URL.Path, podspec.GitPath)
	parts := gitRequest.FindStringSubmatch(path)
	if parts == nil {
		return reply{}, refuse(http.StatusNotFound, "this is no request of git's")
	}
	name, asked := gitremote.Name(parts[1]), parts[2]
	server, err := p.openHost()
	var repo repository
	if err == nil {
		repo, err = p.find(r.Context(), server, name)
	}
	if p.remote.Scheme != gitremote.SSH && (errors.Is(err, errNoSecret) || errors.Is(err, errNotNamed)) {
		// Git goes there itself, as it would without us.
		direct := url.URL{Scheme: p.remote.Scheme, Host: p.remote.Authority(), Path: "/" + path, RawQuery: r.URL.RawQuery}
		return reply{}, &redirect{to: &direct}
	}
	if err != nil {
		return reply{}, err
	}
	return p.serve(r, server, repo, asked)
}

// repository is one that the credential may be used for.
type repository struct {
	// path is as the spec or a .gitmodules has it.
	path string
	// main is false for a submodule.
	main bool
}

func (p *proxy) find(ctx context.Context, server host, name string) (repository, error) {
	if name == gitremote.Name(p.remote.Path) {
		return repository{path: p.remote.Path, main: true}, nil
	}
	path, err := p.findSubmodule(ctx, server, name)
	return repository{path: path}, err
}

func (p *proxy) serve(r *http.Request, server host, repo repository, asked string) (reply, error) {
	ctx := r.Context()
	get, post := r.Method == http.MethodGet, r.Method == http.MethodPost
	protocol := ""
	if r.Header.Get("Git-Protocol") == version2 {
		protocol = version2
	}
	overHTTP, isHTTP := server.(*httpHost)
	switch {
	case strings.HasPrefix(asked, lfsPrefix):
		return p.serveLFS(r, server, repo, strings.TrimPrefix(asked, lfsPrefix))
	case get && asked == infoRefs && r.URL.Query().Get("service") == receivePack:
		if err := p.checkWritable(repo); err != nil {
			return reply{}, err
		}
		return server.advertise(ctx, repo.path, receivePack, "")
	case get && asked == infoRefs:
		return server.advertise(ctx, repo.path, uploadPack, protocol)
	case post && asked == uploadPack:
		body, err := uncompressed(r)
		if err != nil {
			return reply{}, err
		}
		return server.call(ctx, repo.path, uploadPack, protocol, body)
	case post && asked == receivePack:
		return p.push(r, server, repo)
	case get && isHTTP:
		return overHTTP.file(ctx, repo.path, asked)
	default:
		return reply{}, refuse(http.StatusMethodNotAllowed, "this is no request of git's")
	}
}

// flushingWriter lets progress and keep-alives through at once.
type flushingWriter struct{ http.ResponseWriter }

func (w flushingWriter) Write(data []byte) (int, error) {
	n, err := w.ResponseWriter.Write(data)
	if err != nil {
		return n, err
	}
	return n, http.NewResponseController(w.ResponseWriter).Flush()
}
