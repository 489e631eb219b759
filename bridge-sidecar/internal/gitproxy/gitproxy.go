// Package gitproxy lets git in Pi's container use the repository's credential without reading it.
package gitproxy

import (
	"log/slog"
	"net/http"

	"github.com/pi-operator/pi-operator/bridge-sidecar/podspec"
)

// New returns the handler for the requests whose path starts with podspec.GitPath.
func New(podspec.GitRoute, http.RoundTripper, *slog.Logger) http.Handler {
	return http.NotFoundHandler()
}
