//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/test/attachtest"
	"github.com/pi-operator/pi-operator/test/e2e/harness"
	"github.com/pi-operator/pi-operator/test/mockmodel"
	"github.com/pi-operator/pi-operator/test/testenv"
)

const attachConfig = `
startTimeout: 2m
replayDelay: 1m
forwardEnv: [ANTHROPIC_API_KEY, AWS_SECRET_ACCESS_KEY]
cluster:
  kubeconfig: %q
  namespace: %s
  template:
    spec:
      pi: {model: mock/mock, config: [{configMapName: mock-model}], env: [{name: PI_OFFLINE, value: "1"}]}
      storage:
        size: 512Mi
%s`

const clonedWorkspace = `
      workspace: {git: {url: /repository/bundle}}
      pod:
        volumes: [{name: repository, configMap: {name: repository}}]
        volumeMounts: [{name: repository, mountPath: /repository}]`

// daemonHost is a machine outside the cluster that has pi-attach and no Pi.
type daemonHost struct {
	namespace     *harness.Namespace
	home, project string
	env           []string
	// bundle is the repository of clonedWorkspace.
	bundle string
}

func newDaemonHost(ctx context.Context, workspace string) *daemonHost {
	GinkgoHelper()
	h := &daemonHost{namespace: harness.NewNamespace(ctx), home: GinkgoT().TempDir(), project: harness.Must(filepath.EvalSymlinks(GinkgoT().TempDir()))}
	config := filepath.Join(h.home, ".config", "pi-attach", "config.yaml")
	Expect(os.MkdirAll(filepath.Dir(config), 0o700)).To(Succeed())
	workspace = strings.Replace(workspace, "PROJECT", h.project, 1)
	Expect(os.WriteFile(config, fmt.Appendf(nil, attachConfig, os.Getenv("KUBECONFIG"), h.namespace.Name, workspace), 0o600)).To(Succeed())
	h.env = []string{"HOME=" + h.home}

	const script = `cd "$1" && git init -q && echo cloned >README && git add README &&
		git -c user.name=test -c user.email=test@example.com commit -qm start && git bundle create -q - --all`
	bundle := harness.Must(harness.Run(ctx, "sh", "-c", script, "sh", GinkgoT().TempDir()))
	h.bundle = bundle
	h.namespace.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "repository"}, BinaryData: map[string][]byte{"bundle": []byte(bundle)}})
	return h
}

func (h *daemonHost) command(args ...string) *exec.Cmd {
	cmd := exec.Command(testenv.Root(GinkgoT(), "bin", "pi-attach"), args...)
	cmd.Dir, cmd.Env = h.project, h.env
	return cmd
}

func (h *daemonHost) start(args ...string) *attachtest.Daemon {
	return attachtest.Start(GinkgoT(), h.command(append([]string{"--mode", "rpc"}, args...)...))
}

// sessions returns those of chats.
func (h *daemonHost) sessions(ctx context.Context) []v1alpha1.PiSession {
	return slices.DeleteFunc(h.allSessions(ctx), func(s v1alpha1.PiSession) bool { return s.IsSpare() })
}

func (h *daemonHost) allSessions(ctx context.Context) []v1alpha1.PiSession {
	GinkgoHelper()
	var list v1alpha1.PiSessionList
	Expect(harness.Client.List(ctx, &list, client.InNamespace(h.namespace.Name))).To(Succeed())
	return list.Items
}

func (h *daemonHost) onlySession(ctx context.Context) *harness.Session {
	GinkgoHelper()
	sessions := h.sessions(ctx)
	Expect(sessions).To(HaveLen(1))
	return &harness.Session{Namespace: h.namespace, Name: sessions[0].Name}
}

func readText(path string) string {
	GinkgoHelper()
	return string(harness.Must(os.ReadFile(path)))
}

var _ = Describe("pi-attach with a cluster", func() {
	It("lets successors finish turns killed mid-stream, mid-tool and mid-dialog, and reports only real loss", func(ctx SpecContext) {
		host, tag := newDaemonHost(ctx, clonedWorkspace), harness.Tag()
		start := func(args ...string) *attachtest.Daemon {
			extension := filepath.Join(GinkgoT().TempDir(), "ask.ts")
			Expect(os.WriteFile(extension, []byte(readText(testenv.Extension(GinkgoT(), "ask"))), 0o600)).To(Succeed())
			return host.start(append(args, "--extension", extension)...)
		}
		d, file := attachtest.Handover{
			T: GinkgoT(), Tag: tag, Start: start,
			Release:  func(gate string) { harness.ReleaseGate(ctx, gate) },
			Requests: func() []mockmodel.Request { return harness.ModelRequests(ctx, tag) },
			Touch:    func(name string) { harness.Must(host.onlySession(ctx).Exec(ctx, "touch", name)) },
		}.Run()
		Expect(file).To(HavePrefix(host.home))
		Expect(readText(file)).To(And(ContainSubstring(attachtest.Words(100)), ContainSubstring("echo: ask confirm")))
		session := host.onlySession(ctx)

		By("hiding the death of the bridge")
		d.Frames = nil
		d.Call("prompt", "message", fmt.Sprintf("gate %s-blip 6", tag))
		d.UntilText("w5 ")
		session.Namespace.KillContainer(ctx, session.Name, v1alpha1.ContainerBridge)
		harness.ReleaseGate(ctx, tag+"-blip")
		d.Until("agent_end")
		Expect(readText(file)).To(ContainSubstring(`"`+attachtest.Words(12)+`"`), "the local file is current by agent_end")
		d.Until("agent_settled")
		Expect(d.Frames.Text()).To(Equal(attachtest.Words(12)))

		By("failing the turn once when the pod goes")
		d.Frames = nil
		d.Call("prompt", "message", fmt.Sprintf("gate %s-never 6", tag))
		d.UntilText("w5 ")
		Expect(harness.Client.Delete(ctx, harness.Must(session.Pod(ctx)), client.GracePeriodSeconds(1))).To(Succeed())
		Expect(d.Until("message_end").Get("message.stopReason").Str).To(Equal("error"))
		d.Until("agent_settled")
		Expect(d.Run("bash cat README")).To(ContainSubstring("cloned"))
		Expect(d.Frames.Of("agent_settled")).To(HaveLen(2))
	})

	It("applies a turn's changes to the daemon's checkout before the run ends, and says when they conflict", func(ctx SpecContext) {
		host := newDaemonHost(ctx, clonedWorkspace+"\n  applyChanges: true\n  noSpare: true")
		host.env = append(host.env, "PATH="+os.Getenv("PATH"))
		harness.Must(harness.RunWithInput(ctx, host.bundle, "sh", "-ec",
			`cat >"$1/bundle"; git clone -q "$1/bundle" "$2"; git -C "$2" remote set-url origin /repository/bundle`, "sh", host.home, host.project))
		readme, d := filepath.Join(host.project, "README"), host.start()
		d.Call("prompt", "message", "bash echo first >README")
		d.Until("agent_end")
		Expect(readText(readme)).To(Equal("first\n"))
		d.Until("agent_settled")
		Eventually(ctx, host.namespace.TurnStatus).WithArguments(v1alpha1.MirroredTurnName(host.onlySession(ctx).Name, 1)).
			Should(HaveField("Files", And(Not(BeNil()), HaveField("Changed", int64(1)))))

		Expect(os.WriteFile(readme, []byte("mine\n"), 0o600)).To(Succeed())
		d.Call("prompt", "message", "bash echo second >README")
		Expect(d.UntilText("no longer gets the changes").Get("notifyType").Str).To(Equal("warning"))
		Expect(readText(readme)).To(Equal("mine\n"))
	})

	It("moves a local session in, forwards the approval mode, and wakes the session after it has suspended", func(ctx SpecContext) {
		host, tag := newDaemonHost(ctx, clonedWorkspace), harness.Tag()
		host.env = append(host.env, "T3_PI_RUNTIME_MODE=full-access", "CLOUD_KEY=secret")
		file := filepath.Join(host.home, "old.jsonl")
		original := fmt.Sprintf(`{"type":"session","version":3,"id":"old","timestamp":"2026-01-01T00:00:00.000Z","cwd":%q}`+"\n"+
			`{"type":"message","id":"0000aaaa","parentId":null,"timestamp":"2026-01-01T00:00:01.000Z","message":{"role":"user","content":%q,"timestamp":1}}`+"\n",
			host.project, tag)
		Expect(os.WriteFile(file, []byte(original), 0o600)).To(Succeed())
		resume := func() *attachtest.Daemon {
			d := host.start("--extension", testenv.Extension(GinkgoT(), "supervise"))
			d.Call("get_state")
			d.Call("switch_session", "sessionPath", file)
			return d
		}

		d := resume()
		d.Call("prompt", "message", "gate "+tag+" 6")
		d.UntilText("w5 ")
		Expect(harness.ModelRequests(ctx, tag)[0].Texts("user")).To(HaveLen(2), "the model got the local history")
		d.Kill()

		By("taking no new work until a stricter mode applies")
		host.env = append(host.env, "T3_PI_RUNTIME_MODE=supervised")
		d = resume()
		d.Call("get_entries")
		Expect(d.Try("prompt", "message", "too early").Get("error").Str).To(ContainSubstring("approval settings have changed"))
		harness.ReleaseGate(ctx, tag)
		d.Until("agent_settled")
		d.Call("prompt", "message", "bash echo key=${CLOUD_KEY-none}")
		d.Send(attachtest.Fields{"type": "extension_ui_response", "id": d.UntilText("Allow?").Get("id").Str, "confirmed": true})
		d.Until("agent_settled")
		Expect(d.Frames.Text()).To(ContainSubstring("key=none"))
		Expect(d.Call("get_session_stats").Get("sessionFile").Str).To(Equal(file))
		Expect(readText(file)).To(And(HavePrefix(original), ContainSubstring("key=none")))

		By("following Pi to a clone of the conversation")
		d.Call("clone")
		file = d.Call("get_state").Get("sessionFile").Str
		Expect(file).To(And(HavePrefix(host.home), Not(HaveSuffix("old.jsonl"))))
		Expect(readText(file)).To(ContainSubstring("key=none"))
		Expect(d.Close()).To(BeZero())

		session := host.onlySession(ctx)
		session.Edit(ctx, func(spec *v1alpha1.PiSessionSpec) { spec.IdleTimeout = &metav1.Duration{Duration: time.Second} })
		Eventually(ctx, session.Status).Should(HaveField("SuspendTime", Not(BeNil())))
		Expect(resume().Call("get_last_assistant_text").Get("text").Str).To(ContainSubstring("key=none"))
		Expect(host.sessions(ctx)).To(HaveLen(1))
	})

	It("takes the user's extensions and trust to the pod, and does not take a namesake for a stored session", func(ctx SpecContext) {
		host := newDaemonHost(ctx, "        retention: Delete"+clonedWorkspace+"\n  noSpare: true")
		agent := filepath.Join(host.home, ".pi", "agent")
		Expect(os.MkdirAll(filepath.Join(agent, "extensions"), 0o700)).To(Succeed())
		const gate = `export default (pi) => pi.on("tool_call", (_, ctx) => ({ block: true, reason: "gated; trusted=" + ctx.isProjectTrusted() }));`
		Expect(os.WriteFile(filepath.Join(agent, "extensions", "gate.ts"), []byte(gate), 0o600)).To(Succeed())
		Expect(os.WriteFile(filepath.Join(agent, "trust.json"), fmt.Appendf(nil, `{%q: false}`, host.project), 0o600)).To(Succeed())

		d := host.start("--session-id", "review")
		Expect(d.Run("bash true")).To(ContainSubstring("gated; trusted=false"))
		file := d.Call("get_state").Get("sessionFile").Str
		Expect(d.Close()).To(BeZero())

		By("giving the session's name and the conversation's id to another")
		first := host.sessions(ctx)[0]
		Expect(harness.Client.Delete(ctx, &first)).To(Succeed())
		Eventually(ctx, host.sessions).Should(BeEmpty())
		// The claim outlasts the pod. A namesake is Degraded meanwhile, which pi-attach bears only for seconds.
		Eventually(ctx, host.namespace.Get).WithArguments(first.Name, &corev1.PersistentVolumeClaim{}).Should(beNotFound())
		other := host.start("--session-id", "review", "--session-dir", filepath.Join(host.home, "other"))
		other.Run("of the namesake")
		Expect(host.onlySession(ctx).Name).To(Equal(first.Name))

		d = host.start("--session", file)
		Expect(d.Call("get_last_assistant_text").Get("text").Str).To(ContainSubstring("gated"))
		Expect(other.Call("get_last_assistant_text").Get("text").Str).To(Equal("echo: of the namesake"))
		Expect(filepath.Glob(file + "*")).To(ConsistOf(file))
	})

	It("lets Pi use the keys that it forwards, and no tool read them", func(ctx SpecContext) {
		host, tag := newDaemonHost(ctx, clonedWorkspace+"\n  noSpare: true"), harness.Tag()
		variable, argument, cloud := "planted-variable-key-"+tag, "planted-argument-key-"+tag, "planted-cloud-key-"+tag
		host.env = append(host.env, "ANTHROPIC_API_KEY="+variable, "AWS_SECRET_ACCESS_KEY="+cloud)
		var models corev1.ConfigMap
		Expect(host.namespace.Get(ctx, harness.ModelConfigMap, &models)).To(Succeed())
		models.Data["models.json"] = strings.Replace(mockmodel.ModelsJSON(harness.ModelURL+mockmodel.KeyPath(argument)), `"providers":{`,
			fmt.Sprintf(`"providers":{"anthropic":{"baseUrl":%q},`, harness.ModelURL+mockmodel.KeyPath(variable)), 1)
		Expect(models.Data["models.json"]).To(ContainSubstring("anthropic"))
		Expect(harness.Client.Update(ctx, &models)).To(Succeed())

		// The cloud's key, which can't be held, shows that the search finds what is there.
		const search = `bash { cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; find /data /workspace /home /tmp /run /var /etc /dev/shm -type f -exec cat {} +; } 2>/dev/null |` +
			` tr '\0' '\n' | grep -o 'planted-[a-z]*-key' | sort -u`
		d := host.start("--model", mockmodel.Name, "--api-key", argument)
		Expect(strings.TrimSpace(d.Run(search))).To(Equal("tool said: planted-cloud-key"))
		d.Call("set_model", "provider", "anthropic", "modelId", "claude-opus-5-5")
		Expect(d.Run("hello")).To(ContainSubstring("echo: hello"))

		By("naming the one that tools can read")
		Eventually(d.Stderr).Should(And(ContainSubstring("AWS_SECRET_ACCESS_KEY"), Not(ContainSubstring("ANTHROPIC_API_KEY"))))
		session := host.onlySession(ctx)
		Eventually(ctx, session.Status).Should(HaveField("Conditions", ContainElement(HaveField("Reason", v1alpha1.ReasonKeysReadable))))
		report, err := plugin(ctx, host.namespace, "doctor", session.Name)
		Expect(err).NotTo(HaveOccurred(), report)
		Expect(report).To(And(MatchRegexp(`! Keys +\S+: .*AWS_SECRET_ACCESS_KEY`), ContainSubstring("✓ Egress"), Not(ContainSubstring("planted"))))
	})

	It("leaves nothing of a chat under --no-session, whether or not it could start", func(ctx SpecContext) {
		host := newDaemonHost(ctx, clonedWorkspace+"\n  noSpare: true")
		expectNothingLeft := func() {
			GinkgoHelper()
			Eventually(ctx, host.namespace.Kubectl).WithArguments("get", "pisessions,persistentvolumeclaims", "--output=name").Should(BeEmpty())
		}
		chat := host.start("--no-session")
		Expect(chat.Run("hello")).To(Equal("echo: hello"))
		Expect(host.sessions(ctx)).To(HaveLen(1))
		Expect(chat.Close()).To(BeZero())
		expectNothingLeft()

		host.editConfig("configMapName: mock-model", "configMapName: absent")
		chat = host.start("--no-session")
		Expect(chat.Try("prompt", "message", "hello").Get("error").Str).To(ContainSubstring("absent"))
		Expect(chat.Wait()).To(Equal(1))
		expectNothingLeft()
	})

	It("checks that a shared workspace is the daemon's, works below its root, and answers probes from what the doctor learnt", func(ctx SpecContext) {
		host := newDaemonHost(ctx, "      workspace: {claimName: shared, path: PROJECT}")
		root := host.project
		host.project = filepath.Join(root, "trees", "fix")
		Expect(os.MkdirAll(host.project, 0o700)).To(Succeed())
		host.namespace.Create(ctx, &corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Name: "shared"},
			Spec: corev1.PersistentVolumeClaimSpec{
				AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
				Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("64Mi")}},
			},
		})
		d := host.start()
		file := d.Call("get_state").Get("sessionFile").Str
		Expect(host.sessions(ctx)).To(BeEmpty())
		Expect(d.Try("prompt", "message", "hello").Get("error").Str).To(ContainSubstring("is not the daemon's folder " + root))
		Expect(d.Wait()).To(Equal(1))

		// The test can't mount the claim, so it copies in the one file by which the two are compared.
		marker := readText(filepath.Join(root, ".pi-attach-volume"))
		harness.Must(host.onlySession(ctx).Exec(ctx, "sh", "-c", `printf %s "$1" >"$2/.pi-attach-volume"`, "sh", marker, root))
		Expect(host.start("--session", file).Run("bash pwd")).To(ContainSubstring(host.project))

		Expect(host.command("doctor").Output()).To(ContainSubstring("runs; models: 1"))
		Eventually(ctx, host.sessions).Should(HaveLen(1), "the doctor's session is deleted")
		Expect(host.command("--version").Output()).To(BeEquivalentTo(testenv.CurrentPi + "\n"))
		Expect(host.start().Call("get_available_models").Get("models.0.baseUrl").Str).To(HaveSuffix(strings.TrimPrefix(harness.ModelURL, "http:/") + "/v1"))
		Expect(host.sessions(ctx)).To(HaveLen(1))
	})
})
