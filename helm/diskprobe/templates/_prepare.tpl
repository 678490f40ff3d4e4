{{/* The init container. It sees the state folder and what `create` needs, never the host's root. */}}
{{- define "diskprobe.prepare" -}}
{{- $folders := list "/" "/state" "" }}
{{- $mounts := list (dict "name" "state" "mountPath" "/state") }}
{{- range $index, $target := .Values.targets }}
  {{- if .create }}
    {{- $onRoot := eq .mountpoint "/" }}
    {{- $volume := printf "/target-%d" $index }}
    {{- $folder := ternary "" (trimPrefix (printf "%s/" .mountpoint) .path) $onRoot }}
    {{- $folders = concat $folders (list .mountpoint $volume $folder) }}
    {{- $mounts = append $mounts (dict "name" (base $volume) "mountPath" $volume "mountPropagation" "HostToContainer") }}
  {{- end }}
{{- end -}}
name: prepare
image: {{ .Values.prepare.image | quote }}
command: [sh, /etc/diskprobe/prepare.sh, /host-mountinfo]
args:
  {{- range $folders }}
  {{- /* Kubernetes expands $(NAME) in arguments, and reads $$ as $. */}}
  - {{ replace "$" "$$" . | quote }}
  {{- end }}
securityContext:
  runAsUser: 0
  runAsNonRoot: false
  {{- include "diskprobe.containerSecurity" . | nindent 2 }}
resources:
  {{- toYaml .Values.resources | nindent 2 }}
volumeMounts:
  - name: config
    mountPath: /etc/diskprobe
    readOnly: true
  - name: mountinfo
    mountPath: /host-mountinfo
    readOnly: true
  {{- toYaml $mounts | nindent 2 }}
{{- end }}
