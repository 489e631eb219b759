package rpc

import (
	"strings"
	"testing"
)

func TestModelFlagsChangeWithTheirPartOfTheArguments(t *testing.T) {
	model, level := ModelFlags(strings.Fields("--model a/b --thinking low"))
	for args, want := range map[string]struct{ sameModel, sameLevel bool }{
		"--model a/b --thinking low --session file": {true, true},
		"--model a/b --thinking low --name --model": {true, true},
		"--model a/b:low":                             {true, true},
		"--model a/b:high --thinking low":             {true, true},
		"--model a/b:high":                            {true, false},
		"--model a/b:8b --thinking low":               {false, true},
		"--model a/b --thinking low --model a/c":      {false, true},
		"--model a/b --thinking low --provider other": {false, true},
		"": {false, false},
	} {
		otherModel, otherLevel := ModelFlags(strings.Fields(args))
		if (otherModel == model) != want.sameModel || (otherLevel == level) != want.sameLevel {
			t.Errorf("%q: the same model: %t, the same level: %t; want %+v", args, otherModel == model, otherLevel == level, want)
		}
	}
}
