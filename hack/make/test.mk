PACKAGES ?= ./...
TEST_FLAGS ?=
TEST_TOOLS := pi pi-1.3.0 pi-acp kube-apiserver etcd kubectl helm
GO_TEST = CGO_ENABLED=1 KUBEBUILDER_ASSETS='$(TOOLS)/bin' go test -race -count=1 -timeout 15m $(TEST_FLAGS)

# A run of everything repeats the bridge's real-Pi tests on the oldest Pi that we support.
.PHONY: test
test: $(TEST_TOOLS:%=tool-%) ## Run all tests that need no cluster, with the race detector (PACKAGES, TEST_FLAGS).
	$(GO_TEST) $(PACKAGES)
ifeq ($(PACKAGES),./...)
	PI_TEST_VERSION=1.3.0 $(GO_TEST) ./bridge-sidecar/test
endif
