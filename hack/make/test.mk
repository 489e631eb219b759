TEST_FLAGS ?=
TEST_TOOLS := pi pi-1.3.0 pi-acp kube-apiserver etcd kubectl helm promtool git-lfs sshd
# Kubernetes' packages are most of the build, and compile a quarter faster without inlining. Tests that build our
# commands inherit these settings.
RACE_ENV = CGO_ENABLED=1 GOFLAGS="$(GOFLAGS) '-gcflags=k8s.io/...=-dwarf=false -l'"
# `make lint` runs vet.
GO_TEST_FLAGS = -vet=off -count=1 -timeout 45m $(TEST_FLAGS)
GO_TEST = $(RACE_ENV) KUBEBUILDER_ASSETS='$(TOOLS)/bin' go test -race $(GO_TEST_FLAGS)

# Compiles what `make test` needs, and runs nothing.
.PHONY: test-build
test-build:
	$(RACE_ENV) go list -race -test -deps -export $(PACKAGES) >/dev/null

# These tests run on one goroutine, so the race detector would only slow them down.
SERIAL_PACKAGES := $(addprefix $(MODULE)/internal/,bridge/history jsonscan pi/sessionfile)

# A run of everything starts with the longest suite, and repeats the bridge's real-Pi tests on the oldest Pi that we
# support. Only Pi differs there, so the race detector is left out.
.PHONY: test
test: $(TEST_TOOLS:%=tool-%) ## Run all tests that need no cluster, with the race detector (PACKAGES, TEST_FLAGS).
ifneq ($(PACKAGES),./...)
	$(GO_TEST) $(PACKAGES)
else
	$(GO_TEST) ./controllers $$(go list ./... | grep -vxF $(SERIAL_PACKAGES:%=-e %))
	go test $(GO_TEST_FLAGS) $(SERIAL_PACKAGES)
	PI_TEST_VERSION=1.3.0 go test $(GO_TEST_FLAGS) ./bridge-sidecar/test
endif

.PHONY: picture
picture: tool-pi ## Draw the README's picture of `kubectl pi attach` again.
	go test $(GO_TEST_FLAGS) ./cmd/kubectl-pi -run Picture -redraw
