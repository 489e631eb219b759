package rpc

import (
	"cmp"
	"strings"

	piargs "github.com/pi-operator/pi-operator/internal/pi/args"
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

// ModelFlags returns a Digest of what Pi's arguments say of the model, and one of what they say of the
// thinking level. Each changes when that part of the arguments does.
func ModelFlags(words []string) (model, thinkingLevel string) {
	args := piargs.Parse(words)
	pattern, suffix := piargs.CutThinkingLevel(args.Value("--model"))
	return Digest(args.Value("--provider") + " " + pattern), Digest(cmp.Or(args.Value("--thinking"), suffix))
}
