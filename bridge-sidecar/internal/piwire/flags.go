package piwire

import (
	"errors"
	"fmt"
	"slices"
)

// RPCArgs are the arguments that every start of Pi gets.
func RPCArgs() []string { return []string{"--mode", "rpc"} }

// ResumeArgs are the arguments that make Pi open a session file.
func ResumeArgs(file string) []string { return []string{"--session", file} }

// valueFlags are Pi's flags that take the next argument, whatever it looks like.
var valueFlags = []string{
	"--mode", "--session", "--session-id", "--fork", "--session-dir", "--provider", "--model", "--models",
	"--api-key", "--system-prompt", "--append-system-prompt", "--name", "-n", "--tools", "-t",
	"--exclude-tools", "-xt", "--thinking", "--extension", "-e", "--skill", "--prompt-template", "--theme", "--export",
}

// SplitArgs parts Pi's arguments into those for every start, and those that choose a conversation.
// The latter suit only the first start: after that the bridge names the session file itself.
func SplitArgs(args []string) (always, first []string, err error) {
	for len(args) > 0 {
		option := args[:1]
		if slices.Contains(valueFlags, args[0]) {
			if len(args) == 1 {
				return nil, nil, fmt.Errorf("the flag %s of Pi needs a value", args[0])
			}
			option = args[:2]
		}
		args = args[len(option):]
		switch option[0] {
		case "--mode":
			if option[1] != "rpc" {
				return nil, nil, fmt.Errorf("the bridge runs Pi in RPC mode, not with --mode %q", option[1])
			}
		case "--resume", "-r":
			return nil, nil, errors.New("the flag --resume of Pi needs a terminal; use --session or --continue")
		case "--":
			return nil, nil, errors.New("a message can't follow -- in Pi's arguments; send it as a prompt")
		case "--session", "--session-id", "--fork", "--continue", "-c":
			first = append(first, option...)
		default:
			always = append(always, option...)
		}
	}
	return always, first, nil
}
