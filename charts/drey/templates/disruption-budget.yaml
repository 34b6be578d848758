{{- if (.Values.podDisruptionBudget).create }}
{{- if lt (int .Values.replicas) 2 }}
{{- fail "podDisruptionBudget.create: with one replica, the budget would protect nothing; set `replicas` to 2 or more" }}
{{- end }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "drey.name" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "drey.labels" . | nindent 4 }}
spec:
  minAvailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "drey.selector" . | nindent 6 }}
{{- end }}
