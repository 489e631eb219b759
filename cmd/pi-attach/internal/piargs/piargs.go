// Package piargs reads Pi's command line the way Pi does.
package piargs

import (
	"slices"
	"strings"
)

// Option is a flag with its value, if it has one, or a word that is no flag.
type Option struct {
	// Name is the flag's long form; empty for a word that is no flag.
	Name  string
	Value string
	// Words are the arguments as they were typed.
	Words []string
}

// Args is a command line.
type Args []Option

var longForms = map[string]string{
	"-h": "--help", "-v": "--version", "-c": "--continue", "-r": "--resume", "-n": "--name", "-p": "--print",
	"-t": "--tools", "-xt": "--exclude-tools", "-nt": "--no-tools", "-nbt": "--no-builtin-tools",
	"-e": "--extension", "-ne": "--no-extensions", "-ns": "--no-skills", "-np": "--no-prompt-templates",
	"-nc": "--no-context-files", "-a": "--approve", "-na": "--no-approve",
}

// These take the next argument, whatever it looks like.
var valueFlags = []string{
	"--mode", "--provider", "--model", "--models", "--api-key", "--system-prompt", "--append-system-prompt", "--name",
	"--session", "--session-id", "--fork", "--session-dir", "--agent-dir", "--tools", "--exclude-tools", "--thinking",
	"--export", "--extension", "--skill", "--prompt-template", "--theme",
}

// These take none. Any other long flag is an extension's, and takes the next argument unless that is a flag.
var switches = []string{
	"--help", "--version", "--continue", "--resume", "--no-session", "--no-tools", "--no-builtin-tools", "--no-extensions",
	"--no-mcp", "--no-skills", "--no-prompt-templates", "--no-themes", "--no-context-files", "--verbose", "--approve",
	"--no-approve", "--offline",
}

// Parse never fails: Pi itself reports what is wrong with its arguments.
func Parse(words []string) Args {
	var args Args
	for len(words) > 0 {
		option := next(words)
		args, words = append(args, option), words[len(option.Words):]
	}
	return args
}

func next(words []string) Option {
	name := words[0]
	if long, ok := longForms[name]; ok {
		name = long
	}
	switch {
	case name == "--":
		return Option{Name: name, Words: words}
	case !strings.HasPrefix(name, "-"):
		return Option{Value: name, Words: words[:1]}
	case strings.HasPrefix(name, "--") && strings.Contains(name, "="):
		// Pi takes NAME=VALUE for an extension's flag even when NAME is one of its own.
		flag, value, _ := strings.Cut(name, "=")
		return Option{Name: flag + "=", Value: value, Words: words[:1]}
	case len(words) == 1 || slices.Contains(switches, name) || !strings.HasPrefix(name, "--"):
	case slices.Contains(valueFlags, name) || !strings.HasPrefix(words[1], "-") && !strings.HasPrefix(words[1], "@"):
		return Option{Name: name, Value: words[1], Words: words[:2]}
	}
	return Option{Name: name, Words: words[:1]}
}

// WithValue returns the option with another value.
func (o Option) WithValue(value string) Option {
	o.Value, o.Words = value, []string{o.Words[0], value}
	if strings.HasSuffix(o.Name, "=") {
		o.Words = []string{o.Name + value}
	}
	return o
}

// Has reports whether any of the flags is given.
func (a Args) Has(names ...string) bool { return len(a.Only(names...)) > 0 }

// Value returns the flag's last value, which is the one that Pi takes.
func (a Args) Value(name string) string {
	if given := a.Only(name); len(given) > 0 {
		return given[len(given)-1].Value
	}
	return ""
}

// Only returns the named flags.
func (a Args) Only(names ...string) Args {
	return slices.DeleteFunc(slices.Clone(a), func(o Option) bool { return !slices.Contains(names, o.Name) })
}

// Without returns all but the named flags.
func (a Args) Without(names ...string) Args {
	return slices.DeleteFunc(slices.Clone(a), func(o Option) bool { return slices.Contains(names, o.Name) })
}

// Words returns the command line again.
func (a Args) Words() (words []string) {
	for _, option := range a {
		words = append(words, option.Words...)
	}
	return words
}

// IsRPC reports that Pi would serve RPC, and not print something and exit or open its terminal interface.
func (a Args) IsRPC() bool {
	return a.Value("--mode") == "rpc" && !a.Has("--help", "--version", "--list-models", "--export")
}

// Choice returns the flags that choose the conversation.
func (a Args) Choice() Args { return a.Only(choiceFlags...) }

// Settings returns the flags that say how Pi runs, whichever conversation it is on.
func (a Args) Settings() Args { return a.Without(choiceFlags...).Without("--mode") }

var choiceFlags = []string{"--session", "--session-id", "--fork", "--continue", "--resume", "--no-session"}
