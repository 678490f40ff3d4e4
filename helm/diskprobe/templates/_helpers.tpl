{{- define "diskprobe.name" -}}
{{ .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "diskprobe.fullname" -}}
{{- $name := include "diskprobe.name" . }}
{{- $joined := ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name) }}
{{- .Values.fullnameOverride | default $joined | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "diskprobe.selector" -}}
app.kubernetes.io/name: {{ include "diskprobe.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The chart's labels over the user's. Takes (list $ LABELS). */}}
{{- define "diskprobe.labels" -}}
{{- $ := first . }}
{{- $labels := include "diskprobe.selector" $ | fromYaml }}
{{- $_ := set $labels "app.kubernetes.io/version" $.Chart.AppVersion }}
{{- $_ := set $labels "app.kubernetes.io/managed-by" $.Release.Service }}
{{- merge $labels (last . | default dict) | toYaml }}
{{- end }}

{{/* Takes (list $ LABELS). */}}
{{- define "diskprobe.metadata" -}}
name: {{ include "diskprobe.fullname" (first .) | quote }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "diskprobe.labels" . | nindent 2 }}
{{- end }}

{{- define "diskprobe.image" -}}
{{- $repository := required "image.repository is required: no image is published, so build one with packaging/build-image and push it" .Values.image.repository }}
{{- if .Values.image.digest }}
{{- printf "%s@%s" $repository .Values.image.digest }}
{{- else }}
{{- printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion) }}
{{- end }}
{{- end }}

{{- define "diskprobe.statePath" -}}
{{ .Values.state.hostPath | default (printf "/var/lib/diskprobe-kubernetes/%s/%s" .Release.Namespace .Release.Name) }}
{{- end }}

{{- define "diskprobe.config" -}}
{{- $targets := list }}
{{- range .Values.targets }}
{{- $targets = append $targets (omit . "create") }}
{{- end }}
{{- set (deepCopy (.Values.config | default dict)) "targets" $targets | toYaml }}
{{- end }}

{{- define "diskprobe.containerSecurity" -}}
privileged: false
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities:
  drop: [ALL]
{{- end }}

{{/* The kubelet has no client certificate, so then it can only open the port. Takes (list $ ROUTE). */}}
{{- define "diskprobe.probe" -}}
{{- $web := (first .).Values.web }}
{{- if $web.clientCertificates -}}
tcpSocket:
  port: metrics
{{- else -}}
httpGet:
  path: {{ last . }}
  port: metrics
  scheme: {{ ternary "HTTPS" "HTTP" $web.tls }}
{{- end }}
timeoutSeconds: 5
{{- end }}
