# A session for the local cluster (make dev-up). It talks to the mock model there, so it needs no API key.
#
#   hack/dev-exec kubectl apply -f config/samples/mock-session.yaml
#   hack/dev-exec kubectl wait --for=condition=Ready pisession/mock
apiVersion: pi-operator.dev/v1alpha1
kind: PiSession
metadata:
  name: mock
spec:
  pi:
    model: mock/mock
    env:
      - name: PI_OFFLINE
        value: "1"
    # A real provider needs only its key in env: see provider-session.yaml.
    setup:
      - name: add-mock-provider
        command:
          - sh
          - -c
          - |
            cat >"$PI_CODING_AGENT_DIR/models.json" <<END
            {"providers": {"mock": {
              "baseUrl": "http://mock-model.mock-model.svc:8080/v1",
              "api": "openai-completions", "apiKey": "none", "models": [{"id": "mock"}]
            }}}
            END
  storage:
    size: 1Gi
    retention: Delete
