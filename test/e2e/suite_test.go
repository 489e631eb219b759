//go:build e2e

// Package e2e tests the installed chart on the local cluster. Run it with `make e2e`.
package e2e

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/pi-operator/pi-operator/test/e2e/harness"
)

func TestE2E(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "pi-operator")
}

var _ = BeforeSuite(harness.Connect)
