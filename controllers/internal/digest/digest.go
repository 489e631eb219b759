// Package digest sums up values, so that a change in them can be told from an annotation.
package digest

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
)

// Of returns a short hash of values that encode as JSON. A change to it would replace every pod.
func Of(values ...any) string {
	hash := sha256.New()
	// Kubernetes' types, strings, bytes and booleans always encode.
	_ = json.NewEncoder(hash).Encode(values)
	return hex.EncodeToString(hash.Sum(nil)[:10])
}
