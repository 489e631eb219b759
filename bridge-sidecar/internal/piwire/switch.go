package piwire

import "github.com/tidwall/gjson"

// SwitchSession is the command that moves Pi to another session file.
const SwitchSession CommandType = "switch_session"

// SwitchTarget returns the file that a SwitchSession names.
func SwitchTarget(frame []byte) string { return gjson.GetBytes(frame, "sessionPath").Str }
