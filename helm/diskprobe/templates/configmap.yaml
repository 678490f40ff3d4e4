{{- if include "diskprobe.onNodes" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "diskprobe.metadata" (list . dict) | nindent 2 }}
data:
  {{- include "diskprobe.configFiles" . | nindent 2 }}
{{- end }}
