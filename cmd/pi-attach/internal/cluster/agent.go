package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/agentdir"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/handles"
	"github.com/pi-operator/pi-operator/internal/gitremote"
	"github.com/pi-operator/pi-operator/internal/pi/trust"
)

// What Pi would take from the user's agent folder, without being asked, goes to the pod as arguments.

// uploadInstalled returns where the user's extensions and packages are, in the order in which Pi loads them.
func (l *launch) uploadInstalled(agent string, skippedPackages []string) ([]string, error) {
	found := agentdir.FindExtensions(agent)
	extensions, err := l.uploadExtensions(agent, found)
	if err != nil {
		return nil, err
	}
	packages, err := l.uploadPackages(found.Packages, skippedPackages)
	if extensions == "" {
		return packages, err
	}
	return append([]string{extensions}, packages...), err
}

// uploadExtensions makes one package of the user's extensions, so that the pod's Pi finds and filters them
// by its own rules. It returns the package's folder, or "" if there are none.
func (l *launch) uploadExtensions(agent string, found agentdir.Extensions) (string, error) {
	var files []protocol.LaunchFile
	var entries []string
	for i, source := range found.Paths {
		name, placed := l.placeOf(source)
		if !placed {
			name = nameInPackage(agent, source, i)
			collected, err := l.collect(source, name, 0, nil)
			if err != nil {
				return "", fmt.Errorf("uploading the extensions in %s, without which Pi would run unguarded: %w; or start Pi with --no-extensions", source, err)
			}
			files = append(files, collected...)
			l.places[source] = name
		}
		entries = append(entries, "./"+name)
	}
	if len(files) == 0 {
		clear(l.places)
		return "", nil
	}
	manifest, _ := json.Marshal(object{"pi": object{"extensions": append(entries, found.Overrides...)}}) // Strings always encode.
	dir := l.addFiles("--extension", append(files, protocol.LaunchFile{Path: manifestFile, Content: manifest}))
	for source, name := range l.places {
		l.places[source] = path.Join(dir, name)
	}
	return dir, nil
}

// nameInPackage keeps a path's place in the agent folder, to which the overrides refer.
func nameInPackage(agent, source string, number int) string {
	if name, inside := relativeTo(agent, source); inside && name != "." {
		return name
	}
	return path.Join(fmt.Sprint("outside-", number), filepath.Base(source))
}

// placeOf finds a file among the user's extensions and packages. Under a second path Pi would load it twice.
func (l *launch) placeOf(source string) (name string, placed bool) {
	for _, dir := range slices.Sorted(maps.Keys(l.places)) {
		if name, inside := relativeTo(dir, source); inside {
			return path.Join(l.places[dir], name), true
		}
	}
	return "", false
}

func relativeTo(dir, file string) (name string, inside bool) {
	name, err := filepath.Rel(dir, file)
	return name, err == nil && filepath.IsLocal(name)
}

// uploadOptional uploads a folder of skills or prompts. They guard nothing, so a failure stops nothing.
func (l *launch) uploadOptional(flag, dir string) {
	if entries, _ := os.ReadDir(dir); len(entries) == 0 {
		return
	}
	size := l.size
	remote, err := l.upload(flag, dir)
	if err != nil {
		l.size = size
		l.warn("%s is not uploaded to the pod: %v", dir, err)
		return
	}
	l.addFlag(flag, remote)
}

// trustFlags has the pod's Pi decide as the user's own would. Where the user has not, the template does.
func (l *launch) trustFlags(folder handles.Folder, workspace v1alpha1.WorkspaceSpec) ([]string, error) {
	if trust.FromFlags(l.args) != trust.Undecided {
		return nil, nil
	}
	switch decision, err := agentdir.FindTrust(folder.Agent, folder.Cwd); {
	case err != nil:
		return nil, err
	case decision == trust.Refused:
		return []string{"--no-approve"}, nil
	case l.decidesTrust:
		// Pi asks an extension before it reads the saved decisions, but not if it has the flag.
		return nil, nil
	case decision == trust.AnyProject, decision == trust.ThisFolder && isProject(folder.Cwd, workspace):
		return []string{"--approve"}, nil
	}
	return nil, nil
}

// isProject reports that the pod works on the project in dir, and not on a clone of some other repository.
func isProject(dir string, workspace v1alpha1.WorkspaceSpec) bool {
	if workspace.Git == nil {
		return true
	}
	ctx, cancel := context.WithTimeout(context.Background(), lookupTime)
	defer cancel()
	origin, err := exec.CommandContext(ctx, "git", "-C", dir, "config", "--get", "remote.origin.url").Output()
	return err == nil && gitremote.SameRepository(strings.TrimSpace(string(origin)), workspace.Git.URL)
}
