{{/*
Whether the value `flink-conf.yaml` is to be read as YAML. The Java chart reads it as `key: value`
lines up to 1.15, and as YAML since. So it is YAML if it is valid as such, and has something that
the lines cannot say: nesting, a block of text, or a value in quotes.
*/}}
{{- define "drey.linesAreYaml" -}}
{{- $text := get .Values.defaultConfiguration "flink-conf.yaml" | default "" | replace "\r\n" "\n" }}
{{- $bare := regexReplaceAll "(?m)(^|[ \t])#.*$" $text "" }}
{{- $isNested := regexMatch "(?m)^[^\\s:]+:[ \t]*\n(\\s*\n)?([ \t]+\\S|- )|^[^\\s:]+: +[|>][-+]?[ \t]*$" $bare }}
{{- $isInline := regexMatch "(?m)^[\"']|^[^\\s:]+: +(\".*\"|'.*'|\\{.*\\})[ \t]*$" $bare }}
{{- $keys := regexFindAll "(?m)^[^\\s:-][^\\s:]*:" $bare -1 }}
{{- $isValid := and (not (hasKey (fromYaml $text) "Error")) (eq (len $keys) (len (uniq $keys))) }}
{{- if and $isValid (or $isNested $isInline) }}true{{ end }}
{{- end }}

{{/* The name under which the options are mounted, which tells the operator their format. */}}
{{- define "drey.optionsFile" -}}
{{- $given := .Values.defaultConfiguration }}
{{- if or (get $given "config.yaml") (not (hasKey $given "flink-conf.yaml")) (include "drey.linesAreYaml" .) -}}
config.yaml
{{- else -}}
flink-conf.yaml
{{- end }}
{{- end }}

{{/* The options of the value `flink-conf.yaml` as lines, unless they are only the default of both charts. */}}
{{- define "drey.editedLines" -}}
{{- $text := get .Values.defaultConfiguration "flink-conf.yaml" | default "" }}
{{- if include "drey.linesAreYaml" . }}
{{- $text = include "drey.flatten" (list "" (fromYaml $text)) }}
{{- else }}
{{- $text = regexReplaceAll "#.*" $text "" }}
{{- end }}
{{- $default := "(?m)^ *kubernetes\\.operator\\.(metrics\\.reporter\\.slf4j\\.(factory\\.class: \\S+|interval: 5 MINUTE)|reconcile\\.interval: 15 s|observer\\.progress-check\\.interval: 5 s)\\s*$" }}
{{- if regexReplaceAll $default $text "" | trim }}{{ $text }}{{ end }}
{{- end }}

{{/* The user's options, in the mounted file's format. If both values are set, `config.yaml` wins key by key. */}}
{{- define "drey.userText" -}}
{{- $yaml := get .Values.defaultConfiguration "config.yaml" | default "" | replace "\r\n" "\n" }}
{{- if $yaml }}
{{- with (fromYaml $yaml).Error }}{{ fail (printf "defaultConfiguration.config.yaml: it is not a YAML mapping: %s" .) }}{{ end }}
{{- $above := include "drey.flatten" (list "" (fromYaml $yaml)) }}
{{- $below := dict }}
{{- range regexFindAll "(?m)^.+: +\\S.*$" (include "drey.editedLines" .) -1 }}
{{- $entry := splitn ": " 2 . }}
{{- if not (contains (printf "\n%s: " (trim $entry._0)) $above) }}{{ $_ := set $below (trim $entry._0) (trim $entry._1) }}{{ end }}
{{- end }}
{{- range $key, $value := $below }}{{ printf "%s: %s\n" $key (toJson $value) }}{{ end }}
{{- $yaml }}
{{- else }}
{{- get .Values.defaultConfiguration "flink-conf.yaml" | default "" | replace "\r\n" "\n" }}
{{- end }}
{{- end }}

{{/* The user's options as `key: value` lines, without comments. */}}
{{- define "drey.userOptions" -}}
{{- $text := include "drey.userText" . }}
{{- if eq (include "drey.optionsFile" .) "config.yaml" }}
{{- include "drey.flatten" (list "" (regexReplaceAll "(?m)^--- *$" $text "" | fromYaml)) }}
{{- else }}
{{- regexReplaceAll "#.*" $text "" }}
{{- end }}
{{- end }}

{{- define "drey.flatten" -}}
{{- range $key, $value := last . }}
{{- if kindIs "map" $value }}
{{- include "drey.flatten" (list (printf "%s%s." (first $) $key) $value) }}
{{- else if kindIs "slice" $value }}
{{ first $ }}{{ $key }}: {{ join ";" $value }}
{{- else if kindIs "float64" $value }}
{{ first $ }}{{ $key }}: {{ toJson $value }}
{{- else if not (kindIs "invalid" $value) }}
{{ first $ }}{{ $key }}: {{ $value }}
{{- end }}
{{- end }}
{{- end }}

{{/* (list $ KEY): the value that the user gave an option, or nothing. */}}
{{- define "drey.option" -}}
{{- $pattern := printf "(?m)^ *%s *: .*" (regexQuoteMeta (last .)) }}
{{- with regexFindAll $pattern (include "drey.userOptions" (first .)) -1 }}
{{- (last . | splitn ": " 2)._1 | trim }}
{{- end }}
{{- end }}

{{- define "drey.isMonitored" -}}
{{- with .Values.metrics }}
{{- if or (.serviceMonitor).create (.prometheusRule).create (.dashboard).create }}true{{ end }}
{{- end }}
{{- end }}

{{- define "drey.addsReporter" -}}
{{- $pattern := "(?m)^ *kubernetes\\.operator\\.metrics\\.reporter\\..*\\.PrometheusReporter" }}
{{- $hasReporter := regexMatch $pattern (include "drey.userOptions" .) }}
{{- if and (include "drey.isMonitored" .) .Values.defaultConfiguration.create (not $hasReporter) }}true{{ end }}
{{- end }}

{{- define "drey.metricsPort" -}}
{{- if (.Values.metrics).port }}{{ .Values.metrics.port }}
{{- else if include "drey.addsReporter" . }}9249
{{- else if ((.Values.metrics).serviceMonitor).create }}
{{- fail "metrics.port: the ServiceMonitor needs it; set it to the port of your Prometheus reporter" }}
{{- end }}
{{- end }}

{{/* The options that the chart sets, as YAML. They take precedence over the user's. */}}
{{- define "drey.chartOptions" -}}
{{- with .Values.watchNamespaces }}
kubernetes.operator.watched.namespaces: {{ uniq . | join "," | quote }}
{{- end }}
{{- with .Values.operatorHealth }}
kubernetes.operator.health.probe.enabled: true
kubernetes.operator.health.probe.port: {{ .port }}
{{- end }}
{{- if or (gt (int .Values.replicas) 1) (ne ((.Values.strategy).type | default "") "Recreate") }}
{{- if eq (include "drey.option" (list . "kubernetes.operator.leader-election.enabled") | lower) "false" }}
{{- fail "replicas, strategy: two operators would act at once, since `kubernetes.operator.leader-election.enabled` is false; remove that option, or use one replica and `Recreate`" }}
{{- end }}
kubernetes.operator.leader-election.enabled: true
{{- if not (include "drey.option" (list . "kubernetes.operator.leader-election.lease-name")) }}
kubernetes.operator.leader-election.lease-name: flink-operator-lease
{{- end }}
{{- end }}
{{- if and (include "drey.watchesNodes" .) (not (include "drey.option" (list . "drey.drain.watch-nodes"))) }}
drey.drain.watch-nodes: true
{{- end }}
{{- if include "drey.addsReporter" . }}
kubernetes.operator.metrics.reporter.chart.factory.class: org.apache.flink.metrics.prometheus.PrometheusReporterFactory
kubernetes.operator.metrics.reporter.chart.port: {{ include "drey.metricsPort" . }}
kubernetes.operator.metrics.reporter.chart.filterLabelValueCharacters: false
{{- with include "drey.option" (list . "kubernetes.operator.metrics.reporters") }}
kubernetes.operator.metrics.reporters: {{ printf "%s,chart" . | quote }}
{{- end }}
{{- end }}
{{- end }}

{{/*
The options file. In config.yaml a repeated key is an error, so there the user's line gives way to
the chart's, and a built-in line to the user's.
*/}}
{{- define "drey.options" -}}
{{- $file := include "drey.optionsFile" . }}
{{- $text := include "drey.userText" . }}
{{- $rest := eq $file "config.yaml" | ternary "(\n([ \t]|- ).*)*" "" }}
{{- $own := include "drey.chartOptions" . | fromYaml }}
{{- if .Values.defaultConfiguration.append }}
{{- range list "taskmanager.numberOfTaskSlots" "parallelism.default" }}
{{- if not (include "drey.option" (list $ .)) }}{{ printf "%s: 1\n" . }}{{ end }}
{{- end }}
{{- end }}
{{- range $key, $_ := $own }}
{{- $text = regexReplaceAll (printf "(?m)^[\"']?%s[\"']? *:( .*)?%s$" (regexQuoteMeta $key) $rest) $text "" }}
{{- end }}
{{- regexReplaceAll "(?m)^--- *$" $text "" | trimSuffix "\n" }}
{{- range $key, $value := $own }}
{{ $key }}: {{ eq $file "config.yaml" | ternary (toJson $value) $value }}
{{- end }}
{{ end }}

{{- define "drey.usesLogback" -}}
{{- if eq ((.Values.logging).framework | default "") "logback" }}true{{ end }}
{{- end }}

{{/* The files of the ConfigMap, as YAML. */}}
{{- define "drey.files" -}}
{{- $given := .Values.defaultConfiguration }}
{{- $files := dict (include "drey.optionsFile" .) (include "drey.options" .) }}
{{- if include "drey.usesLogback" . }}
{{- $builtIn := $given.append | ternary (.Files.Get "files/logback-console.xml") "" }}
{{- $_ := set $files "logback-console.xml" (get $given "logback-console.xml" | default $builtIn) }}
{{- else }}
{{- $builtIn := $given.append | ternary (.Files.Get "files/log4j-console.properties") "" }}
{{- $_ := set $files "log4j-console.properties" (print $builtIn (get $given "log4j-console.properties" | default "")) }}
{{- $_ := set $files "log4j-operator.properties" (get $given "log4j-operator.properties" | default "") }}
{{- end }}
{{- toYaml $files }}
{{- end }}
