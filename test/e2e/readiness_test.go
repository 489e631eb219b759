//go:build e2e

package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/test/e2e/harness"
)

var _ = Describe("A session that can't start", func() {
	It("names each cause in turn, and mends by itself as they go", func(ctx SpecContext) {
		ns, image := harness.NewNamespace(ctx), "localhost/pi-operator/later:"+harness.Tag()
		quota := &corev1.ResourceQuota{
			ObjectMeta: metav1.ObjectMeta{Name: "no-pods"},
			Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("0")}},
		}
		ns.Create(ctx, quota)
		claim := newClaim("files")
		claim.Spec.StorageClassName = new("no-such-class")
		ns.Create(ctx, claim)
		session := ns.CreateSession(ctx, "unlucky", func(spec *v1alpha1.PiSessionSpec) {
			spec.Pi.EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "provider"}}}}
			spec.Workspace.ClaimName = claim.Name
			spec.Pi.Image, spec.Pi.ImagePullPolicy = image, corev1.PullNever
			spec.Pi.Model = "unknown/model"
		})
		session.CreateTurn(ctx, "patient", `bash printf %s "$KEY" | tee note`)

		By("a missing Secret")
		Eventually(ctx, session.Status).Should(beUnready(v1alpha1.ReasonReferenceNotFound, "provider"))
		ns.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "provider"}, StringData: map[string]string{"KEY": "value"}})

		By("a used-up quota")
		Eventually(ctx, session.Status).Should(beUnready(v1alpha1.ReasonRequestRefused, "exceeded quota"))
		Expect(harness.Client.Delete(ctx, quota)).To(Succeed())

		By("a claim that no volume binds")
		Eventually(ctx, session.Status).Should(beUnready(BeElementOf(v1alpha1.ReasonVolumePending, "Unschedulable"), "PersistentVolumeClaim"))
		harness.Must(ns.Kubectl(ctx, "delete", "pvc", claim.Name))
		ns.Create(ctx, newClaim(claim.Name))

		By("an image that is not there")
		Eventually(ctx, session.Status).Should(beUnready("ErrImageNeverPull", image))
		harness.TagImage(ctx, harness.PiImage, image)

		By("a model that Pi does not know")
		Eventually(ctx, session.Status).Should(beUnready("PiExited", "unknown/model"))
		session.Edit(ctx, func(spec *v1alpha1.PiSessionSpec) { spec.Pi.Model = "mock/mock" })

		Expect(ns.WaitForTurn(ctx, "patient")).To(HaveField("Reply", "tool said: value"))
		session.WaitReady(ctx)

		By("leaving its files on the existing claim")
		reader := harness.NewPod("reader", harness.PiImage)
		reader.Spec.Containers[0].Command = []string{"cat", "/files/note"}
		reader.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "files", MountPath: "/files"}}
		reader.Spec.Volumes = []corev1.Volume{{Name: "files", VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name},
		}}}
		ns.Create(ctx, reader)
		ns.WaitForPod(ctx, reader.Name, corev1.PodSucceeded)
		Expect(ns.Kubectl(ctx, "logs", reader.Name)).To(Equal("value"))
	})
})
