package gitproxy

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pi-operator/pi-operator/internal/gitremote"
	"github.com/pi-operator/pi-operator/internal/podspec"
)

const (
	maxSubmodules = 1000
	searchTimeout = 5 * time.Minute
)

var commitID = regexp.MustCompile(`^` + objectID + `$`)

// submodules is what has been learnt of the repositories that the spec's repository names. It is read from the host,
// since a tool can write the workspace's .gitmodules, and only as far as a request needs.
type submodules struct {
	mu sync.Mutex
	// paths has each submodule's path on the host, by its gitremote.Name.
	paths map[string]string
	// tip is the commit of the spec's repository from which the search began.
	tip string
	// seen has every commit that the search has come upon, and unread those whose submodules are yet to be listed.
	seen   map[pinned]bool
	unread []pinned
}

// pinned is a repository at a commit.
type pinned struct {
	remote gitremote.Remote
	commit string
	depth  int
}

// findSubmodule returns the path on the host of the submodule with that name, or errNotNamed.
func (p *proxy) findSubmodule(ctx context.Context, server host, name string) (string, error) {
	s := &p.submodules
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, known := s.paths[name]; !known {
		ctx, cancel := context.WithTimeout(ctx, searchTimeout)
		defer cancel()
		if err := p.search(ctx, server, name); err != nil {
			p.log.Warn("Could not list all the submodules", "error", err)
			return "", fmt.Errorf("%w, which could not all be listed: %v", errNotNamed, err) //nolint:errorlint // Its status is not this request's.
		}
	}
	if path, known := s.paths[name]; known {
		return path, nil
	}
	return "", errNotNamed
}

// search lists submodules until it has found name. A repository that can't be read is tried again by the next search.
func (p *proxy) search(ctx context.Context, server host, name string) error {
	s := &p.submodules
	tip, err := p.trustedTip(ctx, server)
	if err != nil {
		return err
	}
	if tip != s.tip {
		s.tip = tip
		s.seen = map[pinned]bool{}
		s.unread = []pinned{{remote: p.remote, commit: tip}}
	}
	var failures error
	for i := 0; i < len(s.unread); {
		parent := s.unread[i]
		children, err := p.listSubmodules(ctx, server, parent)
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", parent.remote.Path, err))
			i++
			continue
		}
		s.unread = slices.Delete(s.unread, i, i+1)
		s.add(children)
		if _, found := s.paths[name]; found {
			return nil
		}
	}
	return failures
}

func (s *submodules) add(found []pinned) {
	for _, module := range found {
		if s.seen[module] || len(s.seen) == maxSubmodules || len(s.paths) == maxSubmodules {
			continue
		}
		s.seen[module] = true
		s.paths[gitremote.Name(module.remote.Path)] = module.remote.Path
		if module.depth < podspec.MaxSubmoduleDepth {
			s.unread = append(s.unread, module)
		}
	}
}

// trustedTip returns the commit of the spec's ref. If the session may move that, and so name any repository in it,
// it returns the commit of the default branch.
func (p *proxy) trustedTip(ctx context.Context, server host) (string, error) {
	ref := p.route.Ref
	if commitID.MatchString(ref) {
		return ref, nil
	}
	// The first of these that exists is taken. A tag's commit follows it, under a name that ends in ^{}.
	candidates := []string{ref + "^{}", ref, "refs/" + ref, "refs/tags/" + ref + "^{}", "refs/tags/" + ref, "refs/heads/" + ref, "HEAD"}
	candidates = slices.DeleteFunc(candidates, p.mayMove)
	offer, err := readAdvertisement(ctx, server, p.remote.Path, candidates)
	if err != nil {
		return "", err
	}
	for _, name := range candidates {
		if commit := offer.refs[name]; commit != "" {
			return commit, nil
		}
	}
	return "", errors.New("the repository has no default branch")
}

// mayMove tells whether a push of the session's could change ref. A host moves refs of its own along with a branch, as
// it does a pull request's.
func (p *proxy) mayMove(ref string) bool {
	if ref == "HEAD" || strings.HasPrefix(ref, "refs/tags/") {
		return false
	}
	if strings.HasPrefix(ref, "refs/heads/") {
		return mayPush(p.route.Push, ref)
	}
	return len(p.route.Push) > 0
}

// advertisement is what a host advertises for a repository.
type advertisement struct {
	refs         map[string]string
	capabilities []string
}

// readAdvertisement keeps only the refs that are wanted. It uses git's first protocol, which every host speaks.
func readAdvertisement(ctx context.Context, server host, repo string, wanted []string) (advertisement, error) {
	answer, err := server.advertise(ctx, repo, uploadPack, "")
	if err != nil {
		return advertisement{}, err
	}
	defer answer.Close()
	from := bufio.NewReader(answer)
	if err := skipList(from); err != nil || !strings.Contains(answer.contentType, uploadPack) {
		return advertisement{}, errors.New("the host does not speak git's smart protocol")
	}
	o := advertisement{refs: map[string]string{}}
	for {
		line, err := readPacket(from)
		if errors.Is(err, errFlush) {
			return o, nil
		} else if err != nil {
			return advertisement{}, err
		}
		line, capabilities, isFirst := strings.Cut(strings.TrimSuffix(line, "\n"), "\x00")
		if isFirst {
			o.capabilities = strings.Fields(capabilities)
		}
		commit, name, _ := strings.Cut(line, " ")
		if slices.Contains(wanted, name) {
			o.refs[name] = commit
		}
	}
}

// listSubmodules returns those of parent's submodules that are on the spec's host.
func (p *proxy) listSubmodules(ctx context.Context, server host, parent pinned) ([]pinned, error) {
	offer, err := readAdvertisement(ctx, server, parent.remote.Path, []string{"HEAD"})
	if err != nil {
		return nil, err
	}
	found, err := fetchModules(ctx, server, parent.remote.Path, offer, parent.commit)
	if errors.Is(err, errNotSent) {
		// Over SSH, plain git sends only the commits that a ref points at.
		found, err = fetchModules(ctx, server, parent.remote.Path, offer, offer.refs["HEAD"])
	}
	if err != nil {
		return nil, err
	}
	var children []pinned
	for _, module := range found.modules {
		remote, ok := parent.remote.Submodule(module.url)
		if ok && remote.SameServer(p.remote) {
			children = append(children, pinned{remote: remote, commit: found.links[path.Base(module.path)], depth: parent.depth + 1})
		}
	}
	return children, nil
}
