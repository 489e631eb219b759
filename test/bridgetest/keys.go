package bridgetest

import (
	"os"
	"path/filepath"
	"syscall"

	"github.com/pi-operator/pi-operator/internal/pi/providers"
	"github.com/pi-operator/pi-operator/internal/podspec"
)

// Keys is a session's `pi-bridge keys`.
type Keys struct {
	Process *Process
	Address string

	b         *Bridge
	file, dir string
	flags     []string
}

// StartKeys starts the proxy of a Pod that has not started yet, and gives the session a configuration as the manager would.
func (b *Bridge) StartKeys(in providers.Input, flags ...string) *Keys {
	b.t.Helper()
	k := &Keys{Address: "127.0.0.1:0", b: b, flags: flags, file: filepath.Join(b.root, "keys.json"), dir: filepath.Join(b.root, "keys")}
	config := filepath.Join(b.root, "config")
	Must(b.t, os.Mkdir(k.dir, 0o700))
	Must(b.t, os.Mkdir(config, 0o700))
	k.start()

	in.Address = k.Address
	split, err := providers.Split(in)
	Must(b.t, err)
	Must(b.t, os.WriteFile(k.file, split.Config, 0o600))
	for name, content := range in.Files {
		if rewritten := split.Files[name]; rewritten != nil {
			content = rewritten
		}
		Must(b.t, os.WriteFile(filepath.Join(config, name), content, 0o600))
	}
	for name, value := range in.Env {
		if split.Env[name] == "" {
			b.Env = append(b.Env, name+"="+value)
		}
	}
	for name, value := range split.Env {
		b.Env = append(b.Env, name+"="+value)
	}
	b.Prepare(config)
	b.Flags = append(b.Flags, "--keys-config", k.file, "--keys-dir", k.dir)
	return k
}

// Prepare has the launcher do all that it does in a pod. There the temporary folder is its own, to clear as it likes.
func (b *Bridge) Prepare(configDirs ...string) {
	b.Env = append(b.Env, "TMPDIR="+b.root, podspec.EnvPrepare+"="+podspec.Prepare{AgentDir: b.AgentDir, ConfigDirs: configDirs}.Encode())
}

func (k *Keys) start() {
	k.b.t.Helper()
	k.Process = k.b.Spawn(append([]string{"keys", "--listen", k.Address, "--config", k.file, "--dir", k.dir}, k.flags...)...)
	Eventually(k.b.t, "keys to listen", func() bool {
		if k.Process.Exited() {
			k.b.t.Fatalf("keys exited: %s", k.Process.Output())
		}
		return listeningAddress(k.Process.Output()) != nil
	})
	k.Address = *listeningAddress(k.Process.Output())
}

// Reboot does to the proxy what a reboot of the node does: its folder in memory is emptied.
func (k *Keys) Reboot() {
	k.b.t.Helper()
	Must(k.b.t, os.RemoveAll(k.dir))
	Must(k.b.t, os.Mkdir(k.dir, 0o700))
	k.Restart()
}

// Restart kills the proxy, and starts another at its address.
func (k *Keys) Restart() {
	k.b.t.Helper()
	k.b.Signal(k.Process.PID(), syscall.SIGKILL)
	k.Process.Wait()
	k.start()
}
