package test

import (
	"testing"

	bt "github.com/pi-operator/pi-operator/test/bridgetest"
)

func TestGitWorksInAWorkspaceThatAnotherUserOwns(t *testing.T) {
	t.Parallel()
	b := bt.New(t, bt.Options{Pod: true})
	b.Env = []string{"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=user.name", "GIT_CONFIG_VALUE_0=kept"}
	b.Prepare()
	b.Start()
	// With this variable git takes every folder for another user's.
	result := b.Writer().Call(bt.Command(
		`{"type":"bash","command":"git init -q 2>/dev/null; GIT_TEST_ASSUME_DIFFERENT_OWNER=1 git status --short && git config user.name"}`))
	bt.Equal(t, "the output", result.Get("data.output").Str, "kept\n")
}
