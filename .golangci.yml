version: "2"

run:
  build-tags: [e2e, mounts]
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - depguard
    - durationcheck
    - errorlint
    - ginkgolinter
    - makezero
    - nilnesserr
    - nolintlint
    - reassign
  settings:
    depguard:
      rules:
        bridge-without-kubernetes:
          files: ["**/bridge-sidecar/**", "**/internal/bridge/**", "**/internal/pi/**", "**/test/testenv/**"]
          deny:
            - pkg: k8s.io
              desc: the bridge runs without Kubernetes
            - pkg: sigs.k8s.io
              desc: the bridge runs without Kubernetes
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      dot-import-whitelist: [github.com/onsi/ginkgo/v2, github.com/onsi/gomega]
  exclusions:
    presets: [std-error-handling]
    rules:
      # websocket.Dial closes the response's body itself.
      - linters: [bodyclose]
        source: 'websocket\.Dial\('

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
