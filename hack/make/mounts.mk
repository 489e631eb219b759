MOUNT_PACKAGES = $(shell grep -rlE --include='*_test.go' '^//go:build (.* && )?mounts' bridge-sidecar test | xargs dirname | sort -u | sed 's|^|./|')
MOUNT_TESTS = $(shell grep -rlE --include='*_test.go' '^//go:build (.* && )?mounts' bridge-sidecar test | xargs grep -hoE '^func Test[A-Za-z0-9]+' | cut -c6- | paste -sd'|')

.PHONY: test-mounts
test-mounts: tool-pi ## Run the tests that mount a small file system. They need user namespaces, or root.
	$(GO_TEST) -tags mounts -run '^($(MOUNT_TESTS))$$' $(MOUNT_PACKAGES)
