package view

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/cmd/kubectl-pi/internal/terminal"
	"github.com/pi-operator/pi-operator/internal/pi/sessionfile"
)

// Transcript renders the active branch of one of Pi's session files as Markdown, with no control codes.
func Transcript(sessionFile io.Reader) (string, error) {
	type entry struct{ parent, text string }
	entries, leaf := map[string]entry{}, ""
	lines := bufio.NewScanner(sessionFile)
	lines.Buffer(nil, protocol.MaxMessageBytes)
	for lines.Scan() {
		line := gjson.ParseBytes(lines.Bytes())
		if id := line.Get("id").Str; id != "" && line.Get("type").Str != "session" {
			entries[id] = entry{strings.Clone(line.Get("parentId").Str), section(line)}
			leaf = id
		}
	}
	if err := lines.Err(); err != nil {
		return "", fmt.Errorf("reading the session file: %w", err)
	}
	var sections []string
	for current, ok := entries[leaf]; ok; current, ok = entries[leaf] {
		delete(entries, leaf) // A cycle of parents must end too.
		leaf = current.parent
		if current.text != "" {
			sections = append(sections, current.text+"\n")
		}
	}
	slices.Reverse(sections)
	return terminal.Clean(strings.Join(sections, "\n")), nil
}

func section(entry gjson.Result) string {
	message := entry.Get("message")
	switch kind := entry.Get("type").Str; {
	case kind == "compaction" || kind == "branch_summary":
		return "## Summary\n\n" + entry.Get("summary").Str
	case kind == "custom_message" && entry.Get("display").Bool():
		return "## Extension\n\n" + textOf(entry.Get("content"))
	case kind != "message":
		return ""
	}
	switch message.Get("role").Str {
	case sessionfile.RoleUser:
		return "## User\n\n" + textOf(message.Get("content"))
	case sessionfile.RoleAssistant:
		return reply(message)
	case sessionfile.RoleToolResult:
		verb := "gave"
		if message.Get("isError").Bool() {
			verb = "failed"
		}
		return fmt.Sprintf("**%s** %s:\n\n%s", message.Get("toolName").Str, verb, fenced(textOf(message.Get("content"))))
	case sessionfile.RoleBash:
		return "## Shell\n\n" + fenced("$ "+message.Get("command").Str+"\n"+message.Get("output").Str)
	default:
		return ""
	}
}

func reply(message gjson.Result) string {
	parts := []string{"## Pi"}
	for _, block := range message.Get("content").Array() {
		switch block.Get("type").Str {
		case "text":
			parts = append(parts, block.Get("text").Str)
		case "toolCall":
			arguments := block.Get("arguments.command").Str
			if arguments == "" {
				arguments = block.Get("arguments|@pretty").Raw
			}
			parts = append(parts, "Calls **"+block.Get("name").Str+"**:", fenced(arguments))
		}
	}
	if stop := message.Get("stopReason").Str; stop == sessionfile.StopError || stop == sessionfile.StopAborted {
		parts = append(parts, fmt.Sprintf("*Stopped (%s): %s*", stop, message.Get("errorMessage").Str))
	}
	return strings.Join(parts, "\n\n")
}

// fenced uses a fence longer than any in the text, which therefore can't end it.
func fenced(text string) string {
	text = strings.TrimRight(terminal.Clean(text), "\n")
	longest := 2
	for run := range strings.FieldsFuncSeq(text, func(r rune) bool { return r != '`' }) {
		longest = max(longest, len(run))
	}
	fence := strings.Repeat("`", longest+1)
	return fence + "\n" + text + "\n" + fence
}
