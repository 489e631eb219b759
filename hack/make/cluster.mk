.PHONY: check-cluster
check-cluster:
	@hack/cluster/cluster check

.PHONY: dev-up
dev-up: check-cluster ## Start the local cluster, with the operator and the mock model.
	@hack/cluster/cluster up
	@$(MAKE) --silent build
	@echo 'Ready. Try: hack/dev-exec kubectl apply -f config/samples/mock-session.yaml'

.PHONY: dev-reload
dev-reload: dev-up ## Rebuild and reload our images and the chart. Sessions and their data stay.

.PHONY: dev-down
dev-down: ## Stop the local cluster and delete its data.
	@hack/cluster/cluster down

.PHONY: demo demo-cluster demo-local
demo: ## Kill a daemon mid-turn and see the next one get the rest: on the local cluster, or without one if none can be had.
	@if lack=$$(hack/cluster/cluster check 2>&1); then $(MAKE) demo-cluster; else echo "No cluster: $${lack#error: }"; $(MAKE) demo-local; fi

demo-cluster: check-cluster
	@go build -o bin/test/ ./hack/demo ./test/daemon
	@hack/cluster/cluster with bin/test/demo -daemon bin/test/daemon

demo-local: tool-pi
	@go build -o bin/test/ ./hack/demo ./test/daemon ./bridge-sidecar
	@bin/test/demo -daemon bin/test/daemon -bridge bin/test/bridge-sidecar

export FOCUS ?=
E2E_PROCS ?= 4
E2E_TIMEOUT ?= 30m

# The cluster has no route out, so everything is compiled before the suite enters it.
.PHONY: e2e-build
e2e-build: build
	go build -o bin/test/ github.com/onsi/ginkgo/v2/ginkgo
	go test -c -vet=off -tags e2e -o bin/test/e2e.test ./test/e2e

GINKGO = bin/test/ginkgo run --fail-on-empty --timeout $(E2E_TIMEOUT) --silence-skips $$([[ -t 1 ]] || echo --no-color) $(E2E_FLAGS)

.PHONY: e2e
e2e: check-cluster e2e-build tool-promtool tool-chromium ## Run the end-to-end specs on the local cluster (FOCUS, E2E_PROCS, E2E_TIMEOUT, E2E_FLAGS).
	hack/cluster/cluster with $(GINKGO) --procs $(E2E_PROCS) --randomize-all --label-filter '!upgrade' --focus "$$FOCUS" bin/test/e2e.test

.PHONY: check-upgrade
check-upgrade: check-cluster e2e-build ## Upgrade the local cluster from the last release in mid-turn, and roll it back.
	hack/cluster/release build
	hack/cluster/cluster with hack/cluster/release with $(GINKGO) --label-filter upgrade bin/test/e2e.test
