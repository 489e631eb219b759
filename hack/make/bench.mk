BENCH_FLAGS ?=

.PHONY: bench bench-bridge bench-cluster bench-manager
bench: bench-bridge bench-cluster bench-manager bench-console ## Measure beside the alternatives (BENCH_FLAGS='-only flood -rounds 9').

bench-bridge: tool-pi tool-redis-server
	go build -C hack/bench/peers -o '$(CURDIR)/bin/test/peers' .
	go run ./hack/bench/bridge $(BENCH_FLAGS)

bench-cluster: check-cluster tool-pi tool-extensions
	go build -o bin/pi-attach ./cmd/pi-attach
	go build -o bin/test/bench-cluster ./hack/bench/cluster
	hack/cluster/cluster with bin/test/bench-cluster $(BENCH_FLAGS)

# One round takes about a quarter of an hour. For a quick look: BENCH_FLAGS='-only manager -sessions 1000 -steady 5s -probe 4s'
bench-manager: tool-kube-apiserver tool-etcd
	go run ./hack/bench/manager $(BENCH_FLAGS)
