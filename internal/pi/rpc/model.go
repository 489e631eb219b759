package rpc

import (
	"cmp"
	"slices"
	"strings"

	piargs "github.com/pi-operator/pi-operator/internal/pi/args"
)

// The commands that pick a model and a thinking level by name.
const (
	SetModel         CommandType = "set_model"
	SetThinkingLevel CommandType = "set_thinking_level"
)

// PicksThinkingLevel reports that the command's purpose is to change the thinking level.
func (t CommandType) PicksThinkingLevel() bool {
	return t == SetThinkingLevel || t == "cycle_thinking_level"
}

// ModelMembers returns the members of a SetModel for a model that is given as "provider/id".
func ModelMembers(model string) []any {
	provider, id, _ := strings.Cut(model, "/")
	return []any{"provider", provider, "modelId", id}
}

var thinkingLevels = []string{"off", "minimal", "low", "medium", "high", "xhigh", "max"}

// ModelFlags returns a Digest of what Pi's arguments say of the model, and one of what they say of the
// thinking level. Each changes when that part of the arguments does.
func ModelFlags(words []string) (model, thinkingLevel string) {
	args := piargs.Parse(words)
	pattern, suffix := args.Value("--model"), ""
	if i := strings.LastIndexByte(pattern, ':'); i >= 0 && slices.Contains(thinkingLevels, pattern[i+1:]) {
		pattern, suffix = pattern[:i], pattern[i+1:]
	}
	return Digest(args.Value("--provider") + " " + pattern), Digest(cmp.Or(args.Value("--thinking"), suffix))
}
