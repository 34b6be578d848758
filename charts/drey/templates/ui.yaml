{{- if (.Values.ui).enabled }}
{{- $ui := .Values.ui }}
{{- $name := include "drey.uiName" . }}
{{- $selector := dict "app.kubernetes.io/name" $name }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "drey.labelsWith" (list . $selector) | nindent 4 }}
data:
  {{- /* Each request brings its user. The namespace is where the operator's options are sought first. */}}
  kubeconfig: |
    apiVersion: v1
    kind: Config
    current-context: in-cluster
    clusters:
      - name: in-cluster
        cluster: { server: "https://kubernetes.default.svc", certificate-authority: /etc/drey/ca.crt }
    contexts:
      - name: in-cluster
        context: { cluster: in-cluster, namespace: {{ quote .Release.Namespace }} }
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "drey.labelsWith" (list . $selector) | nindent 4 }}
spec:
  selector: {{- toYaml $selector | nindent 4 }}
  ports:
    - { name: http, port: 80, targetPort: {{ $ui.proxyPort | default 8080 | int }} }
    {{- if $ui.flinkUrl }}
    - { name: http-flink, port: 8081, targetPort: 8081 }
    {{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "drey.labelsWith" (list . $selector) | nindent 4 }}
spec:
  {{- /* Running actions and the links to Flink are in one process's memory. */}}
  replicas: 1
  strategy: { type: Recreate }
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- toYaml $selector | nindent 8 }}
      annotations: { kubectl.kubernetes.io/default-container: ui }
    spec:
      automountServiceAccountToken: false
      {{- $copied := pick $ui "nodeSelector" "affinity" "tolerations" }}
      {{- $_ := set $copied "securityContext" .Values.podSecurityContext }}
      {{- $_ := set $copied "imagePullSecrets" .Values.imagePullSecrets }}
      {{- range $field, $value := $copied }}
      {{- with $value }}{{ dict $field . | toYaml | nindent 6 }}{{ end }}
      {{- end }}
      containers:
        - {{ include "drey.ui" . | indent 10 | trim }}
        {{- with $ui.extraContainers }}{{ toYaml . | nindent 8 }}{{ end }}
      volumes:
        - name: api-server
          projected:
            sources:
              - configMap: { name: {{ $name }} }
              - configMap: { name: kube-root-ca.crt }
        {{- with $ui.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
{{- end }}
