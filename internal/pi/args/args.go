// Package args reads Pi's command line the way Pi does. flags.go holds all that we know of each flag.
package args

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

	traits Trait
}

// Args is a command line.
type Args []Option

// Parse never fails: Pi itself reports what is wrong with its arguments.
func Parse(words []string) Args {
	args, words := takeAgentDir(words)
	for len(words) > 0 {
		option := next(words)
		args = append(args, option)
		words = words[len(option.Words):]
	}
	return args
}

// takeAgentDir does as Pi, which finds that flag first, even where another flag's value would stand.
func takeAgentDir(words []string) (taken Args, rest []string) {
	for len(words) > 0 && words[0] != "--" {
		if words[0] == "--agent-dir" && len(words) > 1 {
			taken = append(taken, next(words))
			words = words[2:]
		} else {
			rest = append(rest, words[0])
			words = words[1:]
		}
	}
	return taken, append(rest, words...)
}

func next(words []string) Option {
	word := words[0]
	if f, own := ownFlag(word); own {
		return f.read(words)
	}
	name, value, joined := strings.Cut(word, "=")
	switch {
	case word == "--":
		return Option{Name: word, Words: words}
	case !strings.HasPrefix(word, "-"):
		return Option{Value: word, Words: words[:1]}
	case !strings.HasPrefix(word, "--"):
		return Option{Name: word, Words: words[:1]}
	case !joined:
		return flag{name: word, takes: plainWord, traits: extensionTraits[word]}.read(words)
	}
	// Pi takes NAME=VALUE for an extension's flag even when NAME is one of its own.
	if _, own := ownFlag(name); own {
		name += "="
	}
	return Option{Name: name, Value: value, Words: words[:1], traits: extensionTraits[name]}
}

func (f flag) read(words []string) Option {
	option := Option{Name: f.name, Words: words[:1], traits: f.traits}
	if len(words) > 1 && f.takes(words[1]) {
		option.Value, option.Words = words[1], words[:2]
	}
	return option
}

// Is reports whether the flag has any of the traits.
func (o Option) Is(traits Trait) bool { return o.traits&traits != 0 }

// LacksValue reports a flag of Pi's own that needs a value and has none.
func (o Option) LacksValue() bool {
	f, own := ownFlag(o.Name)
	// A flag that passes over a file argument can do without a value.
	return own && len(o.Words) == 1 && f.takes("@file")
}

// WithValue returns the option with another value.
func (o Option) WithValue(value string) Option {
	o.Value = value
	if name, _, joined := strings.Cut(o.Words[0], "="); joined {
		o.Words = []string{name + "=" + value}
	} else {
		o.Words = []string{name, value}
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
	return a.filter(func(o Option) bool { return slices.Contains(names, o.Name) })
}

// Without returns all but the named flags.
func (a Args) Without(names ...string) Args {
	return a.filter(func(o Option) bool { return !slices.Contains(names, o.Name) })
}

// With returns the flags that have any of the traits.
func (a Args) With(traits Trait) Args { return a.filter(func(o Option) bool { return o.Is(traits) }) }

// Except returns the options that have none of the traits.
func (a Args) Except(traits Trait) Args {
	return a.filter(func(o Option) bool { return !o.Is(traits) })
}

func (a Args) filter(keep func(Option) bool) Args {
	return slices.DeleteFunc(slices.Clone(a), func(o Option) bool { return !keep(o) })
}

// Words returns the command line again.
func (a Args) Words() (words []string) {
	for _, option := range a {
		words = append(words, option.Words...)
	}
	return words
}

// IsRPC reports that Pi would serve RPC, and not print something and exit or open its terminal interface.
func (a Args) IsRPC() bool { return a.Value("--mode") == "rpc" && len(a.With(Exits)) == 0 }

// Settings returns the flags that say how Pi runs, whichever conversation it is on.
func (a Args) Settings() Args { return a.Except(Choice).Without("--mode") }
