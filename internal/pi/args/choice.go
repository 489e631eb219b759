package args

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// The variables that stand in for --agent-dir and --session-dir.
const (
	EnvAgentDir   = "PI_CODING_AGENT_DIR"
	EnvSessionDir = "PI_CODING_AGENT_SESSION_DIR"
)

// CheckChoice returns why Pi would refuse the flags that choose the conversation, in RPC mode.
func (a Args) CheckChoice() error {
	if a.Has("--resume") {
		return errors.New("--resume needs a terminal; use --session or --continue")
	}
	for _, option := range a.With(Choice).Without("--continue", "--no-session") {
		if option.Value == "" {
			return fmt.Errorf("%s needs a value", option.Name)
		}
	}
	if a.Has("--fork") && a.Has("--session", "--continue", "--no-session") {
		return errors.New("--fork cannot be combined with --session, --continue or --no-session")
	}
	if a.Has("--session-id") && a.Has("--session", "--continue") {
		return errors.New("--session-id cannot be combined with --session or --continue")
	}
	return nil
}

// ThinkingLevels are the values of --thinking.
var ThinkingLevels = []string{"off", "minimal", "low", "medium", "high", "xhigh", "max"}

// CutThinkingLevel splits a model such as "sonnet:high". The level is empty if the model ends in none.
func CutThinkingLevel(pattern string) (model, level string) {
	colon := strings.LastIndexByte(pattern, ':')
	if colon < 0 || !slices.Contains(ThinkingLevels, pattern[colon+1:]) {
		return pattern, ""
	}
	return pattern[:colon], pattern[colon+1:]
}
