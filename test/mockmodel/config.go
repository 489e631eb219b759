package mockmodel

import (
	"crypto/sha256"
	"fmt"
)

// KeyPath is the path to add to the mock's URL for a model that takes only this key. The key is not in it.
func KeyPath(key string) string { return fmt.Sprintf("/key/%.8x", sha256.Sum256([]byte(key))) }

// Name is the mock's value for Pi's --model flag.
const Name = "mock/mock"

// ModelsJSON is the models.json that points Pi at a mock served at url, such as "http://127.0.0.1:8080".
func ModelsJSON(url string) string {
	return encode(object{"providers": object{"mock": object{
		"baseUrl": url + "/v1", "api": "openai-completions", "apiKey": "none", "models": []object{{"id": "mock"}},
	}}})
}
