BENCH_FLAGS ?=

.PHONY: bench bench-build bench-bridge bench-cluster
bench: bench-bridge bench-cluster ## Measure beside the alternatives (BENCH_FLAGS='-only flood -rounds 9').

bench-build:
	go build -o bin/test/ ./hack/bench

bench-bridge: bench-build tool-pi tool-redis-server
	go build -C hack/bench/peers -o '$(CURDIR)/bin/test/peers' .
	bin/test/bench $(BENCH_FLAGS)

bench-cluster: bench-build check-cluster
	hack/cluster/cluster with bin/test/bench -cluster $(BENCH_FLAGS)
