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
