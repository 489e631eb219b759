package bundle

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestAPiThatRunsAsAnotherUserCanWriteItsCopiedFiles(t *testing.T) {
	name := filepath.Join(t.TempDir(), "script")
	err := errors.Join(os.WriteFile(name, nil, 0o600), os.Chmod(name, 0o704))
	info, statErr := os.Lstat(name)
	if err = errors.Join(err, statErr); err != nil {
		t.Fatal(err)
	}
	if own, others := copiedMode(info, os.Getuid()), copiedMode(info, os.Getuid()+1); own != 0o704 || others != 0o774 {
		t.Fatalf("the bridge's own file gets %v, and another user's %v", own, others)
	}
}
