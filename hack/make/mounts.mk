MOUNT_FILES = $(shell grep -rlE --include='*_test.go' '^//go:build (.* && )?mounts' bridge-sidecar internal test)
MOUNT_TESTS = $(shell sed -nE 's/^func (Test[A-Za-z0-9]+).*/\1/p' $(MOUNT_FILES) | paste -sd'|')

.PHONY: test-mounts
test-mounts: tool-pi ## Run the tests that mount a small file system. They need user namespaces, or root.
	$(GO_TEST) -tags mounts -run '^($(MOUNT_TESTS))$$' $(addprefix ./,$(sort $(dir $(MOUNT_FILES))))
