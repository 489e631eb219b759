package args

import "strings"

// Trait is something that holds for a flag.
type Trait uint

// The traits.
const (
	// Choice flags choose the conversation.
	Choice Trait = 1 << iota
	// Exits flags have Pi print or write something, and exit.
	Exits
	// Harmless flags say nothing of what Pi may do. Any other might, an extension's included.
	Harmless
	// Folder flags say where Pi keeps its own files.
	Folder
	// Path flags name a file, a folder or a package that Pi loads.
	Path
	// Prompt flags take a file's name, or the text itself.
	Prompt
)

type flag struct {
	name, short string
	// takes reports whether the word after the flag is its value.
	takes  func(next string) bool
	traits Trait
}

func nothing(string) bool         { return false }
func anything(string) bool        { return true }
func noFlag(next string) bool     { return !strings.HasPrefix(next, "-") }
func plainWord(next string) bool  { return noFlag(next) && !strings.HasPrefix(next, "@") }
func anyMessage(next string) bool { return plainWord(next) || strings.HasPrefix(next, "---") }

// ownFlags are those of Pi itself.
var ownFlags = []flag{
	{"--help", "-h", nothing, Exits},
	{"--version", "-v", nothing, Exits},
	{"--list-models", "", plainWord, Exits},
	{"--export", "", anything, Exits},
	{"--mode", "", noFlag, 0},
	{"--print", "-p", anyMessage, 0},

	{"--continue", "-c", nothing, Choice},
	{"--resume", "-r", nothing, Choice},
	{"--no-session", "", nothing, Choice},
	{"--session", "", anything, Choice},
	{"--session-id", "", anything, Choice},
	{"--fork", "", anything, Choice},
	{"--session-dir", "", anything, Folder | Harmless},
	{"--agent-dir", "", anything, Folder},
	{"--name", "-n", anything, Harmless},

	{"--provider", "", anything, Harmless},
	{"--model", "", anything, Harmless},
	{"--models", "", anything, Harmless},
	{"--thinking", "", anything, Harmless},
	{"--api-key", "", anything, Harmless},
	{"--offline", "", nothing, Harmless},

	{"--tools", "-t", anything, 0},
	{"--exclude-tools", "-xt", anything, 0},
	{"--no-tools", "-nt", nothing, 0},
	{"--no-builtin-tools", "-nbt", nothing, 0},
	{"--no-mcp", "", nothing, 0},
	{"--approve", "-a", nothing, 0},
	{"--no-approve", "-na", nothing, 0},
	{"--extension", "-e", anything, Path},
	{"--no-extensions", "-ne", nothing, 0},

	{"--system-prompt", "", anything, Prompt | Harmless},
	{"--append-system-prompt", "", anything, Prompt | Harmless},
	{"--skill", "", anything, Path | Harmless},
	{"--no-skills", "-ns", nothing, Harmless},
	{"--prompt-template", "", anything, Path | Harmless},
	{"--no-prompt-templates", "-np", nothing, Harmless},
	{"--no-context-files", "-nc", nothing, Harmless},

	{"--theme", "", anything, Path | Harmless},
	{"--no-themes", "", nothing, Harmless},
	{"--use-theme", "", noFlag, Harmless},
	{"--tui-mode", "", noFlag, Harmless},
	{"--verbose", "", nothing, Harmless},
}

// extensionTraits holds what is known of extensions' flags. This one is pi-mcp-adapter's, and Paseo passes it.
var extensionTraits = map[string]Trait{"--mcp-config": Path | Harmless}

func ownFlag(word string) (flag, bool) {
	for _, f := range ownFlags {
		if word == f.name || word == f.short && word != "" {
			return f, true
		}
	}
	return flag{}, false
}
