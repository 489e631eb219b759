package podspec

import (
	"encoding/json"
	"fmt"
	"strings"
)

const (
	// EnvGit names the variable of the keys container that holds an encoded GitRoute.
	EnvGit = "PI_OPERATOR_GIT"
	// GitPath is the path under which keys serves the repositories of the route's host.
	GitPath = "/git/"
	// MaxSubmoduleDepth is how deep submodules are cloned, and given the credential.
	MaxSubmoduleDepth = 8
)

// GitRoute is what keys may do with the repository's credential. It is part of the pod, as the mount of the Secret
// is, so that no edit of the spec can pair one host's credential with another host.
type GitRoute struct {
	// URL and Ref are those of Git.
	URL string `json:"url"`
	Ref string `json:"ref,omitempty"`
	// Push lists the branches that may be pushed. A star stands for any text, slashes included.
	Push []string `json:"push,omitempty"`
	// CredentialsDir is a mounted Secret with the keys username and password, or ssh-privatekey and known_hosts. It
	// is read for each request, and may be empty.
	CredentialsDir string `json:"credentialsDir"`
}

// Encode returns the value for EnvGit.
func (r GitRoute) Encode() string { return encode(r) }

// DecodeGitRoute reads what Encode wrote. An empty text gives a route to nowhere.
func DecodeGitRoute(text string) (GitRoute, error) { return decode[GitRoute](EnvGit, text) }

func decode[T any](variable, text string) (value T, _ error) {
	if text == "" {
		return value, nil
	}
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		return *new(T), fmt.Errorf("read %s: %w", variable, err)
	}
	return value, nil
}

// encode returns JSON that holds no dollar sign, since kubelet would rewrite $(NAME) and $$.
func encode(value any) string {
	// Strings and integers always marshal, and a dollar sign can only stand inside a JSON string.
	text, _ := json.Marshal(value)
	return strings.ReplaceAll(string(text), "$", `\`+"u0024")
}
