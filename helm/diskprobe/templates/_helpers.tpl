{{/* Pods on volumes have a name of their own, or the DaemonSet's selector would match them. Takes (list $ NAME). */}}
{{- define "diskprobe.suffixed" -}}
{{- $suffix := ternary "-volume" "" (hasKey (first .) "onVolumes") }}
{{- last . | trunc (sub 63 (len $suffix) | int) | trimSuffix "-" }}{{ $suffix }}
{{- end }}

{{- define "diskprobe.name" -}}
{{ include "diskprobe.suffixed" (list . (.Values.nameOverride | default .Chart.Name)) }}
{{- end }}

{{- define "diskprobe.fullname" -}}
{{- $name := .Values.nameOverride | default .Chart.Name }}
{{- $joined := ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name) }}
{{- include "diskprobe.suffixed" (list . (.Values.fullnameOverride | default $joined)) }}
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
{{- $config := deepCopy (.Values.config | default dict) }}
{{- /* Not a default in values.yaml, which `helm upgrade --reuse-values` would miss and `off` could not replace. */}}
{{- $discover := dig "discover" dict $config }}
{{- if kindIs "map" $discover }}
{{- $_ := set $config "discover" (set $discover "probe" (dig "probe" true $discover)) }}
{{- end }}
{{- set $config "targets" $targets | toYaml }}
{{- end }}

{{- define "diskprobe.configFiles" -}}
diskprobe.yaml: |
  {{- include "diskprobe.config" . | nindent 2 }}
{{- if .Values.prepare.enabled }}
prepare.yaml: |
  {{- include "diskprobe.prepareConfig" . | nindent 2 }}
{{- end }}
{{- end }}

{{/* `helm upgrade --reuse-values` brings no default for a key that is new. */}}
{{- define "diskprobe.onNodes" -}}
{{ if (.Values.daemonSet | default (dict "enabled" true)).enabled }}true{{ end }}
{{- end }}

{{/* Renders a template for the pods on nodes, and again for those on volumes. Takes (list $ TEMPLATE). */}}
{{- define "diskprobe.forEachKindOfPod" -}}
{{- $ := first . }}
{{- if include "diskprobe.onNodes" $ }}
{{ include (last .) $ }}
{{- end }}
{{- if $.Values.volumes }}
---
{{ include (last .) (set (pick $ "Chart" "Release" "Values") "onVolumes" true) }}
{{- end }}
{{- end }}
