package prepare

import (
	"context"
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pi-operator/pi-operator/internal/bridge/link"
	"github.com/pi-operator/pi-operator/internal/pi/providers"
)

const (
	packagesStep    = "packages"
	packagesTimeout = 10 * time.Minute
	// The headings under which `pi list` prints each scope.
	userScope, projectScope = "User packages:", "Project packages:"
)

var (
	remoteSource = regexp.MustCompile(`^(npm:|git:|(https?|ssh)://)`)
	pinnedSource = regexp.MustCompile(`^npm:.+@(\d+\.\d+\.\d+\S*)$`)
)

// packageSource is an entry of the packages in Pi's settings: a string, or an object.
type packageSource struct {
	Source string `json:"source"`
	// Autoload is false where a project's entry only filters the user's.
	Autoload *bool `json:"autoload"`
}

func (s *packageSource) UnmarshalJSON(text []byte) error {
	if json.Unmarshal(text, &s.Source) == nil {
		return nil
	}
	type object packageSource
	return json.Unmarshal(text, (*object)(s))
}

type piPackage struct{ scope, source string }

func (k piPackage) key() string { return k.scope + k.source }

// isAt tells whether Pi would load the package from path. It skips one that has another version than the pinned.
func (k piPackage) isAt(path string) bool {
	pin := pinnedSource.FindStringSubmatch(k.source)
	if path == "" || pin == nil {
		return exists(path)
	}
	var manifest struct{ Version string }
	readJSON(filepath.Join(path, "package.json"), &manifest)
	return manifest.Version == pin[1]
}

func (p *preparation) wantedPackages(trusted bool) []piPackage {
	var user, project struct{ Packages []packageSource }
	readJSON(filepath.Join(p.agent.root.Name(), providers.SettingsFile), &user)
	var wanted []piPackage
	for _, entry := range user.Packages {
		wanted = append(wanted, piPackage{userScope, entry.Source})
	}
	if trusted {
		readJSON(filepath.Join(p.pi.Dir, ".pi", providers.SettingsFile), &project)
	}
	for _, entry := range project.Packages {
		if entry.Autoload == nil || *entry.Autoload {
			wanted = append(wanted, piPackage{projectScope, entry.Source})
		}
	}
	return wanted
}

// installPackages does before Pi's start what Pi would do during it, where it tells nobody of a failure.
func (p *preparation) installPackages(ctx context.Context, trusted bool) {
	wanted := p.wantedPackages(trusted)
	missing := func() []piPackage {
		isInstalled := func(k piPackage) bool { return k.isAt(p.agent.notes.Packages[k.key()]) }
		return slices.DeleteFunc(slices.Clone(wanted), isInstalled)
	}
	if len(missing()) == 0 {
		return
	}
	p.runner.Begin(packagesStep)
	p.locatePackages(ctx, trusted)
	remedy := "Pi is offline. Let it go online, or install them with a setup step: pi install SOURCE"
	if absent := missing(); len(absent) > 0 && !p.pi.offline() {
		remedy = "Pi's log has the cause"
		p.install(ctx, absent)
		p.locatePackages(ctx, trusted)
	}
	_ = p.agent.saveNotes() // The note only spares the next start some time.
	var names []string
	for _, k := range missing() {
		names = append(names, withoutUser(k.source))
	}
	p.omit(link.ReasonPackagesMissing, "These packages of Pi's settings are not installed", names, remedy)
}

func withoutUser(source string) string {
	if rest, ok := strings.CutPrefix(source, "git:"); ok && strings.Contains(rest, "://") {
		return "git:" + withoutUser(rest)
	}
	if strings.Contains(source, "://") {
		return userInURL.ReplaceAllString(source, "$1")
	}
	return source
}

func (p *preparation) install(ctx context.Context, packages []piPackage) {
	ctx, cancel := context.WithTimeout(ctx, packagesTimeout)
	defer cancel()
	for _, k := range packages {
		if !remoteSource.MatchString(k.source) {
			continue
		}
		args := []string{"install", k.source, "--no-approve"}
		if k.scope == projectScope {
			args = []string{"install", k.source, "--approve", "--local"}
		}
		_ = p.runner.Run(ctx, slices.Concat(p.pi.Program, args), p.pi.Env) // The next look finds it missing.
	}
}

// locatePackages asks Pi where its packages are. Under each heading it prints a source, and below that its path
// if it is installed.
func (p *preparation) locatePackages(ctx context.Context, trusted bool) {
	args := []string{"list", "--no-approve"}
	if trusted {
		args = []string{"list", "--approve"}
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	list, _ := p.runner.Output(ctx, slices.Concat(p.pi.Program, args), slices.Concat(p.pi.Env, []string{"FORCE_COLOR=0"}))
	p.agent.notes.Packages = map[string]string{}
	var current piPackage
	for line := range strings.SplitSeq(list, "\n") {
		if path, ok := strings.CutPrefix(line, "    "); ok {
			p.agent.notes.Packages[current.key()] = path
		} else if source, ok := strings.CutPrefix(line, "  "); ok {
			current.source = strings.TrimSuffix(source, " (filtered)")
		} else {
			current.scope = line
		}
	}
}
