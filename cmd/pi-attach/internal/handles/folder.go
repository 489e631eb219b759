package handles

import (
	"bufio"
	"cmp"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/agentdir"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/config"
	piargs "github.com/pi-operator/pi-operator/internal/pi/args"
)

// maxHeaderBytes is how far Pi looks for a header.
const maxHeaderBytes = 1 << 20

// Folder is where Pi would keep the caller's sessions.
type Folder struct {
	Cwd, Agent, Sessions string
	// SharedSkills holds the user's skills for any agent, which Pi loads too.
	SharedSkills string
}

// FindFolder follows Pi's order: flag, variable, project settings, user settings, default.
func FindFolder(cwd string, args piargs.Args) Folder {
	f := Folder{Cwd: cwd}
	f.Agent = f.Abs(cmp.Or(args.Value("--agent-dir"), os.Getenv("PI_CODING_AGENT_DIR"), "~/.pi/agent"))
	f.SharedSkills = f.Abs("~/.agents/skills")
	project := "--" + strings.NewReplacer("/", "-", `\`, "-", ":", "-").Replace(strings.TrimPrefix(cwd, "/")) + "--"
	f.Sessions = f.Abs(cmp.Or(args.Value("--session-dir"), os.Getenv("PI_CODING_AGENT_SESSION_DIR"),
		sessionDirIn(filepath.Join(cwd, ".pi")), sessionDirIn(f.Agent), filepath.Join(f.Agent, "sessions", project)))
	return f
}

func sessionDirIn(dir string) string { return agentdir.Setting(dir, "sessionDir").Str }

// Abs resolves a path as Pi would.
func (f Folder) Abs(path string) string {
	if path = config.ExpandPath(path); filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(f.Cwd, path)
}

// Header is the first line of a session file.
type Header struct {
	Type          string `json:"type"`
	Version       int    `json:"version"`
	ID            string `json:"id"`
	Timestamp     string `json:"timestamp"`
	Cwd           string `json:"cwd"`
	ParentSession string `json:"parentSession,omitempty"`
}

// ReadHeader reports false for a file that is missing, empty or no session.
func ReadHeader(path string) (header Header, ok bool) {
	file, err := os.Open(path)
	if err != nil {
		return header, false
	}
	defer file.Close()
	return ScanHeader(bufio.NewReader(io.LimitReader(file, maxHeaderBytes)))
}

// ScanHeader reads a session file through its header. As Pi does, it passes over lines that are not JSON.
func ScanHeader(file *bufio.Reader) (header Header, ok bool) {
	for {
		line, err := file.ReadBytes('\n')
		if json.Valid(line) || err != nil {
			return header, json.Unmarshal(line, &header) == nil && header.Type == "session" && header.ID != ""
		}
	}
}

// newest returns the project's last written session file whose id matches, or "".
func (f Folder) newest(match func(id string) bool) (newest string) {
	entries, _ := os.ReadDir(f.Sessions) // The folder comes with the first session.
	var written time.Time
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil || filepath.Ext(entry.Name()) != ".jsonl" || !info.ModTime().After(written) {
			continue
		}
		path := filepath.Join(f.Sessions, entry.Name())
		if header, ok := ReadHeader(path); ok && match(header.ID) && (header.Cwd == "" || SameFile(header.Cwd, f.Cwd)) {
			newest, written = path, info.ModTime()
		}
	}
	return newest
}

// NewFile returns the path that Pi would give a new conversation.
func (f Folder) NewFile(id string, now time.Time) string {
	stamp := strings.NewReplacer(":", "-", ".", "-").Replace(Timestamp(now))
	return filepath.Join(f.Sessions, stamp+"_"+id+".jsonl")
}

// Timestamp writes a time as Pi does.
func Timestamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }
