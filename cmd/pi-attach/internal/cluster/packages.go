package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/agentdir"
)

// A package goes to the pod as it is installed here. Given only its source, a Pi that failed to install it would
// start without it, and it may be the user's permission gate.

const (
	manifestFile = "package.json"
	modulesDir   = "node_modules"
)

// uploadPackages returns where each of the user's packages is, below the launch folder.
func (l *launch) uploadPackages(packages []agentdir.Package, skipped []string) (remotes []string, err error) {
	for _, p := range packages {
		if slices.Contains(skipped, p.Source) {
			continue
		}
		remote, err := l.uploadPackage(p)
		if err != nil {
			return nil, fmt.Errorf("uploading your package %s, without which Pi might run unguarded: %w; "+
				"if the pod has it or does not need it, list it in cluster.skipPackages", p.Source, err)
		}
		remotes = append(remotes, remote)
	}
	return remotes, nil
}

func (l *launch) uploadPackage(p agentdir.Package) (string, error) {
	if remote, placed := l.placeOf(p.Path); placed {
		return remote, nil
	}
	name := filepath.Base(p.Path)
	files, err := l.collectPackage(p.Path, name)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("it is not at %s, where pi install puts it", p.Path)
	}
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(p.Path); err == nil && info.IsDir() && p.Filters != nil {
		files = withFilters(files, name, p)
	}
	l.places[p.Path] = path.Join(l.addFiles("--extension", files), name)
	return l.places[p.Path], nil
}

// module is a folder that Node can import, and its place in the upload.
type module struct{ source, place string }

// collectPackage takes a package and its runtime dependencies. A whole node_modules would hold those of other
// packages, or what only its author needs.
func (l *launch) collectPackage(source, root string) (files []protocol.LaunchFile, err error) {
	sources := map[string]string{}
	for queue := []module{{source, root}}; len(queue) > 0; queue = queue[1:] {
		collected, err := l.collect(queue[0].source, queue[0].place, 0, unusedInModule)
		if err != nil {
			return nil, err
		}
		files = append(files, collected...)
		if len(l.files)+len(files) > protocol.MaxLaunchFiles {
			return nil, uploadTooLarge()
		}
		queue = append(queue, placeDependencies(queue[0], root, sources)...)
	}
	return files, nil
}

func unusedInModule(name string) bool {
	endings := []string{".d.ts", ".d.mts", ".d.cts", ".map"}
	return name == modulesDir || slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(name, ending) })
}

// placeDependencies returns those that the upload still lacks. As npm does, it puts each at the root unless
// another version is in the way. sources holds the source of each place.
func placeDependencies(m module, root string, sources map[string]string) (added []module) {
	manifest, _ := os.ReadFile(filepath.Join(m.source, manifestFile)) // Without one there are no dependencies.
	for _, name := range gjson.GetBytes(manifest, "[dependencies.@keys,optionalDependencies.@keys].@flatten").Array() {
		source := findModule(m.source, name.Str)
		place := path.Join(root, modulesDir, name.Str)
		switch seen := visibleModule(m.place, name.Str, sources); {
		case source == "" || source == seen:
			continue
		case seen != "":
			place = path.Join(m.place, modulesDir, name.Str)
		}
		sources[place] = source
		added = append(added, module{source, place})
	}
	return added
}

// findModule returns the real path that Node would import from dir, or "" if there is none.
func findModule(dir, name string) string {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil || !filepath.IsLocal(name) {
		return ""
	}
	for ; ; dir = filepath.Dir(dir) {
		if found, err := filepath.EvalSymlinks(filepath.Join(dir, modulesDir, name)); err == nil {
			return found
		}
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
}

// visibleModule is findModule for a place in the upload.
func visibleModule(place, name string, sources map[string]string) string {
	for ; place != "."; place = path.Dir(place) {
		if source := sources[path.Join(place, modulesDir, name)]; source != "" {
			return source
		}
	}
	return ""
}

// withFilters writes the user's filters into the package's manifest, since an argument of Pi's can have none.
func withFilters(files []protocol.LaunchFile, root string, p agentdir.Package) []protocol.LaunchFile {
	at := slices.IndexFunc(files, func(f protocol.LaunchFile) bool { return f.Path == path.Join(root, manifestFile) })
	if at < 0 {
		at = len(files)
		files = append(files, protocol.LaunchFile{Path: path.Join(root, manifestFile)})
	}
	text, _ := unicode.UTF8BOM.NewDecoder().Bytes(files[at].Content) // It replaces what it can't decode.
	manifest, resources := object{}, object{}
	for name, value := range gjson.ParseBytes(text).ForEach {
		manifest[name.Str] = json.RawMessage(value.Raw)
	}
	for _, kind := range agentdir.ResourceKinds {
		entries := []any{"./" + kind}
		if declared := gjson.GetBytes(text, "pi."+kind); declared.IsArray() {
			entries = declared.Value().([]any)
		}
		for _, override := range overrides(p, kind, root, files) {
			entries = append(entries, override)
		}
		resources[kind] = entries
	}
	manifest["pi"] = resources
	files[at].Content, _ = json.Marshal(manifest) // Pi would have passed over a manifest that is no JSON.
	return files
}

// overrides restates a filter with signed patterns alone, which a manifest applies in the same way.
func overrides(p agentdir.Package, kind, root string, files []protocol.LaunchFile) []string {
	patterns, filtered := p.Filters[kind]
	var signed, includes []string
	for _, pattern := range patterns {
		if strings.IndexAny(pattern, "!+-") == 0 {
			signed = append(signed, pattern)
		} else {
			includes = append(includes, pattern)
		}
	}
	switch {
	case len(includes) > 0:
		return append(signed, excludeOthers(includes, signed, root, files)...)
	case p.OptIn || filtered && len(patterns) == 0:
		return append(signed, "!*")
	}
	return signed
}

// excludeOthers excludes each file that no pattern matches and no + names. Pi tries a file's path and its name, and
// those of a skill's folder.
func excludeOthers(patterns, signed []string, root string, files []protocol.LaunchFile) (excluded []string) {
	for _, file := range files {
		name := strings.TrimPrefix(file.Path, root+"/")
		names := []string{name, path.Base(name)}
		if path.Base(name) == "SKILL.md" {
			names = append(names, path.Dir(name), path.Base(path.Dir(name)))
		}
		matches := func(pattern string) bool {
			return slices.ContainsFunc(names, func(name string) bool { return doublestar.MatchUnvalidated(pattern, name) })
		}
		forced := func(name string) bool {
			return slices.Contains(signed, "+"+name) || slices.Contains(signed, "+./"+name)
		}
		if !slices.ContainsFunc(patterns, matches) && !slices.ContainsFunc(names, forced) {
			excluded = append(excluded, "-"+name)
		}
	}
	return excluded
}
