package mockmodel

// Name is the mock's value for Pi's --model flag.
const Name = "mock/mock"

// ModelsJSON is the models.json that points Pi at a mock served at url, such as "http://127.0.0.1:8080".
func ModelsJSON(url string) string {
	return encode(object{"providers": object{"mock": object{
		"baseUrl": url + "/v1", "api": "openai-completions", "apiKey": "none", "models": []object{{"id": "mock"}},
	}}})
}
