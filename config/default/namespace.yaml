apiVersion: v1
kind: Namespace
metadata:
  name: pi-operator-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
