{{- $rbac := .Values.rbac }}
{{- $rules := .Files.Get "files/user-rules.yaml" | fromYaml }}
{{- $roles := dict }}
{{- if and $rbac.create ($rbac.userRoles).create }}
{{- $_ := set $roles "view" (dict "rbac.authorization.k8s.io/aggregate-to-view" "true") }}
{{- $_ := set $roles "edit" (dict "rbac.authorization.k8s.io/aggregate-to-edit" "true") }}
{{- end }}
{{- if and $rbac.create ($rbac.ciRole).create }}
{{- $_ := set $roles "ci" dict }}
{{- end }}
{{- range $role, $labels := $roles }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: flink-operator-{{ $.Release.Namespace }}-{{ $role }}
  labels: {{- include "drey.labelsWith" (list $ $labels) | nindent 4 }}
rules: {{- get $rules $role | toYaml | nindent 2 }}
{{- end }}
