package systemd

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// These tests stand scripts in for systemd's programs.

func write(t *testing.T, root string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o700); err != nil {
			t.Fatal(err)
		}
	}
}

const (
	systemService = "0::/system.slice/daemon.service\n"
	userService   = "0::/user.slice/user-1000.slice/user@1000.service/app.slice/daemon.service/worker\n"
)

var (
	lingering   = map[string]string{"var/lib/systemd/linger/dev": ""}
	sparing     = map[string]string{"bin/systemctl": "#!/bin/sh\necho KillMode=process\n"}
	unreachable = map[string]string{"bin/systemd-run": "#!/bin/sh\necho no bus >&2; exit 1\n"}
)

func newHost(t *testing.T, uid int, groups string, files map[string]string) Host {
	root := t.TempDir()
	write(t, root, map[string]string{
		"proc/self/cgroup": groups, "run/systemd/system/.keep": "",
		"bin/systemctl": "#!/bin/sh\necho KillMode=mixed\necho LoadState=loaded\n", "bin/systemd-run": "#!/bin/sh\n",
	})
	write(t, root, files)
	t.Setenv("PATH", filepath.Join(root, "bin")+":"+os.Getenv("PATH"))
	t.Setenv("XDG_RUNTIME_DIR", "")
	return Host{root: root, uid: uid, userName: "dev", notes: filepath.Join(root, "notes")}
}

func TestABridgeLeavesAServiceThatWouldEndItOrTheDoctorNamesTheSetting(t *testing.T) {
	const asUser = "env XDG_RUNTIME_DIR=/run/user/1000 systemd-run --user --no-ask-password --scope"
	for name, c := range map[string]struct {
		uid            int
		groups         string
		files          map[string]string
		wrapper, fault string
	}{
		"a login":                   {uid: 1000, groups: "0::/user.slice/user-1000.slice/session-3.scope\n"},
		"a user's service":          {uid: 1000, groups: userService, wrapper: asUser},
		"root's service":            {groups: systemService, wrapper: "systemd-run --system --no-ask-password --scope"},
		"cgroup v1":                 {groups: "2:cpu:/\n1:name=systemd:/system.slice/daemon.service\n0::/\n", wrapper: "systemd-run --system"},
		"cgroup v1 left over":       {groups: "1:name=systemd:/\n" + systemService, wrapper: "systemd-run --system"},
		"a service that spares it":  {uid: 1000, groups: systemService, files: sparing},
		"a user who lingers":        {uid: 1000, groups: systemService, files: lingering, wrapper: asUser},
		"a user who doesn't linger": {uid: 1000, groups: systemService, fault: "set KillMode=process in that unit, or run `loginctl enable-linger dev`"},
		"a manager out of reach":    {uid: 1000, groups: userService, files: unreachable, fault: "no bus); set KillMode=process"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t, c.uid, c.groups, c.files)
			if got := strings.Join(h.Escape(t.Context()), " "); !strings.HasPrefix(got, c.wrapper) || (got == "") != (c.wrapper == "") {
				t.Errorf("the wrapper is %q, want %q", got, c.wrapper)
			}
			if err := h.Check(t.Context()); !strings.Contains(fmt.Sprint(err), c.fault) || (err == nil) != (c.fault == "") {
				t.Errorf("the fault is %v, want %q", err, c.fault)
			}
		})
	}
}

func TestADoctorInAShellKnowsOfTheDaemonsServiceUntilThatIsMended(t *testing.T) {
	for name, mend := range map[string]func(Host){
		"by its setting": func(h Host) { write(t, h.root, sparing) },
		"by its removal": func(h Host) {
			write(t, h.root, map[string]string{"bin/systemctl": "#!/bin/sh\necho LoadState=not-found\n"})
		},
		"by lingering": func(h Host) {
			write(t, h.root, lingering)
			write(t, h.root, map[string]string{"proc/self/cgroup": systemService})
			h.Escape(t.Context())
		},
	} {
		h := newHost(t, 1000, systemService, nil)
		h.Escape(t.Context())
		write(t, h.root, map[string]string{"proc/self/cgroup": "0::/user.slice/session-3.scope\n"})
		h.Escape(t.Context())
		if err := h.Check(t.Context()); !strings.Contains(fmt.Sprint(err), "daemon.service") {
			t.Fatalf("got %v", err)
		}
		mend(h)
		if err := h.Check(t.Context()); err != nil {
			t.Errorf("mended %s: %v", name, err)
		}
	}
}
