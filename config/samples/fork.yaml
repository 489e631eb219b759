# A second session that remembers turn 1 of the session in provider-session.yaml, and nothing later.
# A fork inherits history, not settings, so it names its model and key again.
apiVersion: pi-operator.dev/v1alpha1
kind: PiSession
metadata:
  name: second-try
spec:
  forkFrom:
    sessionRef:
      name: assistant
    turnNumber: 1
    # The source's files as they are now. Leave this out for an empty workspace.
    workspace: Copy
  pi:
    model: anthropic/claude-opus-5-5
    envFrom:
      - secretRef:
          name: provider
