{{- with .Values.metrics.podMonitor }}
{{- if .enabled }}
{{- $labels := merge (dict) (.labels | default dict) (include "pi-operator.labels" $ | fromYaml) }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "pi-operator.fullname" $ }}-manager
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "pi-operator.selectorLabels" $ | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      interval: {{ .interval }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "pi-operator.fullname" $ }}-bridges
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- toYaml $labels | nindent 4 }}
spec:
  namespaceSelector:
    {{- with $.Values.watchNamespaces }}
    matchNames:
      {{- toYaml . | nindent 6 }}
    {{- else }}
    any: true
    {{- end }}
  selector:
    matchLabels:
      app.kubernetes.io/managed-by: pi-operator
  podMetricsEndpoints:
    - port: metrics
      interval: {{ .interval }}
      relabelings:
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_label_pi_operator_dev_session]
          targetLabel: session
{{- end }}
{{- end }}
