package providers

import (
	"bytes"

	"github.com/tidwall/gjson"
)

// KeepLogins returns the auth.json that is to replace an old copy. If it is the first with placeholders, it gets the
// copy's OAuth logins that expire later than its own.
func KeepLogins(auth, old []byte) []byte {
	if !bytes.Contains(auth, []byte(placeholderPrefix)) || bytes.Contains(old, []byte(placeholderPrefix)) {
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

func expiry(login *node) float64 {
	if login.get("type").text() != "oauth" {
		return 0
	}
	return gjson.Get(login.raw, "expires").Num
}
