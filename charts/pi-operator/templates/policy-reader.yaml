{{- /* A Role can't grant the kinds of network policy that have no namespace, and a session's egress depends on them. */}}
{{- $served := false }}
{{- range list "cilium.io/v2" "crd.projectcalico.org/v1" "projectcalico.org/v3" "policy.networking.k8s.io/v1alpha1" "policy.networking.k8s.io/v1alpha2" }}
{{- $served = or $served ($.Capabilities.APIVersions.Has .) }}
{{- end }}
{{- if and $served .Values.rbac.create .Values.watchNamespaces .Values.networkPolicy.enabled (ne .Values.networkPolicy.egress "Unmanaged") }}
{{- $name := printf "%s-policies-%s" (include "pi-operator.fullname" .) .Release.Namespace }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "pi-operator.labels" . | nindent 4 }}
rules:
  - apiGroups: [cilium.io, crd.projectcalico.org, projectcalico.org, policy.networking.k8s.io]
    resources: [ciliumclusterwidenetworkpolicies, globalnetworkpolicies, baselineadminnetworkpolicies, clusternetworkpolicies]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "pi-operator.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}
{{ include "pi-operator.subjects" . }}
{{- end }}
