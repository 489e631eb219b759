package kube

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestAKubeconfigWithKubectlsOIDCProviderLoads(t *testing.T) {
	path := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, os.WriteFile(path, fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "Config", "current-context": "c",
		"contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
		"clusters": [{"name": "c", "cluster": {"server": %[1]q}}],
		"users": [{"name": "u", "user": {"auth-provider": {"name": "oidc", "config": {"client-id": "c", "idp-issuer-url": %[1]q}}}}]}`,
		"https://127.0.0.1:1"), 0o600))
	_, err := Load(path, "", "")
	must(t, err)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
