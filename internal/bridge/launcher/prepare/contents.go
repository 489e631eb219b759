package prepare

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pi-operator/pi-operator/internal/bridge/link"
	"github.com/pi-operator/pi-operator/internal/podspec"
)

const (
	// A Git LFS pointer is a file of less than maxPointer bytes that starts with pointerStart.
	maxPointer   = 1024
	pointerStart = "version https://git-lfs.github.com/spec/"
)

// submodules returns the paths of the submodules of the repository in dir.
func (g *gitCommand) submodules(ctx context.Context, dir string) []string {
	if !exists(filepath.Join(dir, ".gitmodules")) {
		return nil
	}
	paths := g.in(dir).configValues(ctx, `^submodule\..*\.path$`, "--file=.gitmodules")
	// Git makes a folder for each submodule. An entry with none is left over from one that was removed.
	return slices.DeleteFunc(paths, func(path string) bool {
		info, err := os.Lstat(filepath.Join(dir, path))
		return !filepath.IsLocal(path) || filepath.Clean(path) == "." || err != nil || !info.IsDir()
	})
}

func isCheckedOut(dir string) bool {
	entries, _ := os.ReadDir(dir)
	return len(entries) > 1 && exists(filepath.Join(dir, ".git"))
}

// lfsFiles returns the paths of the files that Git LFS keeps for the repository in dir.
func (g *gitCommand) lfsFiles(ctx context.Context, dir string) []string {
	list := g.in(dir).output(ctx, "ls-files", "-z", "--", ":(attr:filter=lfs)")
	return strings.FieldsFunc(list, func(r rune) bool { return r == 0 })
}

func isPointer(path string) bool {
	info, err := os.Lstat(path)
	if err != nil || info.Size() >= maxPointer {
		return false
	}
	f, err := readFile(os.OpenFile, path)
	return err == nil && strings.HasPrefix(string(f.content), pointerStart)
}

func (g *gitCommand) hasLFS(ctx context.Context) bool { return g.output(ctx, "lfs", "version") != "" }

// fetchContent fetches a new clone's LFS files and submodules. What fails is in the log, and missingContent will find it.
func (g *gitCommand) fetchContent(ctx context.Context, dir string, depth int) {
	if len(g.lfsFiles(ctx, dir)) > 0 && g.hasLFS(ctx) {
		_ = g.in(dir).run(ctx, "lfs", "install", "--local")
		_ = g.in(dir).run(ctx, "lfs", "pull")
	}
	if depth == podspec.MaxSubmoduleDepth {
		return
	}
	// One at a time, because git checks out none of them if one can't be cloned.
	for _, path := range g.submodules(ctx, dir) {
		_ = g.in(dir).run(ctx, "submodule", "update", "--init", "--", ":(literal)"+path)
		if sub := filepath.Join(dir, path); isCheckedOut(sub) {
			g.fetchContent(ctx, sub, depth+1)
		}
	}
}

// missingContent is what a clone lacks, by paths in the workspace.
type missingContent struct{ submodules, lfsFiles []string }

func (m *missingContent) find(ctx context.Context, git *gitCommand, workspace, repo string, depth int) {
	dir := filepath.Join(workspace, repo)
	for _, path := range git.lfsFiles(ctx, dir) {
		if isPointer(filepath.Join(dir, path)) {
			m.lfsFiles = append(m.lfsFiles, filepath.Join(repo, path))
		}
	}
	for _, path := range git.submodules(ctx, dir) {
		if !isCheckedOut(filepath.Join(dir, path)) {
			m.submodules = append(m.submodules, filepath.Join(repo, path))
		} else if depth < podspec.MaxSubmoduleDepth {
			m.find(ctx, git, workspace, filepath.Join(repo, path), depth+1)
		}
	}
}

// checkClone names what the clone lacks now, so that what a setup step or Pi has fetched since counts.
func (p *preparation) checkClone(ctx context.Context, workspace string) {
	if !exists(filepath.Join(workspace, ".git")) {
		return
	}
	var missing missingContent
	git := newGit(p.runner)
	missing.find(ctx, git, workspace, ".", 0)
	p.omit(link.ReasonSubmodulesMissing, "These submodules are empty", missing.submodules,
		"Pi's log has the cause. Fetch them with a setup step or a prompt: git submodule update --init --recursive")
	remedy := "Pi's log has the cause. Fetch them with a setup step or a prompt: git lfs install --local && git lfs pull"
	if len(missing.lfsFiles) > 0 && !git.hasLFS(ctx) {
		remedy = "Pi's image has no git-lfs. Use one that does, and then run: git lfs install --local && git lfs pull"
	}
	p.omit(link.ReasonLFSFilesMissing, "These files are Git LFS pointers", missing.lfsFiles, remedy)
}
