package gitproxy

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

var (
	errNoSecret = refuse(http.StatusForbidden, "the Secret that spec.workspace.git.secretName names is gone or empty")
	errNotNamed = refuse(http.StatusForbidden, "the session's credential is only for spec.workspace.git.url and its submodules")
)

// refusal is an error with the status that git is given.
type refusal struct {
	status  int
	message string
}

func (r *refusal) Error() string { return r.message }

func refuse(status int, format string, args ...any) error {
	return &refusal{status: status, message: fmt.Sprintf(format, args...)}
}

// redirect sends git to a place where the credential does not follow.
type redirect struct{ to *url.URL }

func (r *redirect) Error() string { return "redirected to " + r.to.Host }

// fail answers in the form that git, or git-lfs, shows to its user.
func (p *proxy) fail(w http.ResponseWriter, r *http.Request, err error) {
	if elsewhere, ok := errors.AsType[*redirect](err); ok {
		http.Redirect(w, r, elsewhere.to.String(), http.StatusTemporaryRedirect)
		return
	}
	status := http.StatusBadGateway
	if refused, ok := errors.AsType[*refusal](err); ok {
		status = refused.status
	}
	// Git and git-lfs look for files and features that need not be there.
	if status != http.StatusNotFound && status != http.StatusNotImplemented {
		p.log.Warn("A request of git's failed", "path", fmt.Sprintf("%.200s", r.URL.Path), "error", err)
	}
	if !strings.Contains(r.URL.Path, "/"+lfsPrefix) {
		http.Error(w, err.Error(), status)
		return
	}
	w.Header().Set("Content-Type", lfsType)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]string{"message": err.Error()})
}

// maxMessage bounds what is repeated of a host's own words.
const maxMessage = 4 << 10

// readMessage returns nothing of a longer text, whose cut might fall within a secret.
func readMessage(from io.Reader) string {
	text, err := io.ReadAll(io.LimitReader(from, maxMessage+1))
	if err != nil || len(text) > maxMessage {
		return ""
	}
	return strings.TrimSpace(string(text))
}
