{{/* The daemon's config, without the targets that must get no folder. */}}
{{- define "diskprobe.prepareConfig" -}}
{{- $config := include "diskprobe.config" . | fromYaml }}
{{- $targets := list }}
{{- range .Values.targets }}
  {{- if .create }}
    {{- $targets = append $targets (omit . "create") }}
  {{- else if and (kindIs "map" $config.discover) (ne .mountpoint "/") }}
    {{- /* Or discovery would take its mount for one with no target. The root filesystem is read-only. */}}
    {{- $_ := set $config.discover "exclude" (append ($config.discover.exclude | default list) .mountpoint) }}
  {{- end }}
{{- end }}
{{- set $config "targets" $targets | toYaml }}
{{- end }}

{{/* The init container. */}}
{{- define "diskprobe.prepare" -}}
name: prepare
image: {{ include "diskprobe.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
args:
  - prepare
  - --owner={{ int .Values.runAsUser }}:{{ int .Values.runAsGroup }}
  - --config=/etc/diskprobe/prepare.yaml
  {{- include "diskprobe.nodeArguments" . | nindent 2 }}
env:
  {{- include "diskprobe.nodeEnvironment" . | nindent 2 }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  {{- $root := dict "runAsUser" 0 "runAsNonRoot" false "capabilities" (dict "add" (list "CHOWN")) }}
  {{- merge $root (include "diskprobe.containerSecurity" . | fromYaml) | toYaml | nindent 2 }}
resources:
  {{- toYaml .Values.resources | nindent 2 }}
volumeMounts:
  - name: config
    mountPath: /etc/diskprobe
    readOnly: true
  {{- include "diskprobe.nodeMounts" . | nindent 2 }}
{{- end }}
