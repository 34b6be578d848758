{{- include "drey.account" (list . .Values.operatorServiceAccount .Release.Namespace) }}
{{- $rbac := .Values.rbac }}
{{- if $rbac.create }}
{{- $role := include "drey.nameOf" (list . $rbac.operatorRole) }}
{{- $binding := include "drey.nameOf" (list . $rbac.operatorRoleBinding) }}
{{- $subject := dict "root" . "account" (include "drey.nameOf" (list . .Values.operatorServiceAccount)) "accountNamespace" .Release.Namespace }}

{{- /* The Lease is in the release's namespace, which need not be watched. */}}
{{- $rules := .Files.Get "files/operator-rules.yaml" | fromYamlArray }}
{{- $leaseRules := list }}
{{- range $rules }}{{ if has "leases" .resources }}{{ $leaseRules = append $leaseRules . }}{{ end }}{{ end }}
{{- if include "drey.watchesNodes" . }}
{{- $rules = append $rules (dict "apiGroups" (list "") "resources" (list "nodes") "verbs" (list "list" "watch")) }}
{{- else if ($rbac.nodesRule).create }}
{{- $rules = append $rules (dict "apiGroups" (list "") "resources" (list "nodes") "verbs" (list "list")) }}
{{- end }}
{{- if (.Values.podDisruptionBudget).allowForJobs }}
{{- $rules = append $rules (dict "apiGroups" (list "policy") "resources" (list "poddisruptionbudgets") "verbs" (list "get" "create" "update" "delete")) }}
{{- end }}
{{- $watched := .Values.watchNamespaces | default (list "") }}
{{- range (.Values.watchNamespaces | empty | ternary $watched (append $watched .Release.Namespace) | uniq) }}
{{- $isWatched := has . $watched }}
{{- if $rbac.operatorRole.create }}
{{- include "drey.role" (dict "root" $ "name" $role "namespace" . "rules" ($isWatched | ternary $rules $leaseRules)) }}
{{- end }}
{{- if $rbac.operatorRoleBinding.create }}
{{- include "drey.binding" (merge (dict "name" $binding "namespace" . "role" $role "isLocal" (not $isWatched)) $subject) }}
{{- end }}
{{- end }}

{{- if eq (include "drey.certificateSource" .) "drey" }}
{{- $name := printf "flink-operator-%s-webhook-certificate" .Release.Namespace }}
{{- $secret := dict "apiGroups" (list "") "resources" (list "secrets") "verbs" (list "get" "create" "patch") "resourceNames" (list "flink-operator-webhook-certificate") }}
{{- $kinds := list }}
{{- if include "drey.hasHook" (list . "validator") }}{{ $kinds = append $kinds "validatingwebhookconfigurations" }}{{ end }}
{{- if include "drey.hasHook" (list . "mutator") }}{{ $kinds = append $kinds "mutatingwebhookconfigurations" }}{{ end }}
{{- $hooks := dict "apiGroups" (list "admissionregistration.k8s.io") "resources" $kinds "verbs" (list "get" "patch") "resourceNames" (list (include "drey.webhookConfiguration" .)) }}
{{- range $namespace, $rule := dict .Release.Namespace $secret "" $hooks }}
{{- include "drey.role" (dict "root" $ "name" $name "namespace" $namespace "rules" (list $rule)) }}
{{- include "drey.binding" (merge (dict "name" $name "namespace" $namespace "role" $name) $subject) }}
{{- end }}
{{- end }}
{{- end }}
