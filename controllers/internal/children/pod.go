package children

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/controllers/internal/digest"
	"github.com/pi-operator/pi-operator/controllers/internal/isolation"
	"github.com/pi-operator/pi-operator/internal/effective"
	piargs "github.com/pi-operator/pi-operator/internal/pi/args"
	"github.com/pi-operator/pi-operator/internal/podspec"
)

const (
	// AnnotationRevision sums up all that only a new pod can change. Pods are compared by it alone,
	// since admission webhooks may add anything to them.
	AnnotationRevision = "pi-operator.dev/revision"
	// AnnotationCredentials changes with the session's Secrets. That makes kubelet refresh the mounted
	// ones now rather than at its next periodic sync.
	AnnotationCredentials = "pi-operator.dev/credentials"
)

// Of the pod's grace period, the turn gets all but turnReserve. The bridge then needs up to 8 s to stop
// Pi before the launcher gives up, and a moment after that to record it.
const (
	turnReserve     = 15 * time.Second
	launcherReserve = 5 * time.Second
)

// hungBridgeGraceSeconds is the time from SIGTERM to SIGKILL for a bridge that has failed its liveness probe.
const hungBridgeGraceSeconds = 2

// outlastArgs has the bridge and keys put off SIGTERM while the launcher lives.
var outlastArgs = []string{"--outlast", podspec.LinkDir}

// PodInputs is what a pod depends on beside the session's spec.
type PodInputs struct {
	// Keys says what Pi's container gets of the variables and files that the spec names.
	Keys isolation.Plan
	// Credentials sums up the session's own Secrets.
	Credentials string
	Settings    protocol.Settings
	AwaitSeed   bool
	// Claim is the session's volume, after NoteUsers.
	Claim *corev1.PersistentVolumeClaim
}

// Pod builds the pod of a session that has been through Effective.
func (b Builder) Pod(session *v1alpha1.PiSession, in PodInputs) (*corev1.Pod, error) {
	prepare := prepare(session, in.Keys).Encode()
	if len(prepare) > podspec.MaxPrepare {
		return nil, fmt.Errorf("spec.pi.setup takes %d bytes, and at most %d fit; move long scripts to a ConfigMap in spec.pi.config", len(prepare), podspec.MaxPrepare)
	}
	if mountsOwnClaim(session) {
		return nil, fmt.Errorf("the claim %q is the session's own, which holds the journal; name another in spec.workspace.claimName and spec.pod.volumes, or rename the session", session.Name)
	}
	services, err := serviceContainers(session)
	if err != nil {
		return nil, err
	}
	custom := session.Spec.Pod
	pod := &corev1.Pod{
		ObjectMeta: Meta(session, session.Name),
		Spec: corev1.PodSpec{
			// Kubelet starts these one straight after the other, whereas it notices that a sidecar has started only at
			// its next look, up to a second later. It also stops them all at once, so the others wait for Pi's: see outlastArgs.
			Containers:                    []corev1.Container{b.bridgeContainer(session), piContainer(session, in.Keys, prepare)},
			Volumes:                       volumes(session, in.Keys),
			AutomountServiceAccountToken:  new(false),
			EnableServiceLinks:            new(false),
			NodeSelector:                  custom.NodeSelector,
			Affinity:                      custom.Affinity,
			Tolerations:                   custom.Tolerations,
			TopologySpreadConstraints:     custom.TopologySpreadConstraints,
			PriorityClassName:             custom.PriorityClassName,
			RuntimeClassName:              custom.RuntimeClassName,
			ServiceAccountName:            custom.ServiceAccountName,
			ImagePullSecrets:              custom.ImagePullSecrets,
			SecurityContext:               custom.SecurityContext,
			TerminationGracePeriodSeconds: custom.TerminationGracePeriodSeconds,
		},
	}
	addServices(&pod.Spec, services)
	if bridgeRunsAsPi(session, in.Claim) {
		runAsPi(bridgeOf(&pod.Spec).SecurityContext, custom.ContainerSecurityContext)
	}
	if in.Keys.Proxy {
		b.addKeys(&pod.Spec, session, in.Keys)
	}
	revision := digest.Of(pod.Spec, custom.Metadata, in.Keys.Digest)
	pod.Labels = effective.Union(custom.Metadata.Labels, pod.Labels)
	pod.Annotations = effective.Union(custom.Metadata.Annotations, map[string]string{
		AnnotationRevision:                        revision,
		AnnotationCredentials:                     in.Credentials,
		AnnotationKeys:                            in.Keys.Shape,
		annotationUsers:                           users(session, in.Claim),
		"kubectl.kubernetes.io/default-container": v1alpha1.ContainerPi,
	})
	excludeFromIstio(pod)
	shareGVisorMounts(pod)
	// These stay out of the revision: the first is needed once, and a running bridge takes the settings over HTTP.
	takeOverVolume(pod, in.Claim)
	bridge := bridgeOf(&pod.Spec)
	bridge.Args = append(bridge.Args, settingsArgs(in)...)
	return pod, nil
}

// PlainPod builds a pod that stands in for an archive's own, and has none of spec.pod that could be refused. The
// session is as it is stored.
func (b Builder) PlainPod(session *v1alpha1.PiSession, in PodInputs, own *corev1.Pod) (*corev1.Pod, error) {
	plain := *session
	plain.Spec = effective.Spec(session)
	plain.Spec.Pod = v1alpha1.PodSpec{ImagePullSecrets: plain.Spec.Pod.ImagePullSecrets}
	pod, err := b.Pod(b.withDefaults(plain), in)
	if err != nil {
		return nil, err
	}
	pod.Annotations[AnnotationRevision] = own.Annotations[AnnotationRevision]
	return pod, nil
}

func (b Builder) bridgeContainer(session *v1alpha1.PiSession) corev1.Container {
	probe := func(path string, period, failures int32) *corev1.Probe {
		return &corev1.Probe{
			ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt32(podspec.MetricsPort)}},
			PeriodSeconds: period, FailureThreshold: failures, TimeoutSeconds: 5,
		}
	}
	liveness := probe(podspec.LivenessPath, 20, 6)
	// The pod's grace is meant for a turn, which goes on without the bridge.
	liveness.TerminationGracePeriodSeconds = new(int64(hungBridgeGraceSeconds))
	return corev1.Container{
		Name:            v1alpha1.ContainerBridge,
		Image:           b.Config.Bridge.Image,
		ImagePullPolicy: b.Config.Bridge.ImagePullPolicy,
		Args: append([]string{
			"serve", "--dir", podspec.DataDir, "--install", podspec.BinDir, "--socket", podspec.LinkSocket, "--credentials", podspec.CredentialsDir,
			"--listen", ":" + strconv.Itoa(v1alpha1.BridgePort), "--probe-listen", ":" + strconv.Itoa(podspec.MetricsPort),
			"--tunnel-listen", podspec.TunnelAddress,
			"--pod-id", "$(POD_UID)", "--grace", (grace(session) - turnReserve).String(),
			"--workspace", workspaceInBridge(session), "--pi-workspace", escapeArg(workingDir(session)),
		}, slices.Concat(outlastArgs, workspaceMountArgs(session), snapshotArgs(session.Spec.Workspace))...),
		Env: []corev1.EnvVar{{Name: "POD_UID", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.uid"}}}},
		Ports: []corev1.ContainerPort{
			{Name: bridgePortName, ContainerPort: v1alpha1.BridgePort},
			{Name: metricsPortName, ContainerPort: podspec.MetricsPort},
		},
		// Kubelet starts the next container only after this hook, which waits until the bridge has made Pi's subPaths and its launcher.
		Lifecycle: &corev1.Lifecycle{PostStart: &corev1.LifecycleHandler{
			Exec: &corev1.ExecAction{Command: []string{"/" + podspec.Program, "await-install", "--dir", podspec.BinDir}},
		}},
		ReadinessProbe:           probe(podspec.ReadinessPath, 10, 3),
		LivenessProbe:            liveness,
		Resources:                *b.Config.Bridge.Resources.DeepCopy(),
		SecurityContext:          restrictedContainer(),
		VolumeMounts:             bridgeMounts(session),
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
}

func bridgeOf(pod *corev1.PodSpec) *corev1.Container { return Container(pod, v1alpha1.ContainerBridge) }

// Container returns a container or a sidecar, or nil. It goes by name, since webhooks add containers in any place.
func Container(pod *corev1.PodSpec, name string) *corev1.Container {
	for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		if i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == name }); i >= 0 {
			return &containers[i]
		}
	}
	return nil
}

// workspaceMountArgs tells the bridge, which does not see Pi's mounts, what snapshots and a fork's copy must leave alone.
func workspaceMountArgs(session *v1alpha1.PiSession) []string {
	var args []string
	for _, mount := range piMounts(session, isolation.Plan{}) {
		if below, inside := strings.CutPrefix(path.Clean(mount.MountPath), session.Spec.Workspace.Path+"/"); inside {
			args = append(args, "--workspace-mount="+escapeArg(below))
		}
	}
	return args
}

func snapshotArgs(workspace v1alpha1.WorkspaceSpec) []string {
	var args []string
	if workspace.TakesSnapshots() {
		args = append(args, "--snapshots")
	}
	if size := capSize(workspace.Snapshots.MaxSize); size != nil {
		args = append(args, "--snapshots-max-size", strconv.FormatInt(size.Value(), 10))
	}
	// The claim's other folders may be other sessions'.
	if workspace.WorkingDir != "" {
		args = append(args, "--snapshots-folder="+escapeArg(workspace.WorkingDir))
	}
	return args
}

func settingsArgs(in PodInputs) []string {
	args := []string{
		"--state", string(in.Settings.State),
		"--generation-floor", strconv.FormatInt(int64(in.Settings.GenerationFloor), 10),
		"--journal-max-size", strconv.FormatInt(in.Settings.JournalMaxBytes, 10),
		"--journal-when-full", string(in.Settings.JournalWhenFull),
		"--turn-timeout", (time.Duration(in.Settings.TurnTimeoutMillis) * time.Millisecond).String(),
	}
	if in.Settings.Budget != (protocol.Budget{}) {
		budget, _ := json.Marshal(in.Settings.Budget) // Integers always encode.
		args = append(args, "--budget", string(budget))
	}
	if in.AwaitSeed {
		args = append(args, "--await-seed")
	}
	return args
}

func piContainer(session *v1alpha1.PiSession, plan isolation.Plan, prepare string) corev1.Container {
	pi := session.Spec.Pi
	env := effective.Env([]corev1.EnvVar{{Name: "HOME", Value: podspec.HomeDir}}, plan.Env)
	env = effective.Env(env, []corev1.EnvVar{{Name: piargs.EnvAgentDir, Value: podspec.AgentDir}, {Name: podspec.EnvPrepare, Value: prepare}})
	launch := []string{
		path.Join(podspec.BinDir, podspec.Program), "launch", "--socket", podspec.LinkSocket, "--lock", path.Join(podspec.SessionsDir, podspec.LauncherLockFile),
		"--grace", (grace(session) - launcherReserve).String(),
	}
	if plan.Proxy {
		launch = append(launch, "--keys", podspec.KeysAddress)
	}
	return corev1.Container{
		Name:                     v1alpha1.ContainerPi,
		Image:                    pi.Image,
		ImagePullPolicy:          pi.ImagePullPolicy,
		Command:                  append(launch, "--"),
		Args:                     piCommand(session.Spec, plan.Args),
		WorkingDir:               workingDir(session),
		Env:                      env,
		EnvFrom:                  plan.EnvFrom,
		Resources:                pi.Resources,
		SecurityContext:          session.Spec.Pod.ContainerSecurityContext,
		VolumeMounts:             piMounts(session, plan),
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
}

func piCommand(spec v1alpha1.PiSessionSpec, args []string) []string {
	pi := spec.Pi
	command := []string{"pi", "--session-dir", podspec.SessionsDir}
	if pi.Model != "" {
		command = append(command, "--model", pi.Model)
	}
	if pi.Thinking != "" {
		command = append(command, "--thinking", pi.Thinking)
	}
	if spec.Workspace.Trusted {
		command = append(command, "--approve")
	}
	command = slices.Concat(command, args)
	for i, arg := range command {
		command[i] = escapeArg(arg)
	}
	return command
}

// escapeArg keeps kubelet from expanding $(NAME) in an argument.
func escapeArg(arg string) string { return strings.ReplaceAll(arg, "$", "$$") }

func grace(session *v1alpha1.PiSession) time.Duration {
	return time.Duration(*session.Spec.Pod.TerminationGracePeriodSeconds) * time.Second
}

func prepare(session *v1alpha1.PiSession, plan isolation.Plan) podspec.Prepare {
	prepare := podspec.Prepare{AgentDir: podspec.AgentDir, OwnWorkspace: session.Spec.Workspace.ClaimName == ""}
	for _, i := range mountedConfig(plan) {
		prepare.ConfigDirs = append(prepare.ConfigDirs, configDir(i))
	}
	if len(plan.Files) > 0 {
		prepare.ConfigDirs = append(prepare.ConfigDirs, podspec.FilesDir)
	}
	if git := session.Spec.Workspace.Git; git != nil {
		prepare.Git = &podspec.Git{URL: git.URL, Ref: git.Ref}
		if git.SecretName != "" {
			prepare.Git.KeysURL = "http://" + podspec.KeysAddress
		}
	}
	for _, step := range session.Spec.Pi.Setup {
		next := podspec.Step{Name: step.Name, Command: step.Command, When: podspec.When(step.Run)}
		if step.Timeout != nil {
			next.Timeout = step.Timeout.Duration
		}
		prepare.Setup = append(prepare.Setup, next)
	}
	return prepare
}
