package prepare

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

var npmPrefixSetting = regexp.MustCompile(`(?m)^\s*prefix\s*=`)

// Environment returns the variables to add to those that getenv shows, so that tools can be installed in a
// container with a read-only root. It overrides no choice of the user's or the image's.
func Environment(getenv func(string) string) []string {
	// All in the container is the session's, whichever user the volume says that it belongs to.
	n, _ := strconv.ParseUint(getenv("GIT_CONFIG_COUNT"), 10, 16) // 0 if unset
	env := []string{
		fmt.Sprintf("GIT_CONFIG_KEY_%d=safe.directory", n),
		fmt.Sprintf("GIT_CONFIG_VALUE_%d=*", n),
		fmt.Sprintf("GIT_CONFIG_COUNT=%d", n+1),
	}
	home := getenv("HOME")
	if !filepath.IsAbs(home) {
		return env
	}
	path := []string{home + "/.local/bin", home + "/go/bin", home + "/.cargo/bin", getenv("PATH")}
	env = append(env, "PATH="+strings.TrimSuffix(strings.Join(path, ":"), ":"))
	npmrc, _ := readText(filepath.Join(home, ".npmrc"))
	if getenv("NPM_CONFIG_PREFIX")+getenv("npm_config_prefix") == "" && !npmPrefixSetting.Match(npmrc) {
		env = append(env, "NPM_CONFIG_PREFIX="+home+"/.local")
	}
	// Pip then installs under ~/.local by itself, since it can't write the system's folders.
	if getenv("PIP_BREAK_SYSTEM_PACKAGES") == "" {
		env = append(env, "PIP_BREAK_SYSTEM_PACKAGES=1")
	}
	return env
}

// setGitIdentity gives git a name and an address where it has none. They go in the file that ~/.gitconfig
// overrides. A failure, as in an image with no git, is no reason to keep Pi from starting.
func (p *preparation) setGitIdentity(ctx context.Context) {
	home := p.pi.getenv("HOME")
	if !filepath.IsAbs(home) || findGit() != nil {
		return
	}
	config := filepath.Join(home, ".config", "git", "config")
	if dir := p.pi.getenv("XDG_CONFIG_HOME"); dir != "" {
		config = filepath.Join(dir, "git", "config")
	}
	git := newGit(p.runner).in("/")
	for key, value := range map[string]string{"user.name": "Pi", "user.email": "pi@localhost"} {
		if git.output(ctx, "config", key) == "" && os.MkdirAll(filepath.Dir(config), 0o775) == nil {
			_ = git.run(ctx, "config", "--file", config, key, value)
		}
	}
}
