// Package testenv gives tests the real programs that they run against: Pi, the pinned tools and our own commands.
// A test that lacks one fails and says how to get it.
package testenv

import (
	"os"
	"path/filepath"
	"sync"
)

// T is the part of testing.TB that GinkgoT() has too.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	TempDir() string
	Cleanup(func())
}

// Noted before any test can change directory.
var startDir, _ = os.Getwd()

var root = sync.OnceValue(func() string {
	for dir := startDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	return ""
})

// Root returns the path of elem in the repository.
func Root(t T, elem ...string) string {
	t.Helper()
	if root() == "" {
		t.Fatalf("no go.mod above %q: run tests from inside the repository", startDir)
	}
	return filepath.Join(root(), filepath.Join(elem...))
}

func toolsDir(t T) string {
	t.Helper()
	dir := os.Getenv("TOOLS")
	switch {
	case dir == "":
		return Root(t, ".tools")
	case filepath.IsAbs(dir):
		return dir
	}
	return Root(t, dir)
}

// Tool returns the path of a pinned program, such as "kubectl", "helm", "etcd" or "kube-apiserver".
// They all lie in one folder, which suits envtest's BinaryAssetsDirectory.
func Tool(t T, name string) string {
	t.Helper()
	path := filepath.Join(toolsDir(t), "bin", name)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%s is not installed (%v); run: make tool-%s", name, err, name)
	}
	return path
}
