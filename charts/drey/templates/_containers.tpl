{{/* (list $ .Values.operatorSecurityContext) */}}
{{- define "drey.securityContext" -}}
{{- $pod := (first .).Values.podSecurityContext | default dict }}
{{- $own := last . | default dict }}
{{- $context := dict "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) }}
{{- if not $own.privileged }}{{ $_ := set $context "allowPrivilegeEscalation" false }}{{ end }}
{{- if not $pod.seccompProfile }}{{ $_ := set $context "seccompProfile" (dict "type" "RuntimeDefault") }}{{ end }}
{{- $user := hasKey $own "runAsUser" | ternary $own.runAsUser $pod.runAsUser }}
{{- if ne (toString $user) "0" }}{{ $_ := set $context "runAsNonRoot" true }}{{ end }}
{{- range $key, $value := $own }}{{ $_ := set $context $key $value }}{{ end }}
{{- toYaml $context }}
{{- end }}

{{/* (list OWN USERS): two lists of variables, in which the user's replaces the chart's of that name. */}}
{{- define "drey.env" -}}
{{- $users := last . | default list }}
{{- $names := list }}
{{- range $users }}{{ $names = append $names .name }}{{ end }}
{{- $kept := list }}
{{- range first . | fromYamlArray }}
{{- if not (has .name $names) }}{{ $kept = append $kept . }}{{ end }}
{{- end }}
{{- concat $kept $users | toYaml }}
{{- end }}

{{- define "drey.commonEnv" -}}
- { name: OPERATOR_NAMESPACE, valueFrom: { fieldRef: { fieldPath: metadata.namespace } } }
- { name: FLINK_CONF_DIR, value: /opt/flink/conf }
- { name: FLINK_PLUGINS_DIR, value: /opt/flink/plugins }
{{- end }}

{{- define "drey.operatorEnv" -}}
{{ include "drey.commonEnv" . }}
- { name: OPERATOR_NAME, value: {{ include "drey.name" . | quote }} }
{{- /* Users' own variables refer to these three. */}}
- { name: HOST_IP, valueFrom: { fieldRef: { fieldPath: status.hostIP } } }
- { name: POD_IP, valueFrom: { fieldRef: { fieldPath: status.podIP } } }
- { name: POD_NAME, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
{{- with (.Values.jvmArgs).operator }}
- { name: JVM_ARGS, value: {{ toJson . }} }
{{- end }}
{{- if (.Values.tls).create }}
- { name: OPERATOR_KEYSTORE_PATH, value: /opt/flink/tls-cert/keystore.jks }
- { name: OPERATOR_TRUSTSTORE_PATH, value: /opt/flink/tls-cert/truststore.jks }
- name: OPERATOR_KEYSTORE_PASSWORD
  valueFrom: { secretKeyRef: {{ merge (dict "optional" true) .Values.tls.secretKeyRef | toJson }} }
{{- end }}
{{- end }}

{{- define "drey.webhookPort" -}}
{{ .Values.webhook.port | default 9443 | int }}
{{- end }}

{{- define "drey.webhookEnv" -}}
{{ include "drey.commonEnv" . }}
- { name: WEBHOOK_SERVER_PORT, value: {{ include "drey.webhookPort" . | quote }} }
{{- with (.Values.jvmArgs).webhook }}
- { name: JVM_ARGS, value: {{ toJson . }} }
{{- end }}
{{- if eq (include "drey.certificateSource" .) "drey" }}
- { name: WEBHOOK_CERTIFICATE_SECRET, value: flink-operator-webhook-certificate }
- { name: WEBHOOK_SERVICE, value: flink-operator-webhook-service }
{{- with (.Values.webhook.certificate).lifetime }}
- { name: WEBHOOK_CERTIFICATE_LIFETIME, value: {{ quote . }} }
{{- end }}
{{- if include "drey.hasHook" (list . "validator") }}
- { name: WEBHOOK_VALIDATING_CONFIGURATION, value: {{ include "drey.webhookConfiguration" . }} }
{{- end }}
{{- if include "drey.hasHook" (list . "mutator") }}
- { name: WEBHOOK_MUTATING_CONFIGURATION, value: {{ include "drey.webhookConfiguration" . }} }
{{- end }}
{{- else }}
- { name: WEBHOOK_TLS_CERT_FILE, value: /certs/tls.crt }
- { name: WEBHOOK_TLS_KEY_FILE, value: /certs/tls.key }
{{- end }}
{{- end }}

{{/* It has no readiness probe: an unready pod would take the webhook out of its Service. */}}
{{- define "drey.operator" -}}
{{- $pod := .Values.operatorPod -}}
name: {{ include "drey.container" . }}
image: {{ include "drey.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
command: [/docker-entrypoint.sh, operator]
ports:
  {{- with include "drey.metricsPort" . }}
  - { name: metrics, containerPort: {{ . }}, protocol: TCP }
  {{- end }}
  {{- with .Values.operatorHealth }}
  - { name: health-port, containerPort: {{ .port }}, protocol: TCP }
  {{- end }}
env: {{- include "drey.env" (list (include "drey.operatorEnv" .) $pod.env) | nindent 2 }}
{{- with $pod.envFrom }}
envFrom: {{- toYaml . | nindent 2 }}
{{- end }}
resources: {{- $pod.resources | default (dict "requests" (dict "cpu" "20m" "memory" "64Mi")) | toYaml | nindent 2 }}
securityContext: {{- include "drey.securityContext" (list . .Values.operatorSecurityContext) | nindent 2 }}
volumeMounts:
  - { name: flink-operator-config-volume, mountPath: /opt/flink/conf }
  {{- if .Values.operatorVolumeMounts.create }}
  {{- range .Values.operatorVolumeMounts.data }}
  - {{ toJson . }}
  {{- end }}
  {{- else if not .Values.operatorVolumes.create }}
  - { name: flink-artifacts-volume, mountPath: /opt/flink/artifacts }
  {{- end }}
  {{- if (.Values.tls).create }}
  - { name: flink-operator-cert-secret, mountPath: /opt/flink/tls-cert }
  {{- end }}
{{- range $probe, $path := dict "livenessProbe" "/livez" "startupProbe" "/" }}
{{- with get ($.Values.operatorHealth | default dict) $probe }}
{{ $probe }}:
  httpGet: { path: {{ $path }}, port: health-port }
  {{- with omit . "httpGet" }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end }}
{{- end }}
{{- with omit (.Values.postStart | default dict) "exec" }}
lifecycle: { postStart: {{ toJson . }} }
{{- end }}
{{- end }}

{{- define "drey.webhook" -}}
{{- $values := .Values.operatorPod.webhook | default dict -}}
name: flink-webhook
image: {{ include "drey.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
command: [/docker-entrypoint.sh, webhook]
ports:
  - { name: webhook, containerPort: {{ include "drey.webhookPort" . }}, protocol: TCP }
env: {{- include "drey.env" (list (include "drey.webhookEnv" .) ($values.container).env) | nindent 2 }}
resources: {{- $values.resources | default (dict "requests" (dict "cpu" "5m" "memory" "16Mi")) | toYaml | nindent 2 }}
securityContext: {{- include "drey.securityContext" (list . .Values.webhookSecurityContext) | nindent 2 }}
volumeMounts:
  - { name: flink-operator-config-volume, mountPath: /opt/flink/conf }
  {{- if .Values.operatorVolumeMounts.create }}
  {{- range .Values.operatorVolumeMounts.data }}
  - {{ merge (dict "readOnly" true) . | toJson }}
  {{- end }}
  {{- end }}
  {{- if ne (include "drey.certificateSource" .) "drey" }}
  - { name: keystore, mountPath: /certs, readOnly: true }
  {{- end }}
startupProbe:
  httpGet: { path: /livez, port: webhook, scheme: HTTPS }
  periodSeconds: 1
  failureThreshold: 60
livenessProbe:
  httpGet: { path: /livez, port: webhook, scheme: HTTPS }
  periodSeconds: 10
  timeoutSeconds: 5
readinessProbe:
  httpGet: { path: /readyz, port: webhook, scheme: HTTPS }
  periodSeconds: 5
  timeoutSeconds: 5
{{- end }}
