{{- $metrics := .Values.metrics | default dict }}
{{- $name := include "drey.name" . | trunc 53 | trimSuffix "-" }}
{{- if ($metrics.serviceMonitor).create }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "drey.labelsWith" (list . (dict "app.kubernetes.io/component" "metrics")) | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "drey.selector" . | nindent 4 }}
  ports:
    - { name: metrics, port: {{ include "drey.metricsPort" . }}, targetPort: metrics }
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "drey.labelsWith" (list . $metrics.serviceMonitor.labels) | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "drey.selector" . | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - { port: metrics, interval: {{ $metrics.serviceMonitor.interval | default "30s" | quote }} }
{{- end }}

{{- if ($metrics.prometheusRule).create }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "drey.labelsWith" (list . $metrics.prometheusRule.labels) | nindent 4 }}
{{- /* A reporter may write `_` for each `-` of the namespace. */}}
{{- $own := printf "namespace=~%q" (replace "-" "[-_]" .Release.Namespace) }}
{{- $age := $metrics.prometheusRule.checkpointAgeSeconds | default 1800 | int | toString }}
{{- /* It lands inside a quoted text, which Prometheus reads as a template. The schema allows no quote and no brace. */}}
{{- $runbook := $metrics.prometheusRule.runbookUrl | default "docs/troubleshooting.md" }}
spec: {{- .Files.Get "files/alerts.yaml" | replace "@OWN@" $own | replace "@RUNBOOK@" $runbook | replace "@CHECKPOINT_AGE@" $age | nindent 2 }}
{{- end }}

{{- if ($metrics.dashboard).create }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "drey.labelsWith" (list . ($metrics.dashboard.labels | default (dict "grafana_dashboard" "1"))) | nindent 4 }}
data:
  drey.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
