{{/*
`helm upgrade --reuse-values` replaces this chart's defaults with the Java chart's. So a template
reads any value that only Drey has in a way that allows for its absence.
*/}}

{{/* The Java chart's name is in the selector, which no upgrade can change. An alias replaces both. */}}
{{- define "drey.container" -}}
{{ eq .Chart.Name "drey" | ternary "flink-kubernetes-operator" .Chart.Name }}
{{- end }}

{{- define "drey.name" -}}
{{ .Values.nameOverride | default (include "drey.container" .) | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "drey.fullname" -}}
{{- $name := include "drey.name" . }}
{{- $long := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) }}
{{- .Values.fullnameOverride | default $long | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* (list $ .Values.jobServiceAccount): the quoted name of an account, a role or a binding. */}}
{{- define "drey.nameOf" -}}
{{- $value := last . }}
{{- $value.name | default ($value.create | ternary (include "drey.fullname" (first .)) "default") | quote }}
{{- end }}

{{- define "drey.selector" -}}
app.kubernetes.io/name: {{ include "drey.name" . | quote }}
{{- end }}

{{- define "drey.labels" -}}
{{ include "drey.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | trunc 63 | quote }}
{{- end }}

{{/* (list $ .Values.metrics.dashboard.labels): the chart's labels under the user's. */}}
{{- define "drey.labelsWith" -}}
{{- $labels := include "drey.labels" (first .) | fromYaml }}
{{- range $key, $value := last . }}{{ $_ := set $labels $key (toString $value) }}{{ end }}
{{- toYaml $labels }}
{{- end }}

{{- define "drey.namesJavaImage" -}}
{{- if and (eq (base .Values.image.repository) "flink-kubernetes-operator") (not .Values.image.isDrey) }}true{{ end }}
{{- end }}

{{- define "drey.image" -}}
{{- $image := .Values.image }}
{{- if include "drey.namesJavaImage" . }}drey:{{ .Chart.AppVersion }}
{{- else if $image.digest }}{{ $image.repository }}@{{ $image.digest }}
{{- else }}{{ $image.repository }}:{{ $image.tag | default .Chart.AppVersion }}
{{- end }}
{{- end }}

{{/* (list $ "validator"): whether that hook is on. */}}
{{- define "drey.hasHook" -}}
{{- $webhook := (first .).Values.webhook }}
{{- if hasKey $webhook (last .) | ternary (get $webhook (last .) | default dict).create $webhook.create }}true{{ end }}
{{- end }}

{{/* Where the webhook's certificate comes from. Empty without a webhook. */}}
{{- define "drey.certificateSource" -}}
{{- if or (include "drey.hasHook" (list . "validator")) (include "drey.hasHook" (list . "mutator")) }}
{{- $rbac := .Values.rbac }}
{{- $mayGrant := all $rbac.create $rbac.operatorRole.create $rbac.operatorRoleBinding.create }}
{{- (.Values.webhook.certificate).source | default ($mayGrant | ternary "drey" "cert-manager") }}
{{- end }}
{{- end }}

{{/* Only a ClusterRole can grant that. */}}
{{- define "drey.watchesNodes" -}}
{{- if all (.Values.drainGuard).enabled .Values.rbac.create .Values.rbac.operatorRole.create (empty .Values.watchNamespaces) }}true{{ end }}
{{- end }}

{{- define "drey.webhookConfiguration" -}}
flink-operator-{{ .Release.Namespace }}-webhook-configuration
{{- end }}
