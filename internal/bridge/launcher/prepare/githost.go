package prepare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pi-operator/pi-operator/internal/gitremote"
	"github.com/pi-operator/pi-operator/internal/podspec"
)

// envGitParameters is how git hands `-c` settings to its children. Unlike GIT_CONFIG_COUNT, every git reads it.
const envGitParameters = "GIT_CONFIG_PARAMETERS"

// GitEnvironment returns the variables with which every git in the container reaches the repository's host by way of
// keys. No file holds the detour, so the workspace's remotes stay right for a fork, a copy or an earlier release.
func GitEnvironment(spec *podspec.Git, getenv func(string) string) []string {
	if spec == nil || spec.KeysURL == "" {
		return nil
	}
	remote, ok := gitremote.Parse(spec.URL)
	if !ok {
		return nil
	}
	parameters := getenv(envGitParameters)
	for _, prefix := range remote.Prefixes() {
		setting := "url." + spec.KeysURL + podspec.GitPath + ".insteadOf=" + prefix
		parameters += " '" + strings.ReplaceAll(setting, "'", `'\''`) + "'"
	}
	return append(exemptLoopback(getenv), envGitParameters+"="+strings.TrimSpace(parameters))
}

// exemptLoopback keeps git and Pi from sending their requests for keys to an HTTP proxy. Of the two spellings, both
// prefer this one.
func exemptLoopback(getenv func(string) string) []string {
	exempt := cmp.Or(getenv("no_proxy"), getenv("NO_PROXY"))
	if exempt == "*" || slices.Contains(strings.Split(exempt, ","), "127.0.0.1") {
		return nil
	}
	return []string{"no_proxy=" + strings.TrimPrefix(exempt+",127.0.0.1", ",")}
}

// dialsDirectly tells whether git will connect to the very address that the URL names.
func (p *preparation) dialsDirectly(ctx context.Context, git *gitCommand, spec podspec.Git) bool {
	if spec.KeysURL != "" {
		return false
	}
	proxyVariables := []string{"http_proxy", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY", "GIT_PROXY_COMMAND"}
	if slices.ContainsFunc(proxyVariables, func(name string) bool { return p.pi.getenv(name) != "" }) {
		return false
	}
	return len(git.configValues(ctx, `(proxy|insteadof|curloptresolve)$`)) == 0
}

// checkReachable fails if the host of an HTTP or git URL takes no connection. The name in an SSH URL may be an alias of ssh's.
func checkReachable(ctx context.Context, text string) error {
	var address string
	if remote, ok := gitremote.Parse(text); ok && remote.Scheme != gitremote.SSH {
		address = remote.Address()
	} else if daemon, err := url.Parse(text); err == nil && daemon.Scheme == "git" {
		address = net.JoinHostPort(daemon.Hostname(), cmp.Or(daemon.Port(), "9418"))
	} else {
		return nil
	}
	conn, err := gitremote.Dial(ctx, address)
	if _, unknownName := errors.AsType[*net.DNSError](err); unknownName {
		return nil // Git has the image's own resolver, which may know more.
	}
	if err != nil {
		return fmt.Errorf("reach the repository's host: %w", err)
	}
	return conn.Close()
}

// removeCredentialCopies removes what a launcher that cloned with the Secret itself left when it was killed. Such a
// copy outlives its pod where the temporary folder is on a volume.
func removeCredentialCopies(temporary string) {
	entries, _ := os.ReadDir(temporary)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "pi-operator-git-") {
			// What Pi's user can't remove is another user's, which it can't read either.
			_ = os.RemoveAll(filepath.Join(temporary, entry.Name()))
		}
	}
}
