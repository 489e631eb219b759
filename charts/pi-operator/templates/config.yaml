apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "pi-operator.fullname" . }}-config
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "pi-operator.labels" . | nindent 4 }}
data:
  config.yaml: |
    {{- include "pi-operator.config" . | nindent 4 }}
