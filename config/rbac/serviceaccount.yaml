# Generated from charts/pi-operator by "make generate". DO NOT EDIT.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "pi-operator"
  namespace: "pi-operator-system"
  labels:
    app.kubernetes.io/name: pi-operator
    app.kubernetes.io/component: manager
    app.kubernetes.io/instance: "pi-operator"
    app.kubernetes.io/version: "0.1.0"
