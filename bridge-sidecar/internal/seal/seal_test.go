package seal

import (
	"errors"
	"strings"
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/internal/disk"
)

func TestASealNamesEachFileThatChangedOrWent(t *testing.T) {
	fsys := disk.OS(t.TempDir())
	err := errors.Join(fsys.MkdirAll("journal"),
		disk.WriteFile(fsys, "journal/1", []byte("a")), disk.WriteFile(fsys, "turns", []byte("b")), disk.WriteFile(fsys, "kept", []byte("c")),
		Write(fsys), Verify(fsys),
		disk.WriteFile(fsys, "journal/1", []byte("A")), fsys.Remove("turns"))
	if err != nil {
		t.Fatal(err)
	}
	err = Verify(fsys)
	if err == nil || !strings.Contains(err.Error(), "journal/1") || !strings.Contains(err.Error(), "turns") || strings.Contains(err.Error(), "kept") {
		t.Errorf("Verify gave %v", err)
	}
}
