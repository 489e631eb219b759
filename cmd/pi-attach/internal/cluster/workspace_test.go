package cluster

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/config"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/handles"
)

func TestAFolderBelowTheClaimsRootWorksAndAMarkerThatWasCutShortIsReplaced(t *testing.T) {
	root := handles.Canonical(project(t, map[string]string{markerFile: "", "trees/fix/README": ""}).Cwd)
	b := &Backend{config: &config.Config{Cluster: new(config.Cluster)}, index: handles.Index{Dir: t.TempDir(), Folder: handles.Folder{Cwd: root + "/trees/fix"}}}
	b.config.Cluster.Template.Spec.Workspace.ClaimName = "shared"
	session, err := b.newSession("first", false)
	must(t, err)
	if workspace := session.Spec.Workspace; workspace.Path != root || workspace.WorkingDir != "trees/fix" {
		t.Errorf("the workspace is %+v", workspace)
	}

	_, err = b.newSession("second", false)
	must(t, err)
	check := session.Spec.Pi.Setup[0].Command
	must(t, exec.Command(check[0], check[1:]...).Run())
	info, err := os.Stat(filepath.Join(root, markerFile))
	must(t, err)
	if info.Mode() != 0o644 {
		t.Errorf("the marker's mode is %s", info.Mode())
	}
	must(t, os.WriteFile(filepath.Join(root, markerFile), []byte("another\n"), 0o600))
	if exec.Command(check[0], check[1:]...).Run() == nil {
		t.Error("another folder's marker passed the check")
	}
}

func TestTheClaimsRootIsTheMountPointUnlessAFolderBelowHasServed(t *testing.T) {
	for _, c := range []struct {
		marked  []string
		mounted bool
		want    string
	}{
		{nil, true, "."}, {[]string{".", "a/b"}, true, "."}, {[]string{"a"}, true, "a"}, {[]string{".", "a"}, false, "a"}, {nil, false, "a/b"},
	} {
		files := map[string]string{}
		for _, dir := range c.marked {
			files[filepath.Join(dir, markerFile)] = "id\n"
		}
		top, mount := project(t, files).Cwd, "/"
		if c.mounted {
			mount = top
		}
		if got := findRoot(top+"/a/b", mount); got != filepath.Join(top, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
	if got := mountPoint("/dev/null"); got != "/dev" && got != "/dev/null" {
		t.Errorf("the mount point of /dev/null is %s", got)
	}
}
