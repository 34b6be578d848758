{{/* It is also the pods' `app.kubernetes.io/name`, so nothing that selects the operator selects them. */}}
{{- define "drey.uiName" -}}
{{ include "drey.name" . | trunc 53 | trimSuffix "-" }}-ui
{{- end }}

{{/* The origin of a URL, as a browser compares it. */}}
{{- define "drey.origin" -}}
{{- $url := urlParse (lower .) }}
{{- $url.scheme }}://{{ $url.host | trimSuffix (eq $url.scheme "https" | ternary ":443" ":80") }}
{{- end }}

{{- define "drey.uiArguments" -}}
{{- $ui := .Values.ui }}
{{- $public := required "ui.publicUrl: `ui.enabled` needs it; set it to the address that people open, such as https://drey.example.com" $ui.publicUrl }}
{{- $arguments := list "--shared" "--kubeconfig=/etc/drey/kubeconfig" "--listen=0.0.0.0:8080" (print "--public-url=" $public) }}
{{- with $ui.flinkUrl }}
{{- if eq (include "drey.origin" .) (include "drey.origin" $public) }}
{{- fail "ui.flinkUrl: it has the origin of ui.publicUrl, so a job's author could run scripts as whoever opens Flink's UI; give it a host name of its own" }}
{{- end }}
{{- $arguments = concat $arguments (list "--flink-listen=0.0.0.0:8081" (print "--flink-url=" .)) }}
{{- end }}
{{- with $ui.tokenHeader }}{{ $arguments = append $arguments (print "--token-header=" .) }}{{ end }}
{{- /* It is read-only also where the value is absent. */}}
{{- if ne (toString $ui.readOnly) "false" }}{{ $arguments = append $arguments "--read-only" }}{{ end }}
{{- range $name, $template := $ui.links }}
{{- with $template }}{{ $arguments = append $arguments (printf "--link=%s=%s" $name .) }}{{ end }}
{{- end }}
{{- /* The kubelet expands `$(NAME)` and `$$`. */}}
{{- toYaml $arguments | replace "$" "$$" }}
{{- end }}

{{- define "drey.ui" -}}
name: ui
image: {{ include "drey.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
command: [/docker-entrypoint.sh, ui]
args: {{- include "drey.uiArguments" . | nindent 2 }}
ports:
  - { name: pages, containerPort: 8080, protocol: TCP }
  {{- if .Values.ui.flinkUrl }}
  - { name: flink, containerPort: 8081, protocol: TCP }
  {{- end }}
resources: {{- .Values.ui.resources | default (dict "requests" (dict "cpu" "10m" "memory" "64Mi")) | toYaml | nindent 2 }}
securityContext: {{- include "drey.securityContext" (list . dict) | nindent 2 }}
volumeMounts:
  - { name: api-server, mountPath: /etc/drey, readOnly: true }
livenessProbe:
  httpGet: { path: /healthz, port: pages }
  periodSeconds: 10
  timeoutSeconds: 5
readinessProbe:
  httpGet: { path: /healthz, port: pages }
  periodSeconds: 5
  timeoutSeconds: 5
{{- end }}
