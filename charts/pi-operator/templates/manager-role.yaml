{{- if .Values.rbac.create }}
{{- /* The empty namespace stands for the whole cluster. */}}
{{- range $namespace := .Values.watchNamespaces | default (list "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if $namespace }}Role{{ else }}ClusterRole{{ end }}
metadata:
  name: {{ include "pi-operator.fullname" $ }}-manager
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "pi-operator.labels" $ | nindent 4 }}
rules:
  {{- ($.Files.Get "generated/role.yaml" | fromYaml).rules | toYaml | nindent 2 }}
{{- end }}
{{- end }}
