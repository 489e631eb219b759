// Package providers knows how Pi finds its providers' keys and addresses. It splits a session's configuration into
// what Pi's container gets, which has placeholders, and the routes of the proxy that holds the keys.
package providers

import (
	"cmp"
	"encoding/json"
	"errors"

	"golang.org/x/net/http/httpproxy"
)

// The files of Pi's agent directory that Split reads.
const (
	AuthFile     = "auth.json"
	ModelsFile   = "models.json"
	SettingsFile = "settings.json"
)

// Input is a session's configuration as Pi would see it without the proxy.
type Input struct {
	// Address is the host and port of the proxy.
	Address string `json:"address"`
	// Env holds the variables whose values are known.
	Env map[string]string `json:"env,omitempty"`
	// Files holds AuthFile, ModelsFile and SettingsFile, where configured. Any other is only searched for held keys.
	Files map[string][]byte `json:"files,omitempty"`
	// Args are Pi's arguments, without the program.
	Args []string `json:"args,omitempty"`
	// Expose lists variables, providers by their ids, and "--api-key", whose keys tools are meant to have.
	Expose []string `json:"expose,omitempty"`
	// Count sends providers through the proxy even if it holds no key of theirs, so that their tokens are counted.
	Count bool `json:"count,omitempty"`
}

// Result is a split configuration. Env, Files and Args stay the same when only a key's value changes.
type Result struct {
	// Env holds the variables to set over Input.Env: placeholders, and those that point Pi at the proxy.
	Env map[string]string
	// Files holds the files that had keys in them, with placeholders. Pi's container must not get the originals.
	Files map[string][]byte
	// Args is Input.Args, word for word, with a placeholder for the value of --api-key.
	Args []string
	// Held names the credentials that the proxy holds, in order. With none and no budget, no proxy is needed.
	Held []string
	// Readable lists the credentials that a tool can still read, in order.
	Readable []Readable
	// BaseURLs are the providers' addresses that the configuration names, whether or not they have keys.
	BaseURLs []string
	// Routes has the proxy's route for each provider id. It holds secrets.
	Routes map[string]Route
	// Proxy has the HTTP proxies that Pi would have used, and GitProxy those that git would have.
	Proxy, GitProxy httpproxy.Config
	// Config is the proxy's file: the part of the Input that Routes depend on. It holds secrets. Decode reads it.
	Config []byte
}

// Readable is a credential that stays in Pi's container. Neither field holds its value.
type Readable struct {
	// Name is a variable, or a place such as `auth.json: anthropic`.
	Name string
	// Why completes "NAME is readable: ...".
	Why string
	// Exposed tells that Input.Expose asked for it.
	Exposed bool
}

// Split moves the keys out of a configuration. It fails if a file is not valid JSON, with an error that quotes none of it.
func Split(in Input) (Result, error) {
	auth, authErr := parse(AuthFile, in.Files[AuthFile])
	models, modelsErr := parse(ModelsFile, in.Files[ModelsFile])
	if err := cmp.Or(authErr, modelsErr); err != nil {
		return Result{}, err
	}
	s := &splitter{
		in: in, files: map[string]*node{AuthFile: auth, ModelsFile: models},
		read: map[string]string{}, changed: map[string]bool{}, held: map[string]string{}, readable: map[string]string{},
		result: Result{Env: map[string]string{}, Files: map[string][]byte{}, Args: in.Args, Routes: map[string]Route{}},
	}
	s.split()
	return s.result, nil
}

// Decode reads Result.Config.
func Decode(config []byte) (Input, error) {
	var in Input
	if json.Unmarshal(config, &in) != nil {
		return Input{}, errors.New("the file of keys is not valid")
	}
	return in, nil
}
