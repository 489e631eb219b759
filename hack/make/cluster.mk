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

.PHONY: demo
demo: check-cluster ## Kill a daemon mid-turn on the local cluster, and see the next one get the rest.
	@go build -o bin/test/ ./hack/demo ./test/daemon
	@hack/cluster/cluster with bin/test/demo -daemon bin/test/daemon

export FOCUS ?=
E2E_PROCS ?= 4
E2E_TIMEOUT ?= 20m

# The cluster has no route out, so everything is compiled before the suite enters it.
.PHONY: e2e-build
e2e-build: build
	go build -o bin/test/ github.com/onsi/ginkgo/v2/ginkgo
	go test -c -vet=off -tags e2e -o bin/test/e2e.test ./test/e2e

.PHONY: e2e
e2e: check-cluster e2e-build ## Run the end-to-end specs on the local cluster (FOCUS, E2E_PROCS, E2E_TIMEOUT, E2E_FLAGS).
	hack/cluster/cluster with bin/test/ginkgo run --procs $(E2E_PROCS) --randomize-all --fail-on-empty --timeout $(E2E_TIMEOUT) \
		--silence-skips $$([[ -t 1 ]] || echo --no-color) --focus "$$FOCUS" $(E2E_FLAGS) bin/test/e2e.test
