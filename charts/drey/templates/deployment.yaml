{{- $pod := .Values.operatorPod }}
{{- $certificate := include "drey.certificateSource" . }}
{{- $annotations := dict "kubectl.kubernetes.io/default-container" (include "drey.container" .) }}
{{- /* Some options are read only at start. Whoever asks for a live change of namespaces wants no restart. */}}
{{- $isDynamic := include "drey.option" (list . "kubernetes.operator.dynamic.namespaces.enabled") | lower | eq "true" }}
{{- if and .Values.defaultConfiguration.create (not $isDynamic) }}
{{- $_ := set $annotations "checksum/options" (include "drey.options" . | sha256sum) }}
{{- end }}
{{- range $key, $value := $pod.annotations }}{{ $_ := set $annotations $key (toString $value) }}{{ end }}
{{- $labels := include "drey.selector" . | fromYaml }}
{{- range $key, $value := $pod.labels }}{{ $_ := set $labels $key (toString $value) }}{{ end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "drey.name" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "drey.labelsWith" (list . $pod.labels) | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy: {{- toYaml .Values.strategy | nindent 4 }}
  selector:
    matchLabels: {{- include "drey.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- toYaml $labels | nindent 8 }}
      annotations: {{- toYaml $annotations | nindent 8 }}
    spec:
      serviceAccountName: {{ include "drey.nameOf" (list . .Values.operatorServiceAccount) }}
      {{- $copied := pick $pod "priorityClassName" "nodeSelector" "affinity" "tolerations" "topologySpreadConstraints" "dnsPolicy" "dnsConfig" "initContainers" }}
      {{- $_ := set $copied "securityContext" .Values.podSecurityContext }}
      {{- $_ := set $copied "imagePullSecrets" .Values.imagePullSecrets }}
      {{- range $field, $value := $copied }}
      {{- with $value }}{{ dict $field . | toYaml | nindent 6 }}{{ end }}
      {{- end }}
      containers:
        - {{ include "drey.operator" . | indent 10 | trim }}
        {{- if $certificate }}
        - {{ include "drey.webhook" . | indent 10 | trim }}
        {{- end }}
        {{- with $pod.sidecarContainers }}{{ toYaml . | nindent 8 }}{{ end }}
      volumes:
        - name: flink-operator-config-volume
          configMap:
            name: flink-operator-config
            {{- /* A ConfigMap of the user's own may have its options under either name. */}}
            {{- if or .Values.defaultConfiguration.create (eq (include "drey.optionsFile" .) "config.yaml" | and (not (include "drey.linesAreYaml" .))) }}
            items:
              {{- range include "drey.files" . | fromYaml | keys | sortAlpha }}
              - { key: {{ . }}, path: {{ . }} }
              {{- end }}
            {{- end }}
        {{- if .Values.operatorVolumes.create }}
        {{- range .Values.operatorVolumes.data }}
        - {{ toJson . }}
        {{- end }}
        {{- else }}
        - { name: flink-artifacts-volume, emptyDir: {} }
        {{- end }}
        {{- if eq $certificate "cert-manager" }}
        - { name: keystore, secret: { secretName: webhook-server-cert } }
        {{- else if eq $certificate "secret" }}
        - name: keystore
          secret:
            secretName: {{ required "webhook.certificate.secretName: `source: secret` needs it; name a Secret with tls.crt and tls.key" .Values.webhook.certificate.secretName | quote }}
        {{- end }}
        {{- if (.Values.tls).create }}
        - name: flink-operator-cert-secret
          secret: { secretName: {{ quote .Values.tls.secretName }}, optional: true }
        {{- end }}
