package rpc

import "github.com/tidwall/gjson"

// SwitchSession is the command that moves Pi to another session file.
const SwitchSession CommandType = "switch_session"

// SwitchMembers returns the members of a SwitchSession to a file.
func SwitchMembers(file string) []any { return []any{"sessionPath", file} }

// SwitchTarget returns the file that a SwitchSession names.
func SwitchTarget(frame []byte) string { return gjson.GetBytes(frame, "sessionPath").Str }
