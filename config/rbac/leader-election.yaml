# Generated from charts/pi-operator by "make generate". DO NOT EDIT.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: pi-operator-leader-election
  namespace: "pi-operator-system"
  labels:
    app.kubernetes.io/name: pi-operator
    app.kubernetes.io/component: manager
    app.kubernetes.io/instance: "pi-operator"
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [pi-operator-manager]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: pi-operator-leader-election
  namespace: "pi-operator-system"
  labels:
    app.kubernetes.io/name: pi-operator
    app.kubernetes.io/component: manager
    app.kubernetes.io/instance: "pi-operator"
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: pi-operator-leader-election
subjects:
  - kind: ServiceAccount
    name: "pi-operator"
    namespace: "pi-operator-system"
