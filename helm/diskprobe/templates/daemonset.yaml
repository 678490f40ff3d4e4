{{- include "diskprobe.checks" . -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "diskprobe.metadata" (list . dict) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "diskprobe.selector" . | nindent 6 }}
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      # Two daemons cannot share a state folder.
      maxSurge: 0
      maxUnavailable: {{ .Values.maxUnavailable }}
  template:
    metadata:
      labels:
        {{- include "diskprobe.labels" (list . .Values.podLabels) | nindent 8 }}
      annotations:
        {{- $own := dict "checksum/config" (include "diskprobe.config" . | sha256sum) "kubectl.kubernetes.io/default-container" "diskprobe" }}
        {{- merge $own (.Values.podAnnotations | default dict) | toYaml | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      {{- range $key, $value := pick .Values "hostNetwork" "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- if $value }}
      {{- dict $key $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: {{ int .Values.runAsUser }}
        runAsGroup: {{ int .Values.runAsGroup }}
        # For the Secret. It does not apply to host folders.
        fsGroup: {{ int .Values.runAsGroup }}
        seccompProfile:
          type: RuntimeDefault
        {{- range $key, $value := pick .Values "supplementalGroups" "seLinuxOptions" }}
        {{- if $value }}
        {{- dict $key $value | toYaml | nindent 8 }}
        {{- end }}
        {{- end }}
      {{- if .Values.prepare.enabled }}
      initContainers:
        - {{ include "diskprobe.prepare" . | indent 10 | trim }}
      {{- end }}
      containers:
        - name: diskprobe
          image: {{ include "diskprobe.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - --config=/etc/diskprobe/diskprobe.yaml
            - --web.listen-address=:{{ int .Values.web.port }}
            {{- if .Values.web.existingSecret }}
            - --web.config.file=/etc/diskprobe-web/web.yaml
            {{- end }}
            - --log.level={{ .Values.log.level }}
            - --log.format={{ .Values.log.format }}
            - --path.rootfs=/host
            - --path.procfs=/host/proc
            - --path.sysfs=/host/sys
          env:
            # The node's own path: the control socket is named after it, and with hostNetwork it must
            # differ between daemons. Commands run by `kubectl exec` read it too.
            - name: STATE_DIRECTORY
              value: {{ include "diskprobe.statePath" . | replace "$" "$$" | quote }}
          ports:
            - name: metrics
              containerPort: {{ int .Values.web.port }}
          # Neither route looks at a disk: a sick one must be reported, not restart the pod.
          livenessProbe:
            {{- include "diskprobe.probe" (list . "/-/healthy") | nindent 12 }}
            periodSeconds: 20
            failureThreshold: 6
          readinessProbe:
            {{- include "diskprobe.probe" (list . "/-/ready") | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            {{- include "diskprobe.containerSecurity" . | nindent 12 }}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - name: config
              mountPath: /etc/diskprobe
              readOnly: true
            {{- if .Values.web.existingSecret }}
            - name: web
              mountPath: /etc/diskprobe-web
              readOnly: true
            {{- end }}
            - name: state
              mountPath: {{ include "diskprobe.statePath" . | quote }}
            {{- if .Values.targets }}
            # Read-only covers the root filesystem alone. Other filesystems keep their own mode
            # and follow the host's mounts, where a volume of their own would keep the disk busy.
            - name: root
              mountPath: /host
              readOnly: true
              mountPropagation: HostToContainer
            {{- end }}
            - name: proc
              mountPath: /host/proc
              readOnly: true
            - name: sys
              mountPath: /host/sys
              readOnly: true
            {{- range $index, $target := .Values.targets }}
            {{- if eq .mountpoint "/" }}
            - name: target-{{ $index }}
              mountPath: {{ printf "/host%s" .path | quote }}
            {{- end }}
            {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ include "diskprobe.fullname" . | quote }}
        {{- with .Values.web.existingSecret }}
        - name: web
          secret:
            secretName: {{ quote . }}
            defaultMode: 288 # 0440
        {{- end }}
        - name: state
          hostPath:
            path: {{ include "diskprobe.statePath" . | quote }}
            type: {{ ternary "DirectoryOrCreate" "Directory" .Values.prepare.enabled }}
        - name: proc
          hostPath:
            path: /proc
            type: Directory
        - name: sys
          hostPath:
            path: /sys
            type: Directory
        {{- if .Values.prepare.enabled }}
        - name: mountinfo
          hostPath:
            path: /proc/1/mountinfo
            type: File
        {{- end }}
        {{- if .Values.targets }}
        - name: root
          hostPath:
            path: /
            type: Directory
        {{- end }}
        {{- range $index, $target := .Values.targets }}
        {{- $onRoot := eq .mountpoint "/" }}
        {{- if or $onRoot .create }}
        # The kubelet may make a folder on the root filesystem, but never one under a mount that is missing.
        - name: target-{{ $index }}
          hostPath:
            path: {{ ternary .path .mountpoint $onRoot | quote }}
            type: {{ if .create }}DirectoryOrCreate{{ else }}Directory{{ end }}
        {{- end }}
        {{- end }}
