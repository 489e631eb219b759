PACKAGES ?= ./...
TEST_FLAGS ?=
TEST_TOOLS := pi pi-1.3.0 kube-apiserver etcd kubectl helm

.PHONY: test
test: $(TEST_TOOLS:%=tool-%) ## Run all tests that need no cluster, with the race detector (PACKAGES, TEST_FLAGS).
	CGO_ENABLED=1 KUBEBUILDER_ASSETS='$(TOOLS)/bin' go test -race -count=1 -timeout 15m $(TEST_FLAGS) $(PACKAGES)
