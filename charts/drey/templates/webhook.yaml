{{- /* (list $ PATH): what all hooks have in common. */}}
{{- define "drey.hook" -}}
{{- $root := first . -}}
admissionReviewVersions: [v1]
clientConfig:
  service: { name: flink-operator-webhook-service, namespace: {{ quote $root.Release.Namespace }}, path: {{ last . }} }
  {{- if eq (include "drey.certificateSource" $root) "secret" }}
  caBundle: {{ required "webhook.certificate.caBundle: `source: secret` needs it; set it to the issuer's certificate, as PEM" $root.Values.webhook.certificate.caBundle | b64enc }}
  {{- end }}
{{- with $root.Values.watchNamespaces }}
namespaceSelector:
  matchExpressions:
    - { key: kubernetes.io/metadata.name, operator: In, values: {{ uniq . | toJson }} }
{{- end }}
{{- end }}

{{- if and (.Values.drainGuard).enabled (not (include "drey.hasHook" (list . "validator"))) }}
{{- fail "drainGuard.enabled: the guard is a part of the validating webhook, which is off; set `webhook.create` to true" }}
{{- end }}
{{- $certificate := include "drey.certificateSource" . }}
{{- if $certificate }}
apiVersion: v1
kind: Service
metadata:
  name: flink-operator-webhook-service
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "drey.labelsWith" (list . .Values.webhook.serviceLabels) | nindent 4 }}
spec:
  selector: {{- include "drey.selector" . | nindent 4 }}
  ports:
    - { port: 443, targetPort: {{ include "drey.webhookPort" . }} }
{{- end }}

{{- $validator := dict "kind" "Validating" "name" "validationwebhook" "path" "/validate" "resources" (list "flinkdeployments" "flinksessionjobs" "flinkstatesnapshots" "flinkbluegreendeployments") }}
{{- $mutator := dict "kind" "Mutating" "name" "mutationwebhook" "path" "/mutate" "resources" (list "flinksessionjobs") }}
{{- range $key, $hook := dict "validator" $validator "mutator" $mutator }}
{{- if include "drey.hasHook" (list $ $key) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $hook.kind }}WebhookConfiguration
metadata:
  name: {{ include "drey.webhookConfiguration" $ }}
  labels: {{- include "drey.labels" $ | nindent 4 }}
  {{- $annotations := dict }}
  {{- range $name, $value := $.Values.webhook.annotations }}{{ $_ := set $annotations $name (toString $value) }}{{ end }}
  {{- if eq $certificate "cert-manager" }}
  {{- $_ := set $annotations "cert-manager.io/inject-ca-from" (printf "%s/flink-operator-serving-cert" $.Release.Namespace) }}
  {{- end }}
  {{- with $annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
webhooks:
  - name: {{ $hook.name }}.flink.apache.org
    {{- include "drey.hook" (list $ $hook.path) | nindent 4 }}
    sideEffects: None
    failurePolicy: Fail
    rules:
      - apiGroups: [flink.apache.org]
        apiVersions: ["*"]
        scope: Namespaced
        operations: [CREATE, UPDATE]
        resources: {{ toJson $hook.resources }}
    {{- if semverCompare ">=1.28-0" $.Capabilities.KubeVersion.Version }}
    {{- /* So a finalizer comes off even while the webhook is down. */}}
    matchConditions:
      - name: spec-changes
        expression: >-
          request.operation != 'UPDATE' || has(object.spec) != has(oldObject.spec)
          || has(object.spec) && object.spec != oldObject.spec
    {{- end }}
  {{- if and (eq $key "validator") ($.Values.drainGuard).enabled }}
  - name: drainguard.flink.apache.org
    {{- include "drey.hook" (list $ "/evict") | nindent 4 }}
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 3
    rules:
      - { apiGroups: [""], apiVersions: [v1], scope: Namespaced, operations: [CREATE], resources: [pods/eviction] }
  {{- end }}
{{- end }}
{{- end }}
