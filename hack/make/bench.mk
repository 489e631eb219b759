BENCH_FLAGS ?=

.PHONY: bench bench-build bench-bridge bench-cluster bench-manager
bench: bench-bridge bench-cluster bench-manager ## Measure beside the alternatives (BENCH_FLAGS='-only flood -rounds 9').

bench-build:
	go build -o bin/test/ ./hack/bench

bench-bridge: bench-build tool-pi tool-redis-server
	go build -C hack/bench/peers -o '$(CURDIR)/bin/test/peers' .
	bin/test/bench $(BENCH_FLAGS)

bench-cluster: bench-build check-cluster
	hack/cluster/cluster with bin/test/bench -cluster $(BENCH_FLAGS)

# One round takes minutes. For a quick look: BENCH_FLAGS='-sessions 100 -steady 5s'
bench-manager: bench-build tool-kube-apiserver tool-etcd
	bin/test/bench -manager -rounds 1 $(BENCH_FLAGS)
