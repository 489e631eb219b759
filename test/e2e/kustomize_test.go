//go:build e2e

package e2e

import (
	"regexp"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/pi-operator/pi-operator/test/e2e/harness"
)

var _ = Describe("kubectl apply -k config/default", Serial, func() {
	It("installs an operator that runs a turn, in place of the chart", func(ctx SpecContext) {
		inNamespace := "--namespace=" + harness.OperatorNamespace

		By("giving our images the names that the manifests use")
		manifests := harness.Must(harness.Run(ctx, "kubectl", "kustomize", "config/default"))
		for name, ours := range map[string]string{"manager": harness.ManagerImage, "bridge": harness.BridgeImage, "pi": harness.PiImage} {
			match := regexp.MustCompile(`image: "?([^\s"]+/` + name + `:[^\s"]+)`).FindStringSubmatch(manifests)
			Expect(match).NotTo(BeEmpty(), "config/default must name the %s image", name)
			harness.TagImage(ctx, ours, match[1])
		}

		By("removing the chart, which leaves the CRDs")
		values := harness.Must(harness.Run(ctx, "helm", "get", "values", harness.Release, inNamespace, "--output=yaml"))
		uninstallChart(ctx)
		DeferCleanup(func(ctx SpecContext) {
			harness.Must(harness.Run(ctx, "kubectl", "delete", "--kustomize=config/manager", inNamespace, "--ignore-not-found"))
			harness.Must(harness.RunWithInput(ctx, values, "helm", "install", harness.Release, "charts/pi-operator", inNamespace,
				"--values=-", "--take-ownership", "--force-conflicts", "--wait"))
		})

		harness.Must(harness.Run(ctx, "kubectl", "apply", "-k", "config/default"))
		session := harness.NewNamespace(ctx).StartSession(ctx, "kustomized")
		Expect(session.Ask(ctx, "hello")).To(Equal("echo: hello"))
	})
})
