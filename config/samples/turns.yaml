# Two turns for the session in provider-session.yaml. The second runs only if the first succeeds.
#
#   kubectl wait piturn/add-tests --for=condition=Finished --timeout=30m
#   kubectl get piturn/add-tests -o jsonpath='{.status.reply}'
apiVersion: pi-operator.dev/v1alpha1
kind: PiTurn
metadata:
  name: write-script
spec:
  sessionRef:
    name: assistant
  prompt: Write a Node.js script that prints the ten most frequent words of a text file.
  timeout: 10m
---
apiVersion: pi-operator.dev/v1alpha1
kind: PiTurn
metadata:
  name: add-tests
spec:
  sessionRef:
    name: assistant
  after: write-script
  prompt: Add tests for it, run them, and fix what fails.
  timeout: 15m
