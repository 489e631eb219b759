//go:build linux

package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	kube "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/hack/bench/internal/measure"
	"github.com/pi-operator/pi-operator/test/attachtest"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
	"github.com/pi-operator/pi-operator/test/mockmodel"
	"github.com/pi-operator/pi-operator/test/testenv"
)

// The figures are the time from a daemon's start of the program to the first text of the model's reply.
var attachGroup = measure.Group{Name: "pi-attach", Sample: sampleAttach, Compare: [][2]string{
	{onCluster(piACP), onMachine(piACP)}, {onCluster(paseo), onMachine(paseo)},
}}

func onCluster(d daemon) string { return d.name + ": new chat through pi-attach, s" }
func onMachine(d daemon) string { return d.name + ": Pi on this machine, s" }

// daemon starts a chat as the program of its name does, up to the first prompt.
type daemon struct {
	name    string
	launch  func(r *measure.Run, cwd string) (args, env []string)
	opening []string
}

// piACP starts each chat alike.
var piACP = daemon{
	name:    "pi-acp",
	launch:  func(*measure.Run, string) (args, env []string) { return []string{"--no-themes"}, nil },
	opening: []string{"get_state", "get_state", "get_available_models", "get_available_thinking_levels"},
}

// paseo gives each chat an id, and its extension in a new folder.
var paseo = daemon{
	name: "Paseo",
	launch: func(r *measure.Run, cwd string) (args, env []string) {
		const source = `export default (pi) => pi.registerCommand("capture", { handler: async (_, ctx) => ctx.ui.notify("captured") });`
		extension := filepath.Join(r.TempDir(), "paseo.mjs")
		bt.Must(r, os.WriteFile(extension, []byte(source), 0o600))
		return []string{"--model", mockmodel.Name, "--thinking", "medium", "--extension", extension},
			[]string{fmt.Sprint("PASEO_AGENT_ID=", rand.Uint64()), "PASEO_AGENT_CWD=" + cwd}
	},
	opening: []string{"get_state"},
}

// attachConfig leaves all of pi-attach's own settings at their defaults.
const attachConfig = `
cluster:
  kubeconfig: %q
  namespace: %s
  template:
    spec:
      pi: {model: mock/mock, config: [{configMapName: model}], env: [{name: PI_OFFLINE, value: "1"}]}
      storage: {size: 1Gi, retention: Delete}
      workspace: {git: {url: /repository/bundle}}
      pod:
        volumes: [{name: repository, configMap: {name: repository}}]
        volumeMounts: [{name: repository, mountPath: /repository}]
`

// sampleAttach times the chat that follows a daemon's first, which has no spare and stays open meanwhile.
func sampleAttach(r *measure.Run) {
	c := newCluster(r)
	const script = `git init -q && echo hello >README && git add README &&
		git -c user.name=bench -c user.email=bench@example.com commit -qm start && git bundle create -q - --all`
	git := exec.Command("sh", "-c", script)
	git.Dir = r.TempDir()
	c.create("repository", &corev1.ConfigMap{BinaryData: map[string][]byte{"bundle": measure.Must(git.Output())(r)}})
	c.create("model", &corev1.ConfigMap{Data: map[string]string{"models.json": mockmodel.ModelsJSON("http://mock-model.mock-model.svc:8080")}})

	_, model := testenv.StartModel(r)
	home := testenv.AgentDir(r, model)
	config, env := filepath.Join(home, "config.yaml"), testenv.PiEnv(r, home)
	bt.Must(r, os.WriteFile(config, fmt.Appendf(nil, attachConfig, os.Getenv("KUBECONFIG"), c.namespace), 0o600))
	env = append(env, "PI_ATTACH_CONFIG="+config)
	piAttach, pi := testenv.Root(r, "bin", "pi-attach"), testenv.Pi(r)

	for _, d := range []daemon{piACP, paseo} {
		first, took := d.chat(r, piAttach, env)
		r.Add(d.name+": first chat, with no spare, s", took.Seconds())
		// This run fills Pi's caches, as the spare's first start fills those of its pod.
		warm, _ := d.chat(r, pi, env)
		warm.Close()
		c.awaitSpare()

		time.Sleep(pause)
		local, took := d.chat(r, pi, env)
		r.Add(onMachine(d), took.Seconds())
		local.Close()

		time.Sleep(pause)
		second, took := d.chat(r, piAttach, env)
		r.Add(onCluster(d), took.Seconds())
		second.Close()
		first.Close()
		c.removeSessions()
	}
}

// chat runs one turn in a folder of its own, as daemons that make a worktree for each chat do.
func (d daemon) chat(r *measure.Run, program string, env []string) (*attachtest.Daemon, time.Duration) {
	cwd := r.TempDir()
	args, own := d.launch(r, cwd)
	cmd := exec.Command(program, append([]string{"--mode", "rpc"}, args...)...)
	cmd.Dir, cmd.Env = cwd, append(own, env...)
	began := time.Now()
	chat := attachtest.Start(r, cmd)
	for _, command := range d.opening {
		chat.Call(command)
	}
	chat.Call("prompt", "message", "hello")
	chat.UntilText("text_delta")
	took := time.Since(began)
	chat.Until("agent_settled")
	if text := chat.Frames.Text(); !strings.HasPrefix(text, "echo: hello") {
		r.Fatalf("%s replied %q", program, text)
	}
	return chat, took
}

func (c *cluster) sessions() []v1alpha1.PiSession {
	var list v1alpha1.PiSessionList
	bt.Must(c.r, c.List(c.ctx, &list, kube.InNamespace(c.namespace)))
	return list.Items
}

// awaitSpare returns once the spare's Pi runs with the daemon's launch.
func (c *cluster) awaitSpare() {
	var spare v1alpha1.PiSession
	c.until("a spare", func() bool {
		for _, spare = range c.sessions() {
			if spare.IsSpare() && spare.Status.Writer.Connected {
				return true
			}
		}
		return false
	})
	observer := c.observe(&spare)
	defer observer.Close()
	launched, started := false, false
	for {
		switch measure.Must(observer.Next(c.ctx))(c.r).Event.(type) {
		case *protocol.LaunchSet:
			launched = true
		case *protocol.PiStarted:
			started = launched
		case *protocol.PiReady:
			if started {
				return
			}
		}
	}
}

func (c *cluster) removeSessions() {
	bt.Must(c.r, c.DeleteAllOf(c.ctx, new(v1alpha1.PiSession), kube.InNamespace(c.namespace)))
	c.until("the removal of the sessions", func() bool {
		var pods corev1.PodList
		bt.Must(c.r, c.List(c.ctx, &pods, kube.InNamespace(c.namespace)))
		return len(pods.Items)+len(c.sessions()) == 0
	})
}
