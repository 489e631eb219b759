{{- if .Values.rbac.create }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "pi-operator.fullname" . }}-leader-election
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "pi-operator.labels" . | nindent 4 }}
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
  name: {{ include "pi-operator.fullname" . }}-leader-election
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "pi-operator.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ include "pi-operator.fullname" . }}-leader-election
{{ include "pi-operator.subjects" . }}
{{- end }}
