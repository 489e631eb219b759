package children

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
)

func TestAServiceStartsBeforePiAndGetsOnlyWhatItNames(t *testing.T) {
	const spec = `pi: {envFrom: [{secretRef: {name: provider}}]}, pod: {volumes: [{name: data, emptyDir: {}}]}, services: [
		{name: db, image: db, command: [db], ready: {port: 5432}, volumeMounts: [{name: data, mountPath: /data}]},
		{name: web, image: web, command: [web], ready: {command: [check]}, securityContext: {runAsUser: 7}}]`
	pod, g := mustBuild(t, "pi: {resources: {limits: {memory: 1Gi}}}", spec, secret("provider", "ANTHROPIC_API_KEY", "fake-key-0123456789")), NewWithT(t)
	g.Expect(pod.Spec.InitContainers).To(HaveExactElements(HaveField("Name", "bridge"), HaveField("Name", "db"), HaveField("Name", "web")))
	g.Expect(pod.Spec.InitContainers).To(HaveEach(HaveField("RestartPolicy", HaveValue(Equal(corev1.ContainerRestartPolicyAlways)))))
	g.Expect(pod.Spec.Containers).To(HaveExactElements(HaveField("Name", "pi"), HaveField("Name", "keys")))
	db, web := pod.Spec.InitContainers[1], pod.Spec.InitContainers[2]
	g.Expect(db.StartupProbe.TCPSocket.Port.IntValue()).To(Equal(5432))
	program := And(HaveField("Name", binVolume), HaveField("ReadOnly", true))
	g.Expect(db.Command).To(HaveExactElements(HaveSuffix("/pi-bridge"), "service", "--", "db"))
	g.Expect(db.VolumeMounts).To(HaveExactElements(program, corev1.VolumeMount{Name: "data", MountPath: "/data"}))
	g.Expect(db.Resources.Limits.Memory().String()).To(Equal("1Gi"))
	g.Expect(web.StartupProbe.Exec.Command).To(Equal([]string{"check"}))
	g.Expect(web).To(And(HaveField("Env", BeEmpty()), HaveField("VolumeMounts", HaveExactElements(program))))
	g.Expect(web.SecurityContext).To(And(HaveField("RunAsUser", HaveValue(BeEquivalentTo(7))), HaveField("AllowPrivilegeEscalation", HaveValue(BeFalse()))))

	archive := mustBuild(t, "", "state: Archived, "+spec)
	g.Expect(archive.Spec.InitContainers).To(BeEmpty())
}

func TestAServiceIsRefusedWhatIsTheSessionsOwn(t *testing.T) {
	const mounts = "services: [{name: db, image: db, volumeMounts: [{name: v, mountPath: /v}]}]"
	for spec, reason := range map[string]string{
		"services: [{name: db, image: db, env: [{name: A, valueFrom: {secretKeyRef: {name: s-writer, key: token}}}]}]": `"s-writer"`,
		mounts + ", pod: {volumes: [{name: v, secret: {secretName: s.keys}}]}":                                         `"s.keys"`,
		mounts + ", pod: {volumes: [{name: v, projected: {sources: [{secret: {name: s-bridge}}]}}]}":                   `"s-bridge"`,
		mounts + ", pod: {volumes: [{name: v, persistentVolumeClaim: {claimName: s}}]}":                                "holds the journal",
		mounts: "not in spec.pod.volumes",
	} {
		_, err := build(t, "", spec, PodInputs{})
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(reason)), spec)
	}
}
