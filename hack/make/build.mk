COMMANDS := $(patsubst cmd/%/main.go,%,$(wildcard cmd/*/main.go))

.PHONY: build
build: ## Build every program into bin/.
	go build -ldflags '$(LDFLAGS)' -o bin/pi-bridge ./bridge-sidecar
	go build -ldflags '$(LDFLAGS)' -o bin/ $(COMMANDS:%=./cmd/%)

.PHONY: generate
generate: tool-controller-gen ## Regenerate deep copies, CRDs and RBAC, in config/ and in the chart.
	hack/generate.sh

.PHONY: check-generated
check-generated: tool-controller-gen ## Fail if `make generate` changes a file.
	hack/check-generated
