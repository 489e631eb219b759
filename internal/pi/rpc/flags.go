package rpc

import (
	"cmp"
	"errors"
	"fmt"

	piargs "github.com/pi-operator/pi-operator/internal/pi/args"
)

// RPCArgs are the arguments that every start of Pi gets.
func RPCArgs() []string { return []string{"--mode", "rpc"} }

// ResumeArgs are the arguments that make Pi open a session file.
func ResumeArgs(file string) []string { return []string{"--session", file} }

// SplitArgs parts Pi's arguments into those for every start, and those that choose a conversation.
// The latter suit only the first start: after that the bridge names the session file itself.
func SplitArgs(words []string) (always, first []string, err error) {
	for _, option := range piargs.Parse(words) {
		switch {
		case option.LacksValue():
			return nil, nil, fmt.Errorf("the flag %s of Pi needs a value", option.Words[0])
		case option.Name == "--mode":
			if option.Value != "rpc" {
				return nil, nil, fmt.Errorf("the bridge runs Pi in RPC mode, not with --mode %q", option.Value)
			}
		case option.Name == "--resume":
			return nil, nil, errors.New("the flag --resume of Pi needs a terminal; use --session or --continue")
		case option.Name == "--":
			return nil, nil, errors.New("a message can't follow -- in Pi's arguments; send it as a prompt")
		case option.Is(piargs.Choice) && option.Name != "--no-session":
			first = append(first, option.Words...)
		default:
			always = append(always, option.Words...)
		}
	}
	return always, first, nil
}

// ModelFlags returns a Digest of what Pi's arguments say of the model, and one of what they say of the
// thinking level. Each changes when that part of the arguments does.
func ModelFlags(words []string) (model, thinkingLevel string) {
	args := piargs.Parse(words)
	pattern, suffix := piargs.CutThinkingLevel(args.Value("--model"))
	return Digest(args.Value("--provider") + " " + pattern), Digest(cmp.Or(args.Value("--thinking"), suffix))
}
