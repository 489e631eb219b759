# A session with a real model. Create the Secret first:
#
#   kubectl create secret generic provider --from-literal=ANTHROPIC_API_KEY=...
#
# Another provider takes its own variable, such as OPENAI_API_KEY or GEMINI_API_KEY. The other samples use
# this Secret too. The tools that the model runs get a placeholder for the key.
apiVersion: pi-operator.dev/v1alpha1
kind: PiSession
metadata:
  name: assistant
spec:
  pi:
    model: anthropic/claude-opus-5-5
    thinking: medium
    envFrom:
      - secretRef:
          name: provider
  idleTimeout: 30m
  turnTimeout: 2h
