package compilecache

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

// newPod returns a cache with an empty temporary folder, restored from the archive.
func newPod(t *testing.T, archive, compiler string) (Cache, error) {
	cache := Cache{Archive: archive, TempDir: t.TempDir(), Compiler: compiler}
	return cache, cache.Restore()
}

func mustStart(t *testing.T, archive, compiler string) Cache {
	t.Helper()
	cache, err := newPod(t, archive, compiler)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return cache
}

// compile writes each file as if a second had passed since the one before.
func compile(t *testing.T, cache Cache, content string, names ...string) {
	t.Helper()
	g := NewWithT(t)
	for i, name := range names {
		file, at := filepath.Join(cache.TempDir, name), time.Now().Add(time.Duration(i+1)*time.Second)
		g.Expect(os.MkdirAll(filepath.Dir(file), 0o700)).To(Succeed())
		g.Expect(os.WriteFile(file, []byte(content), 0o600)).To(Succeed())
		g.Expect(os.Chtimes(file, at, at)).To(Succeed())
	}
}

func filesOf(cache Cache) []string { return fitting(list(os.DirFS(cache.TempDir)), 1<<40) }

func saved(t *testing.T, content string, names ...string) Cache {
	t.Helper()
	cache := mustStart(t, filepath.Join(t.TempDir(), "own", "compiled.zip"), "one")
	compile(t, cache, content, names...)
	NewWithT(t).Expect(cache.Save()).To(Succeed())
	return cache
}

func TestOnlyCompiledCodeReachesTheNextPod(t *testing.T) {
	first, g := saved(t, "code", "jiti/a.mjs", "node-compile-cache/v24/b", "other", "jiti/in/too/deep"), NewWithT(t)
	next := mustStart(t, first.Archive, "one")
	g.Expect(filesOf(next)).To(ConsistOf("jiti/a.mjs", "node-compile-cache/v24/b"))
	g.Expect(os.ReadFile(filepath.Join(next.TempDir, "jiti/a.mjs"))).To(BeEquivalentTo("code"))
	g.Expect(filepath.Join(next.TempDir, "other")).NotTo(BeAnExistingFile())

	g.Expect(os.Remove(first.Archive)).To(Succeed())
	g.Expect(next.Save()).To(Succeed())
	g.Expect(first.Archive).NotTo(BeAnExistingFile(), "a pod that compiled nothing writes nothing")
}

func TestAnotherPiGetsNoneOfIt(t *testing.T) {
	cache, g := saved(t, "code", "jiti/a.mjs"), NewWithT(t)
	g.Expect(filesOf(mustStart(t, cache.Archive, "two"))).To(BeEmpty())

	cache.Compiler = "two"
	g.Expect(cache.Restore()).To(Succeed())
	g.Expect(filesOf(cache)).To(BeEmpty(), "in the same pod")
}

func TestExtensionsAndThenTheNewestFillTheLimit(t *testing.T) {
	cache := saved(t, strings.Repeat("x", maxBytes/2), "jiti/a", "node-compile-cache/old", "node-compile-cache/new")
	NewWithT(t).Expect(filesOf(mustStart(t, cache.Archive, "one"))).To(ConsistOf("jiti/a", "node-compile-cache/new"))
}

func TestADamagedArchiveGivesNoDamagedCodeAndIsReplaced(t *testing.T) {
	for name, damage := range map[string]func(archive string, content []byte) error{
		"changed": func(archive string, content []byte) error {
			return os.WriteFile(archive, bytes.Replace(content, []byte("code"), []byte("edoc"), 1), 0o600)
		},
		"cut": func(archive string, content []byte) error {
			return os.WriteFile(archive, content[:len(content)/2], 0o600)
		},
		"with many folders": func(archive string, content []byte) error {
			return os.WriteFile(archive, bytes.ReplaceAll(content, []byte("a.mjs"), []byte("a/b/c")), 0o600)
		},
		"a FIFO": func(archive string, _ []byte) error { return syscall.Mkfifo(archive, 0o600) },
	} {
		archive, g := saved(t, "code", "jiti/a.mjs").Archive, NewWithT(t)
		content, err := os.ReadFile(archive)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(os.Remove(archive)).To(Succeed())
		g.Expect(damage(archive, content)).To(Succeed())

		next, err := newPod(t, archive, "one")
		g.Expect(err).To(MatchError(ContainSubstring(archive)), name)
		g.Expect(filepath.Glob(filepath.Join(next.TempDir, "jiti/*"))).To(BeEmpty(), name)
		compile(t, next, "code", "jiti/a.mjs")
		g.Expect(next.Save()).To(Succeed())
		g.Expect(filesOf(mustStart(t, archive, "one"))).To(ConsistOf("jiti/a.mjs"), name)
	}
}
