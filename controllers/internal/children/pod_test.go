package children

import (
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/controllers/internal/isolation"
	"github.com/pi-operator/pi-operator/controllers/internal/references"
	"github.com/pi-operator/pi-operator/internal/config"
	"github.com/pi-operator/pi-operator/internal/podspec"
)

func build(t *testing.T, defaults, spec string, in PodInputs, secrets ...*corev1.Secret) (*corev1.Pod, error) {
	t.Helper()
	builder := Builder{Config: config.Default()}
	builder.Config.Bridge.Image, builder.Config.Session.Pi.Image = "bridge", "pi"
	session := &v1alpha1.PiSession{Spec: v1alpha1.PiSessionSpec{Workspace: v1alpha1.WorkspaceSpec{Path: "/workspace"}}}
	session.Name = "s"
	g := NewWithT(t)
	g.Expect(yaml.UnmarshalStrict([]byte("{"+defaults+"}"), &builder.Config.Session)).To(Succeed())
	g.Expect(yaml.UnmarshalStrict([]byte("{"+spec+"}"), &session.Spec)).To(Succeed())
	session = builder.Effective(session)
	objects := references.Objects{Secrets: map[string]references.Content{}}
	for _, secret := range secrets {
		objects.Secrets[secret.Name] = references.ContentOf(secret)
	}
	var err error
	in.Keys, err = isolation.Split(session, objects)
	g.Expect(err).NotTo(HaveOccurred())
	return builder.Pod(session, in)
}

func mustBuild(t *testing.T, defaults, spec string, secrets ...*corev1.Secret) *corev1.Pod {
	t.Helper()
	pod, err := build(t, defaults, spec, PodInputs{}, secrets...)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return pod
}

func piOf(pod *corev1.Pod) *corev1.Container { return Container(&pod.Spec, v1alpha1.ContainerPi) }

func secret(name string, pairs ...string) *corev1.Secret {
	secret := &corev1.Secret{Data: map[string][]byte{}}
	secret.Name = name
	for pair := range slices.Chunk(pairs, 2) {
		secret.Data[pair[0]] = []byte(pair[1])
	}
	return secret
}

func TestPiSeesNeitherTheJournalNorAToken(t *testing.T) {
	pod, g := mustBuild(t, "", ""), NewWithT(t)
	g.Expect(*pod.Spec.AutomountServiceAccountToken).To(BeFalse())
	var ofVolume []string
	for _, mount := range piOf(pod).VolumeMounts {
		g.Expect(mount.Name).NotTo(Equal(credentialsVolume))
		if mount.Name == dataVolume {
			ofVolume = append(ofVolume, mount.SubPath)
		}
		g.Expect(mount.ReadOnly).To(Equal(mount.Name == binVolume || mount.Name == linkVolume || mount.SubPath == "launch"), mount.MountPath)
	}
	g.Expect(ofVolume).To(ConsistOf("agent", "sessions", "launch", "workspace", "home"))
	for _, source := range credentialsOf("s").Projected.Sources {
		g.Expect(source.Secret.Items).To(And(Not(BeEmpty()), Not(ContainElement(HaveField("Key", "ca.key")))))
	}
}

func TestRevisionChangesOnlyWithWhatNeedsANewPod(t *testing.T) {
	revision := func(spec string, in PodInputs) string {
		pod, err := build(t, "", spec, in, secret("x", "file", "text"))
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		return pod.Annotations[AnnotationRevision]
	}
	g, base := NewWithT(t), revision("", PodInputs{})
	live := PodInputs{Credentials: "x", AwaitSeed: true, Settings: protocol.Settings{State: protocol.LifecycleClosed, GenerationFloor: 9, TurnTimeoutMillis: 1}}
	g.Expect(revision("state: Closed, idleTimeout: 1m, storage: {size: 1Ti}, access: {tlsSecretName: x}", live)).To(Equal(base))
	for _, spec := range []string{
		"pi: {image: x}", "pi: {model: x}", "pi: {args: [x]}", "pi: {env: [{name: X}]}", "pi: {config: [{secretName: x}]}",
		"pi: {setup: [{name: x, command: [x]}]}", "pi: {resources: {limits: {cpu: 1}}}", "workspace: {claimName: x}",
		"pod: {metadata: {labels: {a: b}}}", "pod: {priorityClassName: x}", "pod: {terminationGracePeriodSeconds: 20}",
	} {
		g.Expect(revision(spec, PodInputs{})).NotTo(Equal(base), spec)
	}
}

func TestSpecIsLaidOverTheOperatorsDefaults(t *testing.T) {
	pod := mustBuild(t,
		`pi: {imagePullPolicy: Never, env: [{name: A, value: default}, {name: B, value: default}], resources: {limits: {cpu: 1}}},
		 pod: {runtimeClassName: gvisor, nodeSelector: {a: b}, imagePullSecrets: [{name: ours}], metadata: {labels: {team: a}}, securityContext: {fsGroup: 7}}`,
		`pi: {image: mine, env: [{name: B, value: mine}, {name: HOME, value: /workspace}]},
		 pod: {nodeSelector: {c: d}, imagePullSecrets: [{name: mine}], metadata: {labels: {pi-operator.dev/session: other}},
		   securityContext: {runAsUser: 1000}, containerSecurityContext: {readOnlyRootFilesystem: false}}`)
	g, pi := NewWithT(t), piOf(pod)
	g.Expect(pi.ImagePullPolicy).To(BeEmpty(), "the default policy belongs to the default image")
	g.Expect(pi.Env[:3]).To(Equal([]corev1.EnvVar{{Name: "A", Value: "default"}, {Name: "B", Value: "mine"}, {Name: "HOME", Value: "/workspace"}}))
	g.Expect(pi.Resources.Limits.Cpu().String()).To(Equal("1"))
	g.Expect(*pod.Spec.RuntimeClassName).To(Equal("gvisor"))
	g.Expect(pod.Spec.NodeSelector).To(Equal(map[string]string{"c": "d"}))
	g.Expect(pod.Spec.ImagePullSecrets).To(HaveLen(2))
	g.Expect(pod.Labels).To(And(HaveKeyWithValue("team", "a"), HaveKeyWithValue(v1alpha1.LabelSession, "s")))
	security := pod.Spec.SecurityContext
	g.Expect([]int64{*security.RunAsUser, *security.RunAsGroup, *security.FSGroup}).To(Equal([]int64{1000, defaultUser, 7}))
	g.Expect(*pi.SecurityContext.ReadOnlyRootFilesystem || *pi.SecurityContext.AllowPrivilegeEscalation).To(BeFalse())
	g.Expect(bridgeOf(&pod.Spec).SecurityContext).To(Equal(restrictedContainer()))
}

func TestUsersTextReachesPiAsItIs(t *testing.T) {
	pi := piOf(mustBuild(t, "", `pi: {args: ['$(HOME) $$'], setup: [{name: a, command: ['echo $(date) $$'], run: OnChange, timeout: 1s}]}`))
	g := NewWithT(t)
	g.Expect(pi.Args[len(pi.Args)-1]).To(Equal("$$(HOME) $$$$"), "kubelet halves each pair")
	prepare, err := podspec.Decode(pi.Env[len(pi.Env)-1].Value)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(prepare.Setup).To(Equal([]podspec.Step{{Name: "a", Command: []string{"echo $(date) $$"}, When: podspec.OnChange, Timeout: 1e9}}))
}

func TestSetupTooLongForTheEnvironmentIsRefused(t *testing.T) {
	_, err := build(t, "", "pi: {setup: [{name: a, command: ["+strings.Repeat("x", podspec.MaxPrepare)+"]}]}", PodInputs{})
	NewWithT(t).Expect(err).To(MatchError(ContainSubstring("move long scripts")))
}

func TestGracePeriodsNest(t *testing.T) {
	pod, g := mustBuild(t, "", "pod: {terminationGracePeriodSeconds: 60}"), NewWithT(t)
	graceOf := func(args []string) string { return args[slices.Index(args, "--grace")+1] }
	g.Expect(graceOf(bridgeOf(&pod.Spec).Args)).To(Equal("45s"))
	g.Expect(graceOf(piOf(pod).Command)).To(Equal("55s"))
	g.Expect(bridgeOf(&pod.Spec).LivenessProbe.TerminationGracePeriodSeconds).To(HaveValue(BeNumerically("<", 45)), "a hung bridge does not get a turn's time")
}

func TestUsersMountsReplaceTheScratchFolders(t *testing.T) {
	pod := mustBuild(t, "", `workspace: {path: /home/pi, claimName: shared}, pod: {volumeMounts: [{name: fast, mountPath: /tmp/}]}`)
	NewWithT(t).Expect(piOf(pod).VolumeMounts).To(And(
		ContainElement(corev1.VolumeMount{Name: workspaceVolume, MountPath: "/home/pi"}),
		Not(ContainElement(Or(HaveField("SubPath", "home"), HaveField("Name", tmpVolume))))))
}

func TestTheSessionsOwnClaimIsNotMountedAgain(t *testing.T) {
	for _, spec := range []string{"workspace: {claimName: s}", "pod: {volumes: [{name: v, persistentVolumeClaim: {claimName: s}}]}"} {
		_, err := build(t, "", spec, PodInputs{})
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring("the session's own")), spec)
	}
}

func TestOnlyATrustedWorkspaceIsApproved(t *testing.T) {
	g := NewWithT(t)
	g.Expect(piOf(mustBuild(t, "", "")).Args).NotTo(ContainElement("--approve"))
	g.Expect(piOf(mustBuild(t, "", "workspace: {trusted: true}")).Args).To(ContainElement("--approve"))
}

func TestSharedMemoryIsAsLargeAsPisMemoryLimit(t *testing.T) {
	g := NewWithT(t)
	shm := func(spec string) *corev1.EmptyDirVolumeSource {
		pod := mustBuild(t, "", spec)
		g.Expect(piOf(pod).VolumeMounts).To(ContainElement(corev1.VolumeMount{Name: shmVolume, MountPath: "/dev/shm"}))
		return pod.Spec.Volumes[slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == shmVolume })].EmptyDir
	}
	g.Expect(shm("pi: {resources: {limits: {memory: 3Gi}}}")).To(And(
		HaveField("Medium", corev1.StorageMediumMemory), HaveField("SizeLimit.String()", "3Gi")))
	g.Expect(shm("").SizeLimit).To(BeNil())
}

func TestTheDefaultDiskRequestHoldsUnlessTheSessionNamesItsOwn(t *testing.T) {
	for own, want := range map[string]string{
		"limits: {memory: 8Gi}": "4Gi", "requests: {ephemeral-storage: 1Gi}": "1Gi", "limits: {ephemeral-storage: 1Gi}": "1Gi",
	} {
		pod := mustBuild(t, "pi: {resources: {requests: {ephemeral-storage: 4Gi}}}", "pi: {resources: {"+own+"}}")
		NewWithT(t).Expect(piOf(pod).Resources.Requests.StorageEphemeral().String()).To(Equal(want), own)
	}
	pod := mustBuild(t, "pi: {resources: {requests: {ephemeral-storage: 4Gi}, limits: {ephemeral-storage: 2Gi}}}", "")
	NewWithT(t).Expect(piOf(pod).Resources.Requests.StorageEphemeral().String()).To(Equal("2Gi"))
}

func TestANewClaimHasTheModeThatAlwaysGetsAnFSGroup(t *testing.T) {
	claim := Builder{Config: config.Default()}.ClaimSpec(&v1alpha1.PiSession{})
	NewWithT(t).Expect(claim.AccessModes).To(ConsistOf(corev1.ReadWriteOnce))
}

func TestThePodsPortsAreExemptFromAMesh(t *testing.T) {
	g := NewWithT(t)
	g.Expect(mustBuild(t, "", "").Annotations).To(HaveKeyWithValue("traffic.sidecar.istio.io/excludeInboundPorts", "7420,7421"))
	pod := mustBuild(t, "", "pod: {metadata: {annotations: {traffic.sidecar.istio.io/excludeInboundPorts: '3000'}}}")
	g.Expect(pod.Annotations).To(HaveKeyWithValue("traffic.sidecar.istio.io/excludeInboundPorts", "7420,7421,3000"))
	g.Expect(pod.Labels).To(HaveKeyWithValue("security.istio.io/tlsMode", "disabled"))
}

func TestASandboxIsToldToShareTheLink(t *testing.T) {
	pod, g := mustBuild(t, "", "pod: {runtimeClassName: gvisor}"), NewWithT(t)
	for key, value := range map[string]string{"type": "tmpfs", "share": "pod", "options": "rw,rprivate"} {
		g.Expect(pod.Annotations).To(HaveKeyWithValue("dev.gvisor.spec.mount.pi-operator-link."+key, value))
	}
	g.Expect(pod.Spec.Volumes).To(ContainElement(emptyDir("pi-operator-link", corev1.StorageMediumMemory)), "GKE takes tmpfs only for memory")
}

func TestKubeletMakesTheFoldersThatLeadToAMount(t *testing.T) {
	for spec, want := range map[string][]string{
		"pod: {volumeMounts: [{name: v, mountPath: /workspace/cache}, {name: v, mountPath: /workspace/cache/a/b}, {name: v, mountPath: /opt/a/b}]}": nil,
		"pod: {volumeMounts: [{name: v, mountPath: /workspace/a/b/c/}, {name: v, mountPath: /home/pi/.cache/go}]}":                                  {dataVolume + ":workspace/a/b", dataVolume + ":home/.cache"},
		"workspace: {claimName: c, workingDir: trees/a}": {workspaceVolume + ":trees/a"},
	} {
		var made []string
		for _, mount := range piOf(mustBuild(t, "", spec)).VolumeMounts {
			if strings.HasPrefix(mount.MountPath, podspec.ParentsDir) {
				made = append(made, mount.Name+":"+mount.SubPath)
			}
		}
		NewWithT(t).Expect(made).To(Equal(want), spec)
	}
}

func TestPiCanStartBelowTheRootOfAClaim(t *testing.T) {
	pod, g := mustBuild(t, "", "workspace: {claimName: c, workingDir: trees/a}"), NewWithT(t)
	g.Expect(piOf(pod).WorkingDir).To(Equal("/workspace/trees/a"))
	g.Expect(strings.Join(bridgeOf(&pod.Spec).Args, " ")).To(ContainSubstring("--pi-workspace /workspace/trees/a "))
}

func TestTheBridgeIsToldOfMountsInsideTheWorkspace(t *testing.T) {
	pod := mustBuild(t, "", "pod: {volumeMounts: [{name: v, mountPath: /workspace/web/cache/}, {name: v, mountPath: /workspace2/a}]}")
	var told []string
	NewWithT(t).Expect(bridgeOf(&pod.Spec).Args).To(ContainElement(HavePrefix("--workspace-mount"), &told))
	NewWithT(t).Expect(told).To(ConsistOf("--workspace-mount=web/cache"))
}
