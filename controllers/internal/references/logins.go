package references

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"

	"golang.org/x/text/encoding/unicode"
)

// maxLogins bounds the logins of one file that are kept apart.
const maxLogins = 64

// lastingLogins are the providers whose refresh token Pi never replaces, so that copies of it do no harm.
var lastingLogins = []string{"github-copilot", "meta"}

// Login is an OAuth login of which only one copy outlives a refresh.
type Login struct {
	Provider string
	// Sum identifies the refresh token, which is too long to guess from it.
	Sum string
}

// loginsIn returns the logins in an auth.json. What is malformed in it is for Pi to report.
func loginsIn(file []byte) []Login {
	var credentials map[string]struct{ Type, Refresh string }
	file, _ = unicode.UTF8BOM.NewDecoder().Bytes(file)
	_ = json.Unmarshal(file, &credentials)
	var logins []Login
	for _, provider := range slices.Sorted(maps.Keys(credentials)) {
		credential := credentials[provider]
		if credential.Type == "oauth" && credential.Refresh != "" && !slices.Contains(lastingLogins, provider) {
			sum := sha256.Sum256([]byte(credential.Refresh))
			logins = append(logins, Login{Provider: provider, Sum: hex.EncodeToString(sum[:16])})
		}
	}
	return logins[:min(len(logins), maxLogins)]
}
