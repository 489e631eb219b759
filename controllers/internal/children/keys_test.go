package children

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/internal/podspec"
)

const (
	fakeKey  = "fake-key-0123456789abcdef"
	withKeys = `pi: {envFrom: [{secretRef: {name: provider}}], config: [{secretName: files}]},
		workspace: {git: {url: 'https://git.invalid/a.git', secretName: git, push: ['pi/*']}}`
)

func podWithKey(t *testing.T, key, other string) *corev1.Pod {
	t.Helper()
	return mustBuild(t, "", withKeys,
		secret("provider", "ANTHROPIC_API_KEY", key, "OTHER", other),
		secret("files", "auth.json", `{"openai": {"type": "api_key", "key": "`+key+`"}}`, "AGENTS.md", "Be brief."))
}

func TestASessionWithNothingToHoldHasNoKeysContainer(t *testing.T) {
	pod := mustBuild(t, "", "pi: {envFrom: [{secretRef: {name: s}}]}", secret("s", "OTHER", "x"))
	NewWithT(t).Expect(Container(&pod.Spec, v1alpha1.ContainerKeys)).To(BeNil())
}

func TestPisContainerNamesNothingThatHoldsAKey(t *testing.T) {
	pod, g := podWithKey(t, fakeKey, "x"), NewWithT(t)
	g.Expect(json.Marshal(pod)).NotTo(ContainSubstring(fakeKey))
	g.Expect(pod.Spec.ShareProcessNamespace).To(BeNil())
	pi := piOf(pod)
	g.Expect(pi.EnvFrom).To(BeEmpty())

	var given []string
	for _, env := range pi.Env {
		if env.ValueFrom != nil {
			given = append(given, env.ValueFrom.SecretKeyRef.Name+":"+env.ValueFrom.SecretKeyRef.Key)
		}
	}
	for _, mount := range pi.VolumeMounts {
		g.Expect(mount.Name).NotTo(Equal(controlVolume))
		volume := pod.Spec.Volumes[slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		if volume.Secret == nil {
			continue
		}
		g.Expect(volume.Secret.Items).NotTo(BeEmpty(), "with no items, kubelet mounts every key")
		for _, item := range volume.Secret.Items {
			given = append(given, volume.Secret.SecretName+":"+item.Key)
		}
	}
	g.Expect(given).To(ConsistOf("provider:OTHER", "files:AGENTS.md", "s.keys:auth.json"))
}

func TestKeysStartsLastAndHoldsTheCredentialOfGit(t *testing.T) {
	pod, g := podWithKey(t, fakeKey, "x"), NewWithT(t)
	g.Expect(pod.Spec.InitContainers).To(BeEmpty())
	g.Expect(pod.Spec.Containers).To(HaveExactElements(HaveField("Name", "bridge"), HaveField("Name", "pi"), HaveField("Name", "keys")))
	g.Expect(piOf(pod).Command).To(ContainElements("--keys", podspec.KeysAddress))
	keys := pod.Spec.Containers[2]
	g.Expect(keys.SecurityContext).To(Equal(restrictedContainer()))
	g.Expect(podspec.DecodeGitRoute(keys.Env[0].Value)).To(Equal(podspec.GitRoute{URL: "https://git.invalid/a.git", Push: []string{"pi/*"}, CredentialsDir: podspec.GitDir}))
	g.Expect(keys.VolumeMounts).To(ConsistOf(HaveField("Name", keysVolume), HaveField("Name", controlVolume), HaveField("Name", linkVolume), HaveField("Name", gitVolume)))
	g.Expect(bridgeOf(&pod.Spec).Args).To(ContainElements("--keys-dir", "--state"))
}

func TestOnlyAValueThatPiReadsNeedsANewPod(t *testing.T) {
	revision := func(key, other string) string { return podWithKey(t, key, other).Annotations[AnnotationRevision] }
	g := NewWithT(t)
	g.Expect(revision(fakeKey+"-new", "x")).To(Equal(revision(fakeKey, "x")))
	g.Expect(revision(fakeKey, "y")).NotTo(Equal(revision(fakeKey, "x")))
}

func TestKeysTrustsABundleThatIsMountedOverTheSystems(t *testing.T) {
	pod := mustBuild(t, "", `budget: {total: {tokens: 1}},
		pod: {volumes: [{name: certs, configMap: {name: ca}}], volumeMounts: [{name: certs, mountPath: /etc/ssl/certs}]}`)
	NewWithT(t).Expect(pod.Spec.Containers[2].Args).To(ContainElement(podspec.CADir + "/0/ca-certificates.crt"))
}

func TestKeysTrustsTheCertificatesThatPiIsGivenAndCannotWrite(t *testing.T) {
	for file, want := range map[string]string{
		"/certs/ca.pem":          "certs::/etc/pi-operator/ca/0/ca.pem",
		"/etc/one.pem":           "certs:ca.pem:/etc/pi-operator/ca/0",
		"/data/agent/tls/ca.pem": "pi-operator-config-0::/etc/pi-operator/ca/0/ca.pem",
		"/data/agent/ca.pem":     "",
		"/scratch/ca.pem":        "",
		"/workspace/ca.pem":      "",
	} {
		keys := mustBuild(t, "", `budget: {total: {tokens: 1}},
			pi: {env: [{name: NODE_EXTRA_CA_CERTS, value: `+file+`}], config: [{secretName: ca, path: tls}]},
			pod: {volumes: [{name: certs, secret: {secretName: ca}}, {name: scratch, emptyDir: {}}], volumeMounts: [
				{name: certs, mountPath: /certs}, {name: certs, mountPath: /etc/one.pem, subPath: ca.pem}, {name: scratch, mountPath: /scratch}]}`,
			secret("ca", "ca.pem", "x")).Spec.Containers[2]
		var got string
		if i := slices.Index(keys.Args, "--ca-file"); i >= 0 {
			mount := keys.VolumeMounts[len(keys.VolumeMounts)-1]
			got = strings.Join([]string{mount.Name, mount.SubPath, keys.Args[i+1]}, ":")
		}
		NewWithT(t).Expect(got).To(Equal(want), file)
	}
}
