package providers

import (
	"regexp"
	"strings"
)

// A key or a header in Pi's files is a command after "!", or else text with $NAME, ${NAME}, $$ and $! in it.
var templatePart = regexp.MustCompile(`\$(?:([$!])|([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\}|\{[^}]*\})`)

func isCommand(template string) bool { return strings.HasPrefix(template, "!") }

// expand returns what Pi makes of a template: nothing, if one of its variables is not set.
func expand(template string, lookup func(string) string) string {
	complete := true
	text := templatePart.ReplaceAllStringFunc(template, func(part string) string {
		match := templatePart.FindStringSubmatch(part)
		escaped, name := match[1], match[2]+match[3]
		switch {
		case escaped != "":
			return escaped
		case name == "":
			return part
		}
		value := lookup(name)
		complete = complete && value != ""
		return value
	})
	if !complete {
		return ""
	}
	return text
}

func variablesIn(template string) []string {
	if isCommand(template) {
		return nil
	}
	var names []string
	expand(template, func(name string) string {
		names = append(names, name)
		return ""
	})
	return names
}

// trim drops what an editor or `echo` adds to a value in a Secret.
func trim(value string) string { return strings.TrimSpace(decode(value)) }
