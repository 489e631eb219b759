// Package gitserver serves repositories to a test on loopback: by git's own http-backend, and by OpenSSH's sshd.
package gitserver

import (
	"bytes"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Username and Password are what the HTTP server takes. The password would not survive a shell or a format.
const Username, Password = "ada", `hunter2 $(x) "%s\n`

// Server has the repositories in Dir. Over HTTP, those whose path starts with /public need no password.
type Server struct {
	Dir string
	// URL is the HTTP server's.
	URL string

	t   testing.TB
	git string

	mu         sync.Mutex
	authorized []string
}

// New serves Dir over HTTP until the test ends. A request for /moved/X is redirected to /X.
func New(t testing.TB) *Server {
	t.Helper()
	git, err := exec.LookPath("git")
	if err != nil {
		t.Fatalf("this test needs git: %v", err)
	}
	s := &Server{Dir: t.TempDir(), t: t, git: git}
	web := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(web.Close)
	s.URL = web.URL
	return s
}

// Authorized lists the paths of the HTTP requests that came with a credential.
func (s *Server) Authorized() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.authorized)
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	username, password, sent := r.BasicAuth()
	if sent {
		s.mu.Lock()
		s.authorized = append(s.authorized, r.URL.Path)
		s.mu.Unlock()
	}
	if (sent || !strings.HasPrefix(r.URL.Path, "/public")) && (username != Username || password != Password) {
		w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
		// A careless host repeats what it was sent.
		http.Error(w, "no such login: "+password+" "+r.Header.Get("Authorization"), http.StatusUnauthorized)
		return
	}
	if rest, moved := strings.CutPrefix(r.URL.RequestURI(), "/moved/"); moved {
		http.Redirect(w, r, "/"+rest, http.StatusMovedPermanently)
		return
	}
	if repo, rest, isLFS := strings.Cut(r.URL.Path, "/info/lfs/"); isLFS {
		s.serveLFS(w, r, repo, rest)
		return
	}
	// CGI needs a body's length.
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	backend := cgi.Handler{Path: s.git, Args: []string{"http-backend"}, Dir: s.Dir, Stderr: io.Discard, Env: []string{
		"GIT_PROJECT_ROOT=" + s.Dir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=" + username, "GIT_CONFIG_NOSYSTEM=1",
	}}
	backend.ServeHTTP(w, r)
}

func (s *Server) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *Server) write(path, text string) {
	s.t.Helper()
	s.check(os.MkdirAll(filepath.Dir(path), 0o755))
	s.check(os.WriteFile(path, []byte(text), 0o700))
}
