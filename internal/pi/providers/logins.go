package providers

import (
	"regexp"
	"slices"

	"github.com/tidwall/gjson"
)

var placeholderText = regexp.MustCompile(placeholderPrefix + `[^"]*`)

func placeholdersIn(content []byte) []string {
	return slices.Sorted(slices.Values(placeholderText.FindAllString(string(content), -1)))
}

// KeepLogins returns the auth.json that is to replace an old copy. If the two differ in which keys are held, it gets
// the copy's OAuth logins that expire later than its own: the user has edited no login, and the refresh tokens that
// it has may be used up.
func KeepLogins(auth, old []byte) []byte {
	if len(old) == 0 || slices.Equal(placeholdersIn(auth), placeholdersIn(old)) {
		return auth
	}
	logins, err := parse(AuthFile, auth)
	if err != nil {
		return auth
	}
	// An old copy that can't be read has none.
	refreshed, _ := parse(AuthFile, old)
	for _, id := range refreshed.keys() {
		own := expiry(logins.get(id))
		if own > 0 && expiry(refreshed.get(id)) > own {
			logins.set(id, refreshed.get(id))
		}
	}
	return logins.encode()
}

func isOAuth(login *node) bool { return login.get("type").text() == "oauth" }

func expiry(login *node) float64 {
	if !isOAuth(login) {
		return 0
	}
	return gjson.Get(login.raw, "expires").Num
}
