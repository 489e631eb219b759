//go:build e2e

package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/test/e2e/harness"
)

var _ = Describe("A fork's copy of a workspace", func() {
	It("fills the folders around a mount, and leaves the mount where it is", func(ctx SpecContext) {
		withMount := func(spec *v1alpha1.PiSessionSpec) {
			spec.Pod.Volumes = []v1alpha1.Volume{{Name: "modules", EmptyDir: &corev1.EmptyDirVolumeSource{}}}
			spec.Pod.VolumeMounts = []v1alpha1.VolumeMount{{Name: "modules", MountPath: "/workspace/apps/web/node_modules"}}
		}
		ns := harness.NewNamespace(ctx)
		source := ns.StartSession(ctx, "source", withMount)
		shell(ctx, source, "touch top apps/list apps/web/index.html apps/web/node_modules/installed")

		fork := ns.StartSession(ctx, "fork", withMount, func(spec *v1alpha1.PiSessionSpec) {
			spec.ForkFrom = &v1alpha1.ForkSource{SessionRef: v1alpha1.SessionReference{Name: source.Name}, Workspace: v1alpha1.ForkWorkspaceCopy}
		})
		Expect(shell(ctx, fork, "touch apps/web/new && echo $(find . -type f | sort)")).To(Equal("./apps/list ./apps/web/index.html ./apps/web/new ./top"))
		Expect(shell(ctx, fork, "grep -c ' /workspace/apps/web/node_modules ' /proc/mounts")).To(Equal("1"))
	})
})
