package cluster

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/config"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/handles"
	piargs "github.com/pi-operator/pi-operator/internal/pi/args"
)

const maxFolderDepth = 32

var (
	packageSource = regexp.MustCompile(`^(npm|git|builtin|https?|ssh):`)
	loopbackURL   = regexp.MustCompile(`(?i)\b(https?|wss?)://(localhost|127(\.\d+){3}|\[::1\]|0\.0\.0\.0)(:\d+)?`)
	approvalName  = regexp.MustCompile(`APPROV|PERMISSION|SANDBOX`)
	// These two start with plain text, which keeps the search of a large package quick.
	trustHandler = regexp.MustCompile("project_trust[\"'`]")
	variableRead = regexp.MustCompile("env(?:\\??\\.|\\[[\"'`])([A-Za-z_]\\w*)")
)

// launch is what the caller's arguments and environment add to the pod's Pi.
type launch struct {
	args piargs.Args
	// uploaded marks the arguments whose value is a path below the bridge's launch folder.
	uploaded map[int]bool
	files    []protocol.LaunchFile
	size     int64
	env      map[string]string
	// tunnel has the MCP servers on this machine that the pod may call, by name. It is nil if that is turned off.
	tunnel map[string]string
	// warnings say what won't work in the pod as it does here.
	warnings []string

	rewriter *strings.Replacer
	// read holds the variables that uploaded extensions read.
	read map[string]bool
	// decidesTrust is set if an uploaded extension says which projects are trusted.
	decidesTrust bool
	// places says where each of the user's extensions and packages went.
	places map[string]string
}

// newLaunch reads the files at once: daemons remove them when they close.
func newLaunch(c *config.Config, folder handles.Folder, args piargs.Args, environ []string) (l *launch, err error) {
	l = &launch{
		args: args.Settings().Except(piargs.Folder), rewriter: newRewriter(c.Cluster.RewriteURLs),
		uploaded: map[int]bool{}, env: map[string]string{}, read: map[string]bool{}, places: map[string]string{},
	}
	if !c.Cluster.NoTunnel {
		l.tunnel = map[string]string{}
	}
	var installed []string
	if !args.Has("--no-extensions") {
		if installed, err = l.uploadInstalled(folder.Agent, c.Cluster.SkipPackages); err != nil {
			return nil, err
		}
	}
	if err := l.uploadNamed(folder); err != nil {
		return nil, err
	}
	for _, remote := range installed {
		l.addFlag("--extension", remote)
	}
	if !args.Has("--no-skills") {
		l.uploadOptional("--skill", filepath.Join(folder.Agent, "skills"))
		l.uploadOptional("--skill", folder.SharedSkills)
	}
	if !args.Has("--no-prompt-templates") {
		l.uploadOptional("--prompt-template", filepath.Join(folder.Agent, "prompts"))
	}
	l.forwardEnv(c, environ)
	trust, err := l.trustFlags(folder, c.Cluster.Template.Spec.Workspace)
	l.args = append(l.args, piargs.Parse(trust)...)
	return l, err
}

// uploadNamed uploads the files that the arguments name.
func (l *launch) uploadNamed(folder handles.Folder) error {
	for i, option := range l.args {
		source := folder.Abs(option.Value)
		info, err := os.Stat(source)
		named := option.Is(piargs.Path) && option.Value != "" && !packageSource.MatchString(option.Value)
		promptFile := option.Is(piargs.Prompt) && err == nil && info.Mode().IsRegular()
		if !named && !promptFile {
			continue
		}
		remote, err := l.upload(option.Name, source)
		if err != nil {
			return fmt.Errorf("uploading %s %s: %w", option.Name, option.Value, err)
		}
		l.args[i], l.uploaded[i] = option.WithValue(remote), true
	}
	return nil
}

// addFlag adds a flag that names an upload.
func (l *launch) addFlag(flag, remote string) {
	l.uploaded[len(l.args)] = true
	l.args = append(l.args, piargs.Parse([]string{flag, remote})...)
}

// newRewriter tries longer prefixes first.
func newRewriter(urls map[string]string) *strings.Replacer {
	var pairs []string
	for _, from := range slices.Backward(slices.Sorted(maps.Keys(urls))) {
		pairs = append(pairs, from, urls[from])
	}
	return strings.NewReplacer(pairs...)
}

func (l *launch) warn(format string, args ...any) {
	l.warnings = append(l.warnings, fmt.Sprintf(format, args...))
}

func (l *launch) forwardEnv(c *config.Config, environ []string) {
	for _, variable := range slices.Sorted(slices.Values(environ)) {
		switch name, value, _ := strings.Cut(variable, "="); {
		case slices.Contains(c.ForwardEnv, name):
			l.env[name] = l.rewriteVariable(name, value)
		case name == "PATH" || name == "HOME":
		case approvalName.MatchString(name) || l.read[name]:
			l.warn("%s is not forwarded to the pod; if an extension needs it, list it in forwardEnv or approvalEnv", name)
		}
	}
}

// upload returns where a file or a folder goes, below the launch folder.
func (l *launch) upload(flag, source string) (string, error) {
	if remote, placed := l.placeOf(source); placed && flag == "--extension" {
		return remote, nil
	}
	name := filepath.Base(source)
	files, err := l.collect(source, name, 0, nil)
	if err != nil {
		return "", err
	}
	return path.Join(l.addFiles(flag, files), name), nil
}

// addFiles returns a folder that depends on the content alone, so that a new temporary folder restarts nothing.
func (l *launch) addFiles(flag string, files []protocol.LaunchFile) string {
	digest := sha256.New()
	for i, file := range files {
		switch flag {
		case "--mcp-config":
			files[i].Content = []byte(l.rewriteMCPConfig(string(file.Content)))
		case "--extension":
			l.decidesTrust = l.decidesTrust || isCode(file.Path) && trustHandler.Match(file.Content)
			if !isCode(file.Path) || strings.Contains(file.Path, "/"+modulesDir+"/") {
				break
			}
			for _, match := range variableRead.FindAllSubmatch(file.Content, -1) {
				l.read[string(match[1])] = true
			}
		}
		fmt.Fprintf(digest, "%q%t%d:%s", file.Path, file.Executable, len(files[i].Content), files[i].Content)
	}
	dir := hex.EncodeToString(digest.Sum(nil)[:8])
	if !l.has(dir) {
		for _, file := range files {
			file.Path = path.Join(dir, file.Path)
			l.files = append(l.files, file)
		}
	}
	return dir
}

func isCode(name string) bool {
	return slices.Contains([]string{".ts", ".mts", ".cts", ".js", ".mjs", ".cjs"}, path.Ext(name))
}

func (l *launch) has(dir string) bool {
	return slices.ContainsFunc(l.files, func(f protocol.LaunchFile) bool { return strings.HasPrefix(f.Path, dir+"/") })
}

// collect leaves out .git, and what skip holds for. As Pi does, it follows links, and passes over broken ones
// and sockets in a folder.
func (l *launch) collect(source, name string, depth int, skip func(name string) bool) (files []protocol.LaunchFile, err error) {
	info, err := os.Stat(source)
	switch {
	case depth > 0 && (errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() && !info.Mode().IsRegular()):
		return nil, nil
	case err != nil:
		return nil, err
	case depth > maxFolderDepth:
		return nil, fmt.Errorf("%s is more than %d folders deep; is there a loop of links?", source, maxFolderDepth)
	case info.Mode().IsRegular():
		l.size += info.Size()
		if l.size > protocol.MaxLaunchBytes {
			return nil, uploadTooLarge()
		}
		content, err := os.ReadFile(source)
		return []protocol.LaunchFile{{Path: name, Content: content, Executable: info.Mode()&0o100 != 0}}, err
	case !info.IsDir():
		return nil, &fs.PathError{Op: "read", Path: source, Err: fs.ErrInvalid}
	}
	entries, err := os.ReadDir(source)
	for _, entry := range entries {
		if entry.Name() == ".git" || skip != nil && skip(entry.Name()) {
			continue
		}
		inner, err := l.collect(filepath.Join(source, entry.Name()), path.Join(name, entry.Name()), depth+1, skip)
		if err != nil {
			return nil, err
		}
		files = append(files, inner...)
		if len(l.files)+len(files) > protocol.MaxLaunchFiles {
			return nil, uploadTooLarge()
		}
	}
	return files, err
}

func uploadTooLarge() error {
	return fmt.Errorf("uploads may total %d MiB and %d files; put larger things in the image", protocol.MaxLaunchBytes>>20, protocol.MaxLaunchFiles)
}

// message returns the launch for a bridge that puts its files in dir.
func (l *launch) message(dir string) *protocol.Launch {
	args := slices.Clone(l.args)
	for i := range l.uploaded {
		args[i] = args[i].WithValue(path.Join(dir, args[i].Value))
	}
	return &protocol.Launch{Files: l.files, Args: args.Words(), Env: l.env}
}

// forSpare returns the launch without what is one chat's own: its name, its prompts, and the way to its daemon.
func (l *launch) forSpare() *launch {
	spare := &launch{uploaded: map[int]bool{}, files: slices.Clone(l.files), env: maps.Clone(l.env)}
	for i, option := range l.args {
		own := option.Is(piargs.Prompt) || slices.Contains([]string{"", "--", "--name", "--mcp-config"}, option.Name)
		switch {
		case own && l.uploaded[i]:
			dir, _, _ := strings.Cut(option.Value, "/")
			spare.files = slices.DeleteFunc(spare.files, func(f protocol.LaunchFile) bool { return strings.HasPrefix(f.Path, dir+"/") })
		case own:
		case l.uploaded[i]:
			spare.uploaded[len(spare.args)] = true
			fallthrough
		default:
			spare.args = append(spare.args, option)
		}
	}
	maps.DeleteFunc(spare.env, func(name, value string) bool {
		return slices.Contains(config.ChatVariables, name) || strings.HasPrefix(value, tunnelPrefix)
	})
	return spare
}
