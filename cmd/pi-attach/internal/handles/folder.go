package handles

import (
	"bufio"
	"cmp"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/agentdir"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/config"
	piargs "github.com/pi-operator/pi-operator/internal/pi/args"
	"github.com/pi-operator/pi-operator/internal/pi/sessionfile"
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
	f.Agent = f.Abs(cmp.Or(args.Value("--agent-dir"), os.Getenv(piargs.EnvAgentDir), "~/.pi/agent"))
	f.SharedSkills = f.Abs("~/.agents/skills")
	project := "--" + strings.NewReplacer("/", "-", `\`, "-", ":", "-").Replace(strings.TrimPrefix(cwd, "/")) + "--"
	f.Sessions = f.Abs(cmp.Or(args.Value("--session-dir"), os.Getenv(piargs.EnvSessionDir),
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

// ReadHeader reports false for a file that is missing, empty or no session.
func ReadHeader(path string) (header sessionfile.Header, ok bool) {
	file, err := os.Open(path)
	if err != nil {
		return header, false
	}
	defer file.Close()
	return sessionfile.ScanHeader(bufio.NewReader(io.LimitReader(file, maxHeaderBytes)))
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
	return filepath.Join(f.Sessions, sessionfile.Header{ID: id, Time: now}.FileName())
}
