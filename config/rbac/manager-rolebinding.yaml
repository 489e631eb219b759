# Generated from charts/pi-operator by "make generate". DO NOT EDIT.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: pi-operator-manager
  labels:
    app.kubernetes.io/name: pi-operator
    app.kubernetes.io/component: manager
    app.kubernetes.io/instance: "pi-operator"
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: pi-operator-manager
subjects:
  - kind: ServiceAccount
    name: "pi-operator"
    namespace: "pi-operator-system"
