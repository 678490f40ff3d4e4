# Recording and alerting rules for diskprobe. They need Prometheus 2.42 or later.
# docs/alerts.md explains the thresholds, and how to point runbook_url at your copy of the runbook.
#
# The daemon has judged its host, so these rules group and route. A rule costs what it selects, and the series that
# they start from exist only while something is wrong.
# A host is a `cluster`, which may be absent, and an `instance`. Dropping the replica labels makes one of an HA pair.
# The "one" side of every join goes through topk or an aggregation, because a single host with two overlapping series
# would otherwise fail the rule for the whole fleet.
# Templates read a label that may be absent with `index`, which gives an empty string in vmalert too.
# An operation of metadata_1 counts as 1,000 bytes. Templates cannot divide, so "rate" appends `e-3`.
# A neighbour is in the annotations only, so its coming and going restarts no wait. They look back, because it may
# pause, and name the one that did most. As in the daemon, its share is "of the I/O" if its requests are over 128 KiB.
# Annotations cannot share a template, so each summary has a copy of those five lines.
# No group has over 20 rules, which is the most that Mimir takes by default.
groups:
  # Hosts against their own baselines. Each rule reads what those above it have just recorded.
  - name: diskprobe-speed
    rules:
      # The newest series wins.
      - record: instance:diskprobe_kernel:info
        expr: |
          group without (replica, prometheus_replica) (
            topk by (cluster, instance) (1, timestamp(diskprobe_kernel_info))
          )

      - record: target:diskprobe_target:info
        expr: |
          group without (path, replica, prometheus_replica) (
            topk by (cluster, instance, target) (1, timestamp(diskprobe_target_info))
          )
          * on (cluster, instance) group_left (release) topk by (cluster, instance) (1, instance:diskprobe_kernel:info)

      # Targets that run another kernel than the one that is normal for them.
      - record: target:diskprobe_upgraded:info
        expr: target:diskprobe_target:info and on (cluster, instance, target, release) diskprobe_upgraded_info

      # Without `rule`, so that an alert's wait goes on when another rule takes over the verdict.
      - record: workload:diskprobe_verdict:not_healthy
        expr: |
          group without (rule, replica, prometheus_replica) (
            diskprobe_unhealthy_info unless on (cluster, instance, target) diskprobe_hold_info
          )
          * on (cluster, instance, target) group_left (release, model, firmware)
          topk by (cluster, instance, target) (1, target:diskprobe_target:info)

      - record: target:diskprobe_heartbeat:not_healthy
        expr: |
          group without (rule, replica, prometheus_replica) (
            diskprobe_heartbeat_verdict_info{state=~"unknown|degraded|collapsed"}
            unless on (cluster, instance, target) diskprobe_hold_info
            or diskprobe_heartbeat_verdict_info{state="unknown", rule!="held"}
          )
          * on (cluster, instance, target) group_left (release, model, firmware)
          topk by (cluster, instance, target) (1, target:diskprobe_target:info)

      - record: target:diskprobe_slow:info
        expr: |
          group without (workload, state) (
            workload:diskprobe_verdict:not_healthy{state=~"degraded|collapsed"}
            or target:diskprobe_heartbeat:not_healthy{state=~"degraded|collapsed"}
          )

      # A floor that a disk misses at its usual speed says nothing about its kernel or its model.
      - record: workload:diskprobe_slow:ratio
        expr: |
          group without (state) (workload:diskprobe_verdict:not_healthy{state=~"degraded|collapsed"})
          * on (cluster, instance, target, workload) group_left ()
          max by (cluster, instance, target, workload) (
            diskprobe_slow_ratio < 0.8
            or diskprobe_slow_ratio < 0.95
            unless on (cluster, instance, target, workload) diskprobe_unhealthy_info{rule="under_floor"}
          )

      # Where the daemon blames the disk first, the kernel is not charged.
      - record: workload:diskprobe_slow_upgraded:ratio
        expr: |
          workload:diskprobe_slow:ratio
          and on (cluster, instance, target) target:diskprobe_upgraded:info
          unless on (cluster, instance, target) diskprobe_suspect_info{rank="1", setting=~".*(firmware|model).*"}

      - record: release:diskprobe_upgraded_hosts:count
        expr: count by (cluster, release) (group by (cluster, instance, release) (target:diskprobe_upgraded:info))

      - record: release_workload:diskprobe_regressed:median_ratio
        expr: |
          quantile by (cluster, release, workload) (0.5, workload:diskprobe_slow_upgraded:ratio)
          and on (cluster, release, workload) (
            # Five or more hosts are slow, and they are half of those that were upgraded,
            (
              count by (cluster, release, workload) (
                group by (cluster, instance, release, workload) (workload:diskprobe_slow_upgraded:ratio)
              ) >= 5
            ) / on (cluster, release) group_left ()
            max by (cluster, release) (release:diskprobe_upgraded_hosts:count) >= 0.5
            # or half of those with one disk model,
            or (
              count by (cluster, release, model, workload) (
                group by (cluster, instance, release, model, workload) (workload:diskprobe_slow_upgraded:ratio)
              ) >= 5
            ) / on (cluster, release, model) group_left () count by (cluster, release, model) (
              group by (cluster, instance, release, model) (target:diskprobe_upgraded:info)
            ) >= 0.5
            # or a tenth, if each would page by itself.
            or (
              count by (cluster, release, workload) (
                group by (cluster, instance, release, workload) (
                  workload:diskprobe_slow_upgraded:ratio
                  and on (cluster, instance, target, workload) workload:diskprobe_verdict:not_healthy{state="collapsed"}
                )
              ) >= 5
            ) / on (cluster, release) group_left ()
            max by (cluster, release) (release:diskprobe_upgraded_hosts:count) >= 0.1
          )

      # Hosts that a kernel explains are not charged to their disks.
      - record: model_firmware_workload:diskprobe_regressed:median_ratio
        expr: |
          quantile by (cluster, model, firmware, workload) (0.5, workload:diskprobe_slow:ratio)
          and (
            count by (cluster, model, firmware, workload) (
              group by (cluster, instance, model, firmware, workload) (
                workload:diskprobe_slow:ratio
                unless (
                  workload:diskprobe_slow_upgraded:ratio
                  and on (cluster, release) last_over_time(release_workload:diskprobe_regressed:median_ratio[45m])
                )
              )
            ) >= 5
          )
          / on (cluster, model, firmware) group_left () count by (cluster, model, firmware) (
            group by (cluster, instance, model, firmware) (target:diskprobe_target:info)
          ) >= 0.5

      # A group's alert starts before those of its hosts and ends after them, so it inhibits them throughout.
      # There is one for each namespace and team with a slow host, so it is routed as their own would be.

      - alert: DiskprobeKernelRegression
        expr: |
          group by (cluster, namespace, team, release) (target:diskprobe_slow:info)
          * on (cluster, release) group_left ()
          min by (cluster, release) (release_workload:diskprobe_regressed:median_ratio)
        for: 5m
        keep_firing_for: 45m
        labels:
          severity: critical
        annotations:
          summary: Storage on kernel {{ $labels.release }} is down to {{ $value | printf "%.2f" }} of its baseline
          description: >-
            {{ define "rate" }}{{ if eq .Labels.workload "metadata_1" }}{{ printf "%.0fe-3" .Value | humanize }} ops/s{{ else }}{{ humanize .Value }}B/s{{ end }}{{ end -}}
            {{ $cluster := printf "cluster=%q" (index $labels "cluster") -}}
            {{ $kernel := printf "%s, release=%q" $cluster $labels.release -}}
            {{ range printf "bottomk(1, release_workload:diskprobe_regressed:median_ratio{%s})" $kernel | query -}}
            {{ $slow := printf "workload:diskprobe_slow_upgraded:ratio{%s, workload=%q}" $kernel .Labels.workload -}}
            {{ $these_hosts := printf "{workload=%q} and on (cluster, instance, target) %s" .Labels.workload $slow -}}
            {{ .Labels.workload }} went from
            {{ range printf "quantile by (workload) (0.5, diskprobe_baseline_bytes_per_second%s)" $these_hosts | query }}{{ template "rate" . }}{{ end }} to
            {{ range printf "quantile by (workload) (0.5, diskprobe_throughput_bytes_per_second%s)" $these_hosts | query }}{{ template "rate" . }}{{ end }} on
            {{ range printf "count(group by (instance) (%s))" $slow | query }}{{ .Value }}{{ end }} of the
            {{ range printf "release:diskprobe_upgraded_hosts:count{%s}" $kernel | query }}{{ .Value }}{{ end }} hosts that moved to this kernel.
            {{- range printf "quantile(0.5, release_workload:diskprobe_baseline:median_ratio{%s, release!=%q, workload=%q})" $cluster .Labels.release .Labels.workload | query }}
            Hosts on other kernels are at {{ printf "%.2f" .Value }}.
            {{- end }}{{ end }}
            Stop the rollout.
          suspect: >-
            {{ range printf `topk(1, count by (setting, before, after) (group by (instance, target, setting, before, after) (diskprobe_suspect_info{rank="1"} and on (cluster, instance, target) workload:diskprobe_slow_upgraded:ratio{cluster=%q, release=%q})))` (index $labels "cluster") $labels.release | query -}}
            {{ .Labels.setting }}: {{ or .Labels.before "none" }} -> {{ or .Labels.after "none" }} (first on {{ .Value }} targets)
            {{- else }}kernel {{ $labels.release }}{{ end }}
          runbook_url: docs/runbook.md#diskprobekernelregression

      - alert: DiskprobeDiskModelRegression
        expr: |
          group by (cluster, namespace, team, model, firmware) (target:diskprobe_slow:info)
          * on (cluster, model, firmware) group_left ()
          min by (cluster, model, firmware) (model_firmware_workload:diskprobe_regressed:median_ratio)
        for: 5m
        keep_firing_for: 45m
        labels:
          severity: critical
        annotations:
          summary: >-
            Disks of model {{ or $labels.model "unknown" }} with firmware {{ or $labels.firmware "unknown" }}
            are down to {{ $value | printf "%.2f" }} of their baseline
          description: >-
            {{ define "rate" }}{{ if eq .Labels.workload "metadata_1" }}{{ printf "%.0fe-3" .Value | humanize }} ops/s{{ else }}{{ humanize .Value }}B/s{{ end }}{{ end -}}
            {{ $disk := printf "cluster=%q, model=%q, firmware=%q" (index $labels "cluster") (index $labels "model") (index $labels "firmware") -}}
            {{ range printf "bottomk(1, model_firmware_workload:diskprobe_regressed:median_ratio{%s})" $disk | query -}}
            {{ $these := printf "{%s, workload=%q}" $disk .Labels.workload -}}
            {{ $these_hosts := printf "{workload=%q} and on (cluster, instance, target) workload:diskprobe_slow:ratio%s" .Labels.workload $these -}}
            {{ .Labels.workload }} went from
            {{ range printf "quantile by (workload) (0.5, diskprobe_baseline_bytes_per_second%s)" $these_hosts | query }}{{ template "rate" . }}{{ end }} to
            {{ range printf "quantile by (workload) (0.5, diskprobe_throughput_bytes_per_second%s)" $these_hosts | query }}{{ template "rate" . }}{{ end }} on
            {{ range printf "count(group by (instance) (workload:diskprobe_slow:ratio%s))" $these | query }}{{ .Value }}{{ end }} of the
            {{ range printf "count(group by (instance) (target:diskprobe_target:info{%s}))" $disk | query }}{{ .Value }}{{ end }} hosts that have these disks.
            {{- end }}
          suspect: >-
            {{ $disk := printf "cluster=%q, model=%q, firmware=%q" (index $labels "cluster") (index $labels "model") (index $labels "firmware") -}}
            {{ range printf `topk(1, count by (setting, before, after) (group by (instance, target, setting, before, after) (diskprobe_suspect_info{rank="1"} and on (cluster, instance, target) workload:diskprobe_slow:ratio{%s})))` $disk | query -}}
            {{ .Labels.setting }}: {{ or .Labels.before "none" }} -> {{ or .Labels.after "none" }} (first on {{ .Value }} targets)
            {{- else }}nothing changed on these hosts, so look at the storage behind them{{ end }}
          runbook_url: docs/runbook.md#diskprobediskmodelregression

      # A group that is only pending may never fire, so it holds back no host that was slow already.
      - record: target:diskprobe_in_slow_group:info
        expr: |
          group by (cluster, namespace, team, instance, target) (
            target:diskprobe_slow:info and on (cluster, namespace, team, release)
            ALERTS{alertname="DiskprobeKernelRegression", alertstate="firing"}
            or target:diskprobe_slow:info and on (cluster, namespace, team, model, firmware)
            ALERTS{alertname="DiskprobeDiskModelRegression", alertstate="firing"}
            or (
              target:diskprobe_slow:info
              and on (cluster, namespace, team, release) ALERTS{alertname="DiskprobeKernelRegression"}
              or target:diskprobe_slow:info
              and on (cluster, namespace, team, model, firmware) ALERTS{alertname="DiskprobeDiskModelRegression"}
            )
            unless on (cluster, instance, target) last_over_time(target:diskprobe_slow:info[30m] offset 6m)
          )

      # These raise nothing about speed, which spares thousands of annotations in a wide rollout.
      # A verdict outlives a rollback until enough runs or beats clear it, so this looks back half an hour.
      - record: target:diskprobe_under_group_alert:info
        expr: |
          target:diskprobe_in_slow_group:info
          or last_over_time(target:diskprobe_in_slow_group:info[30m])
          and on (cluster, namespace, team)
          ALERTS{alertname=~"Diskprobe(Kernel|DiskModel)Regression", alertstate="firing"}

      # Once it has begun, it lasts as long as the verdict, whatever the ratio does.
      - alert: DiskprobeTargetCollapsed
        expr: |
          group without (workload, state) (workload:diskprobe_verdict:not_healthy{state="collapsed"})
          and on (cluster, instance, target) (
            diskprobe_unhealthy_info{rule=~"deep_drop|under_floor"}
            or workload:diskprobe_slow:ratio < 0.4
            or ALERTS{alertname="DiskprobeTargetCollapsed"}
          )
          unless on (cluster, instance, target) target:diskprobe_under_group_alert:info
          unless on (cluster, instance, target) target:diskprobe_paused:info
        for: 10m
        keep_firing_for: 30m
        labels:
          severity: critical
        annotations:
          summary: &how_far_down >-
            {{ $here := printf "cluster=%q, instance=%q, target=%q" (index $labels "cluster") $labels.instance $labels.target -}}
            {{ $labels.target }} on {{ $labels.instance }}
            {{ range printf "min(workload:diskprobe_slow:ratio{%s})" $here | query -}}
            is down to {{ printf "%.2f" .Value }} of its baseline
            {{- else }}has collapsed{{ end }}
            {{- if printf `diskprobe_unhealthy_info{%s, rule="under_floor"}` $here | query }} and is under its floor{{ end }}
            {{- range printf "100 * last_over_time(diskprobe_neighbour_share_ratio{%[1]s}[5m]) and topk(1, sum_over_time(diskprobe_neighbour_share_ratio{%[1]s}[5m]))" $here | query }}
            {{- $its := printf "{%s, user=%q}[5m]" $here .Labels.user }};
            {{ if eq .Labels.user "unattributed" }}an unattributed user{{ else }}{{ .Labels.user }}{{ end }} makes {{ printf "%.0f" .Value }}% of the
            {{ if printf "last_over_time(diskprobe_user_bytes_per_second%[1]s) > 131072 * last_over_time(diskprobe_user_requests_per_second%[1]s)" $its | query }}I/O{{ else }}requests{{ end }},
            and usually {{ range printf "100 * max(last_over_time(diskprobe_neighbour_usual_share_ratio%s)) > 0" $its | query }}{{ printf "%.0f" .Value }}%{{ else }}none{{ end }}{{ end }}
          description: &before_and_after >-
            {{ define "rate" }}{{ if eq .Labels.workload "metadata_1" }}{{ printf "%.0fe-3" .Value | humanize }} ops/s{{ else }}{{ humanize .Value }}B/s{{ end }}{{ end -}}
            {{ $here := printf "cluster=%q, instance=%q, target=%q" (index $labels "cluster") $labels.instance $labels.target -}}
            {{ $baselines := printf "max by (workload) (diskprobe_baseline_bytes_per_second{%s})" $here | query -}}
            From baseline to latest run:
            {{- range $run := printf `max by (workload) (diskprobe_throughput_bytes_per_second{%s}) and on (workload) diskprobe_unhealthy_info{%s, state=~"degraded|collapsed|faster"}` $here $here | query | sortByLabel "workload" }}
            {{ $run.Labels.workload }}
            {{ range $baselines }}{{ if eq .Labels.workload $run.Labels.workload }}{{ template "rate" . }} {{ end }}{{ end }}-> {{ template "rate" $run }}.
            {{- else }} there is no current result.{{ end }}
            {{- with printf "sort_desc(round(100 * max by (part) (diskprobe_lost_time_ratio{%s})) >= 10)" $here | query }} Where the time went:
            {{- range $rank, $_ := . }}{{ if $rank }},{{ end }} {{ reReplaceAll "_" " " .Labels.part }} {{ .Value }}%{{ end }}.{{ end }}
            {{- range printf "max(diskprobe_held_requests_per_second{%s})" $here | query }} The disks are held at {{ printf "%.0f" .Value }} IOPS.{{ end }}
            {{- range printf "max(diskprobe_held_bytes_per_second{%s})" $here | query }} The disks are held at {{ humanize .Value }}B/s.{{ end }}
          suspect: &first_suspect >-
            {{ range printf `topk(1, timestamp(diskprobe_suspect_info{cluster=%q, instance=%q, target=%q, rank="1"}))` (index $labels "cluster") $labels.instance $labels.target | query -}}
            {{ .Labels.setting }}: {{ or .Labels.before "none" }} -> {{ or .Labels.after "none" }}
            {{- else }}{{ if printf "last_over_time(diskprobe_neighbour_share_ratio{cluster=%q, instance=%q, target=%q}[5m])" (index $labels "cluster") $labels.instance $labels.target | query -}}
            no setting changed on the host, so look at the neighbour first
            {{- else }}nothing changed on the host, so look at the disk or the storage behind it{{ end }}{{ end }}
          runbook_url: docs/runbook.md#{{ if printf "last_over_time(diskprobe_neighbour_share_ratio{cluster=%q, instance=%q, target=%q}[5m])" (index $labels "cluster") $labels.instance $labels.target | query }}a-busy-disk{{ else }}diskprobetargetcollapsed{{ end }}

      # In a large fleet, noise gives some host a shallow collapse every day. It ends as new runs fill the window.
      - alert: DiskprobeCollapseLasts
        expr: |
          group without (workload, state) (workload:diskprobe_verdict:not_healthy{state="collapsed"})
          unless on (cluster, instance, target) ALERTS{alertname="DiskprobeTargetCollapsed"}
          unless on (cluster, instance, target) target:diskprobe_under_group_alert:info
          unless on (cluster, instance, target) target:diskprobe_paused:info
        for: 2h
        keep_firing_for: 30m
        labels:
          severity: critical
        annotations:
          summary: *how_far_down
          description: *before_and_after
          suspect: *first_suspect
          runbook_url: docs/runbook.md#{{ if printf "last_over_time(diskprobe_neighbour_share_ratio{cluster=%q, instance=%q, target=%q}[5m])" (index $labels "cluster") $labels.instance $labels.target | query }}a-busy-disk{{ else }}diskprobecollapselasts{{ end }}

      - alert: DiskprobeCollapseAfterKernelChange
        expr: |
          group without (workload, state) (workload:diskprobe_verdict:not_healthy{state="collapsed"})
          and on (cluster, instance, target) target:diskprobe_upgraded:info
          unless on (cluster, instance, target) target:diskprobe_under_group_alert:info
        for: 30m
        keep_firing_for: 30m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $here := printf "cluster=%q, instance=%q, target=%q" (index $labels "cluster") $labels.instance $labels.target -}}
            {{ $labels.target }} on {{ $labels.instance }} has collapsed, and its kernel went from
            {{ range printf "topk(1, diskprobe_baseline_info{%s})" $here | query }}{{ .Labels.release }}{{ end }}
            to {{ $labels.release }}
            {{- range printf "100 * last_over_time(diskprobe_neighbour_share_ratio{%[1]s}[5m]) and topk(1, sum_over_time(diskprobe_neighbour_share_ratio{%[1]s}[5m]))" $here | query }}
            {{- $its := printf "{%s, user=%q}[5m]" $here .Labels.user }};
            {{ if eq .Labels.user "unattributed" }}an unattributed user{{ else }}{{ .Labels.user }}{{ end }} makes {{ printf "%.0f" .Value }}% of the
            {{ if printf "last_over_time(diskprobe_user_bytes_per_second%[1]s) > 131072 * last_over_time(diskprobe_user_requests_per_second%[1]s)" $its | query }}I/O{{ else }}requests{{ end }},
            and usually {{ range printf "100 * max(last_over_time(diskprobe_neighbour_usual_share_ratio%s)) > 0" $its | query }}{{ printf "%.0f" .Value }}%{{ else }}none{{ end }}{{ end }}
          description: *before_and_after
          suspect: *first_suspect
          runbook_url: docs/runbook.md#{{ if printf "last_over_time(diskprobe_neighbour_share_ratio{cluster=%q, instance=%q, target=%q}[5m])" (index $labels "cluster") $labels.instance $labels.target | query }}a-busy-disk{{ else }}diskprobecollapseafterkernelchange{{ end }}

      - alert: DiskprobeTargetSlow
        expr: |
          group without (workload, state) (workload:diskprobe_verdict:not_healthy{state=~"degraded|collapsed"})
          unless on (cluster, instance, target) target:diskprobe_under_group_alert:info
        for: 1h
        keep_firing_for: 30m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $here := printf "cluster=%q, instance=%q, target=%q" (index $labels "cluster") $labels.instance $labels.target -}}
            {{ $labels.target }} on {{ $labels.instance }} has been slower than it should be for an hour
            {{- range printf "100 * last_over_time(diskprobe_neighbour_share_ratio{%[1]s}[5m]) and topk(1, sum_over_time(diskprobe_neighbour_share_ratio{%[1]s}[5m]))" $here | query }}
            {{- $its := printf "{%s, user=%q}[5m]" $here .Labels.user }};
            {{ if eq .Labels.user "unattributed" }}an unattributed user{{ else }}{{ .Labels.user }}{{ end }} makes {{ printf "%.0f" .Value }}% of the
            {{ if printf "last_over_time(diskprobe_user_bytes_per_second%[1]s) > 131072 * last_over_time(diskprobe_user_requests_per_second%[1]s)" $its | query }}I/O{{ else }}requests{{ end }},
            and usually {{ range printf "100 * max(last_over_time(diskprobe_neighbour_usual_share_ratio%s)) > 0" $its | query }}{{ printf "%.0f" .Value }}%{{ else }}none{{ end }}{{ end }}
          description: *before_and_after
          suspect: *first_suspect
          runbook_url: docs/runbook.md#{{ if printf "last_over_time(diskprobe_neighbour_share_ratio{cluster=%q, instance=%q, target=%q}[5m])" (index $labels "cluster") $labels.instance $labels.target | query }}a-busy-disk{{ else }}diskprobetargetslow{{ end }}

      - alert: DiskprobeTargetFaster
        expr: |
          group without (workload, state) (workload:diskprobe_verdict:not_healthy{state="faster"})
        for: 30m
        keep_firing_for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.target }} on {{ $labels.instance }} is far above its baseline: check that syncs are still real"
          description: *before_and_after
          suspect: *first_suspect
          runbook_url: docs/runbook.md#diskprobetargetfaster

  # What load keeps from becoming a verdict.
  - name: diskprobe-load
    rules:
      - record: workload:diskprobe_slow_under_load:ratio
        expr: |
          max without (replica, prometheus_replica) (
            diskprobe_slow_ratio < 0.5
            and on (cluster, instance, target, workload) diskprobe_unhealthy_info{rule="slow_under_load"}
          )

      # Counting its samples turns another rule's samples into a share of time, at any interval.
      - record: group:diskprobe_evaluation:info
        expr: vector(1)

      # A slow filesystem has a shorter wait, so its ticket is there first and speaks for the target.
      - alert: DiskprobeSlowUnderLoad
        expr: |
          group without (file_size) (target:diskprobe_target:info)
          and on (cluster, instance, target) (
            count_over_time(workload:diskprobe_slow_under_load:ratio[1h])
            / scalar(sum(count_over_time(group:diskprobe_evaluation:info[1h]))) > 0.5
          )
          unless on (cluster, instance, target) (
            diskprobe_mount_info and on (cluster, instance, mountpoint) (
              ALERTS{alertname="DiskprobeFilesystemInTrouble", kind="slow", alertstate="firing"}
              and on (cluster, instance, mountpoint) diskprobe_filesystem_slow_seconds
            )
          )
        for: 30m
        keep_firing_for: 30m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $here := printf "cluster=%q, instance=%q, target=%q" (index $labels "cluster") $labels.instance $labels.target -}}
            {{ $labels.target }} on {{ $labels.instance }} is busy and below half of its baseline
            {{- range printf "100 * last_over_time(diskprobe_neighbour_share_ratio{%[1]s}[1h]) and topk(1, sum_over_time(diskprobe_neighbour_share_ratio{%[1]s}[1h]))" $here | query }}
            {{- $its := printf "{%s, user=%q}[1h]" $here .Labels.user }};
            {{ if eq .Labels.user "unattributed" }}an unattributed user{{ else }}{{ .Labels.user }}{{ end }} makes {{ printf "%.0f" .Value }}% of the
            {{ if printf "last_over_time(diskprobe_user_bytes_per_second%[1]s) > 131072 * last_over_time(diskprobe_user_requests_per_second%[1]s)" $its | query }}I/O{{ else }}requests{{ end }},
            and usually {{ range printf "100 * max(last_over_time(diskprobe_neighbour_usual_share_ratio%s)) > 0" $its | query }}{{ printf "%.0f" .Value }}%{{ else }}none{{ end }}{{ end }}
          description: >-
            {{ define "rate" }}{{ if eq .Labels.workload "metadata_1" }}{{ printf "%.0fe-3" .Value | humanize }} ops/s{{ else }}{{ humanize .Value }}B/s{{ end }}{{ end -}}
            {{ $here := printf "cluster=%q, instance=%q, target=%q" (index $labels "cluster") $labels.instance $labels.target -}}
            Most runs of the last hour met unusual load, so the verdict may not have moved.
            {{- range printf "bottomk(1, last_over_time(workload:diskprobe_slow_under_load:ratio{%s}[1h]))" $here | query }}
            {{ .Labels.workload }} is at {{ printf "%.2f" .Value }} of its baseline
            {{- range printf "max by (workload) (diskprobe_baseline_bytes_per_second{%s, workload=%q})" $here .Labels.workload | query }} of {{ template "rate" . }}{{ end }}.
            {{- end }}
          runbook_url: docs/runbook.md#{{ if printf "last_over_time(diskprobe_neighbour_share_ratio{cluster=%q, instance=%q, target=%q}[1h])" (index $labels "cluster") $labels.instance $labels.target | query }}a-busy-disk{{ else }}diskprobeslowunderload{{ end }}

  # Peers are targets with the same name, disk model and file_size. Older daemons give no file_size, and so match
  # each other. Baselines seldom move, and there are many.
  - name: diskprobe-baselines
    interval: 4m
    rules:
      - record: model_target_workload:diskprobe_baseline:median_bytes_per_second
        expr: |
          quantile by (cluster, model, file_size, target, workload) (
            0.5,
            diskprobe_baseline_bytes_per_second
            * on (cluster, instance, target) group_left (model, file_size)
            topk by (cluster, instance, target) (1, target:diskprobe_target:info{model!=""})
          )
          and on (cluster, model, file_size, target)
          count by (cluster, model, file_size, target) (target:diskprobe_target:info) >= 5

      - record: workload:diskprobe_slow_baseline:peer_ratio
        expr: |
          max without (replica, prometheus_replica) (
            diskprobe_baseline_bytes_per_second
            * on (cluster, instance, target) group_left (release, model, firmware, file_size)
            topk by (cluster, instance, target) (1, target:diskprobe_target:info{model!=""})
            / on (cluster, model, file_size, target, workload) group_left ()
            max by (cluster, model, file_size, target, workload) (
              model_target_workload:diskprobe_baseline:median_bytes_per_second
            ) < 0.5
          )

  # What no host can see by itself.
  - name: diskprobe-peers
    rules:
      # The state `learning` may end before the first scrape. A provisional baseline lasts for about an hour.
      - record: target:diskprobe_learning:info
        expr: |
          group without (workload, state, file_size) (
            workload:diskprobe_verdict:not_healthy{state="learning"}
            or target:diskprobe_target:info and on (cluster, instance, target) diskprobe_baseline_provisional
            unless on (cluster, instance, target) diskprobe_hold_info
          )

      # Release names do not sort, so the reference is the kernel whose hosts booted longest ago.
      - record: release_model_target:diskprobe_reference:median_boot_time
        expr: |
          bottomk by (cluster, model, file_size, target) (
            1,
            quantile by (cluster, release, model, file_size, target) (
              0.5,
              target:diskprobe_target:info{model!="", release!="unknown"}
              * on (cluster, instance) group_left () max by (cluster, instance) (diskprobe_boot_time_seconds)
            )
            and count by (cluster, release, model, file_size, target) (target:diskprobe_target:info) >= 5
          )

      # Only hosts seen learning are compared, so that `baseline accept` does not bring a second page.
      - record: workload:diskprobe_peers:bytes_per_second
        expr: |
          diskprobe_throughput_bytes_per_second
          * on (cluster, instance, target) group_left (release, model, firmware, file_size, side)
          topk by (cluster, instance, target) (
            1,
            label_replace(
              topk by (cluster, model, file_size, target) (
                100,
                target:diskprobe_target:info
                and on (cluster, release, model, file_size, target)
                release_model_target:diskprobe_reference:median_boot_time
              ),
              "side", "reference", "", ""
            )
            or label_replace(
              target:diskprobe_target:info{model!="", release!="unknown"}
              and on (cluster, instance, target, release) last_over_time(target:diskprobe_learning:info[7d])
              unless on (cluster, instance, target) diskprobe_hold_info
              unless on (cluster, release, model, file_size, target)
              release_model_target:diskprobe_reference:median_boot_time,
              "side", "relearnt", "", ""
            )
          )

      - record: release_model_target_workload:diskprobe_reference:median_bytes_per_second
        expr: |
          quantile by (cluster, release, model, file_size, target, workload) (
            0.5, workload:diskprobe_peers:bytes_per_second{side="reference"}
          )

      - record: workload:diskprobe_relearnt:peer_ratio
        expr: |
          max without (side, replica, prometheus_replica) (workload:diskprobe_peers:bytes_per_second{side="relearnt"})
          / on (cluster, model, file_size, target, workload) group_left ()
          max by (cluster, model, file_size, target, workload) (
            release_model_target_workload:diskprobe_reference:median_bytes_per_second
          )

      - record: release_model_target_workload:diskprobe_relearnt:peer_ratio
        expr: |
          quantile by (cluster, release, model, file_size, target, workload) (
            0.5, workload:diskprobe_relearnt:peer_ratio
          )
          and count by (cluster, release, model, file_size, target, workload) (
            workload:diskprobe_relearnt:peer_ratio
          ) >= 5

      - alert: DiskprobeKernelSlowerThanPeers
        expr: |
          group by (cluster, namespace, team, release) (workload:diskprobe_relearnt:peer_ratio < 0.7)
          * on (cluster, release) group_left ()
          min by (cluster, release) (release_model_target_workload:diskprobe_relearnt:peer_ratio) < 0.7
        for: 20m
        keep_firing_for: 45m
        labels:
          severity: critical
        annotations:
          summary: New hosts on kernel {{ $labels.release }} reach {{ $value | printf "%.2f" }} of their peers' storage speed
          description: >-
            {{ define "rate" }}{{ if eq .Labels.workload "metadata_1" }}{{ printf "%.0fe-3" .Value | humanize }} ops/s{{ else }}{{ humanize .Value }}B/s{{ end }}{{ end -}}
            {{ range printf "bottomk(1, release_model_target_workload:diskprobe_relearnt:peer_ratio{cluster=%q, release=%q})" (index $labels "cluster") $labels.release | query -}}
            {{ $peers := printf "cluster=%q, model=%q, file_size=%q, target=%q, workload=%q" (index $labels "cluster") .Labels.model (index .Labels "file_size") .Labels.target .Labels.workload -}}
            {{ .Labels.workload }} on {{ .Labels.target }} ({{ .Labels.model }}) runs at
            {{ range printf "topk(1, release_model_target_workload:diskprobe_reference:median_bytes_per_second{%s})" $peers | query }}{{ template "rate" . }} under {{ .Labels.release }}{{ end }} and at
            {{ range printf "quantile by (workload) (0.5, workload:diskprobe_peers:bytes_per_second{%s, release=%q})" $peers .Labels.release | query }}{{ template "rate" . }}{{ end }} under this kernel.
            {{- end }}
            These hosts have no older baseline, so their own verdicts will not show it. Stop the rollout.
          suspect: kernel {{ $labels.release }}, or the image that it came in
          runbook_url: docs/runbook.md#diskprobekernelslowerthanpeers

      - alert: DiskprobeTargetSlowerThanPeers
        expr: |
          min without (workload, file_size) (quantile_over_time(0.5, workload:diskprobe_relearnt:peer_ratio[1h])) < 0.5
          and on (cluster, instance, target, release) workload:diskprobe_relearnt:peer_ratio
          or on (cluster, instance, target)
          min without (workload, file_size) (workload:diskprobe_slow_baseline:peer_ratio)
          unless on (cluster, instance, target) diskprobe_hold_info
        for: 1h
        keep_firing_for: 30m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.target }} on {{ $labels.instance }} takes {{ $value | printf "%.2f" }} of its peers' speed for normal
          description: >-
            {{ define "rate" }}{{ if eq .Labels.workload "metadata_1" }}{{ printf "%.0fe-3" .Value | humanize }} ops/s{{ else }}{{ humanize .Value }}B/s{{ end }}{{ end -}}
            {{ $here := printf "cluster=%q, instance=%q, target=%q" (index $labels "cluster") $labels.instance $labels.target -}}
            {{ range printf "bottomk(1, workload:diskprobe_relearnt:peer_ratio{%s} < 0.5)" $here | query -}}
            {{ .Labels.workload }} runs at
            {{ range printf "topk(1, release_model_target_workload:diskprobe_reference:median_bytes_per_second{cluster=%q, model=%q, file_size=%q, target=%q, workload=%q})" (index $labels "cluster") .Labels.model (index .Labels "file_size") .Labels.target .Labels.workload | query }}{{ template "rate" . }} on peers under {{ .Labels.release }}{{ end }}, and at
            {{ range printf "max by (workload) (diskprobe_throughput_bytes_per_second{%s, workload=%q})" $here .Labels.workload | query }}{{ template "rate" . }}{{ end }} here.
            {{- else }}{{ range printf "bottomk(1, workload:diskprobe_slow_baseline:peer_ratio{%s})" $here | query -}}
            The baseline of {{ .Labels.workload }} is
            {{ range printf "max by (workload) (model_target_workload:diskprobe_baseline:median_bytes_per_second{cluster=%q, model=%q, file_size=%q, target=%q, workload=%q})" (index $labels "cluster") .Labels.model (index .Labels "file_size") .Labels.target .Labels.workload | query }}{{ template "rate" . }}{{ end }} on the median peer, and
            {{ range printf "max by (workload) (diskprobe_baseline_bytes_per_second{%s, workload=%q})" $here .Labels.workload | query }}{{ template "rate" . }}{{ end }} here.
            {{- end }}{{ end }}
          suspect: >-
            {{ if printf "workload:diskprobe_relearnt:peer_ratio{cluster=%q, instance=%q, target=%q} < 0.5" (index $labels "cluster") $labels.instance $labels.target | query -}}
            kernel {{ $labels.release }}, or the image that it came in
            {{- else }}a setting or the disk itself; `diskprobe fleet` tells which{{ end }}
          runbook_url: docs/runbook.md#diskprobetargetslowerthanpeers

      # The median of many hosts shows a loss that each host's own noise hides.
      # Beside a neighbour, one run is enough to pull a ratio down, and that says nothing about the kernel.
      - record: release_workload:diskprobe_baseline:median_ratio
        expr: |
          quantile by (cluster, release, workload) (
            0.5,
            diskprobe_baseline_ratio
            * on (cluster, instance) group_left (release) topk by (cluster, instance) (1, instance:diskprobe_kernel:info)
            unless on (cluster, instance, target, workload) (
              diskprobe_unhealthy_info{rule="slow_under_load"}
              and on (cluster, instance, target) last_over_time(diskprobe_neighbour_share_ratio[5m])
            )
          )

      - alert: DiskprobeKernelSlightlySlower
        expr: |
          group by (cluster, namespace, team, release) (target:diskprobe_upgraded:info)
          * on (cluster, release) group_left () min by (cluster, release) (
            release_workload:diskprobe_baseline:median_ratio < 0.9
            and on (cluster, release) release:diskprobe_upgraded_hosts:count >= 20
          )
        for: 2h
        keep_firing_for: 30m
        labels:
          severity: warning
        annotations:
          summary: The median host on kernel {{ $labels.release }} is at {{ $value | printf "%.2f" }} of its baseline
          description: >-
            Median by workload:
            {{- range printf "release_workload:diskprobe_baseline:median_ratio{cluster=%q, release=%q}" (index $labels "cluster") $labels.release | query | sortByLabel "workload" }}
            {{ .Labels.workload }} {{ printf "%.2f" .Value }}.
            {{- end }}
          suspect: kernel {{ $labels.release }}
          runbook_url: docs/runbook.md#diskprobekernelslightlyslower

  - name: diskprobe-faults
    rules:
      - record: target:diskprobe_hung:seconds
        expr: max without (replica, prometheus_replica) (diskprobe_stall_seconds > 60)

      - alert: DiskprobeStalled
        expr: target:diskprobe_hung:seconds
        keep_firing_for: 10m
        labels:
          severity: critical
        annotations:
          summary: I/O to {{ $labels.target }} on {{ $labels.instance }} has hung for {{ humanizeDuration $value }}
          description: A probe run has not returned. Whatever else uses this filesystem is probably stuck too.
          runbook_url: docs/runbook.md#diskprobestalled

      # The counter misses an error that came before the first scrape; the latest run does not.
      - alert: DiskprobeIOErrors
        expr: |
          group without (reason, workload, outcome, replica, prometheus_replica) (
            increase(diskprobe_run_failures_total{reason="io_error"}[10m]) > 0
            or diskprobe_last_run_info{outcome="failed", reason="io_error"}
          )
        keep_firing_for: 30m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.target }} on {{ $labels.instance }} returns I/O errors"
          description: A read, write or sync failed. The disk or its path is failing, or the filesystem has shut down.
          runbook_url: docs/runbook.md#diskprobeioerrors

      - alert: DiskprobeStalledBriefly
        expr: |
          group without (workload, outcome, reason, replica, prometheus_replica) (
            last_over_time(diskprobe_last_run_info{outcome="stalled"}[30m])
          )
          unless on (cluster, instance, target) last_over_time(target:diskprobe_hung:seconds[45m])
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: I/O to {{ $labels.target }} on {{ $labels.instance }} hung, and came back
          description: A run in the last half hour went more than stall_after past its time cap.
          runbook_url: docs/runbook.md#diskprobestalledbriefly

      # The `release` label lets a kernel's page inhibit the option that the kernel dropped.
      - alert: DiskprobeFinding
        expr: |
          max without (replica, prometheus_replica) (
            diskprobe_finding{kind!~"above_link_speed|link_degraded|application_throttled"}
          )
          * on (cluster, instance) group_left (release) topk by (cluster, instance) (1, instance:diskprobe_kernel:info)
        for: 30m
        keep_firing_for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.target }} on {{ $labels.instance }}: {{ $labels.kind }}{{ with $labels.subject }} ({{ . }}){{ end }}"
          description: &what_the_finding_means >-
            {{ if eq $labels.kind "option_ignored" }}A mount option was asked for and is not in effect.
            {{- else if eq $labels.kind "not_mounted" }}The filesystem is not mounted, so writes to this path land on another disk.
            {{- else if eq $labels.kind "barriers_off" }}Syncs do not flush the disk's cache. A power cut can lose committed data.
            {{- else if eq $labels.kind "write_cache_changed" }}The kernel's idea of the disk's write cache changed, and with it whether flushes are sent.
            {{- else if eq $labels.kind "sync_without_flush" }}Syncs return with no flush reaching the disk. A power cut can lose committed data.
            {{- else if eq $labels.kind "syncs_disabled" }}A sync does nothing here. A power cut can lose committed data.
            {{- else if eq $labels.kind "device_errors" }}The kernel logged I/O errors, timeouts or resets for this device in the last day.
            {{- else if eq $labels.kind "array_degraded" }}An array or pool under this filesystem lacks a disk.
            {{- else if eq $labels.kind "slower_than_siblings" }}Like disks in the same host are more than twice as fast.
            {{- else if eq $labels.kind "not_direct" }}Direct I/O is refused or served from memory, so it does not measure the disk.
            {{- else if eq $labels.kind "not_backed_by_disk" }}The path is not on a disk.
            {{- else if eq $labels.kind "read_only" }}The filesystem is read-only, on the host or only in diskprobe's sandbox.
            {{- else if eq $labels.kind "low_space" }}Free space is below min_free.
            {{- else if eq $labels.kind "filesystem_errors" }}The filesystem has recorded errors.
            {{- else if eq $labels.kind "storage_replaced" }}The disk or filesystem is not the one that the baselines were learnt on.
            {{- else }}Run `diskprobe status` on the host for the details.{{ end }}
          runbook_url: docs/runbook.md#{{ $labels.kind }}

      - alert: DiskprobeAboveLinkSpeed
        expr: max without (replica, prometheus_replica) (diskprobe_finding{kind="above_link_speed"})
        for: 10m
        keep_firing_for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.target }} on {{ $labels.instance }} is faster than its link can carry"
          description: >-
            {{ $here := printf "cluster=%q, instance=%q, target=%q" (index $labels "cluster") $labels.instance $labels.target -}}
            {{ range printf "topk(1, diskprobe_throughput_bytes_per_second{%s})" $here | query -}}
            In {{ .Labels.workload }} the application moved {{ humanize .Value }}B/s
            {{- range printf "max(diskprobe_device_throughput_bytes_per_second{%s, workload=%q})" $here .Labels.workload | query }} and the disks {{ humanize .Value }}B/s{{ end }}.
            {{ end -}}
            {{ range printf "max(diskprobe_link_ceiling_bytes_per_second{%s})" $here | query }}The link carries {{ humanize .Value }}B/s. {{ end -}}
            A cache on the host is answering for the disk.
          runbook_url: docs/runbook.md#diskprobeabovelinkspeed

      - alert: DiskprobeLinkDegraded
        expr: max without (replica, prometheus_replica) (diskprobe_finding{kind="link_degraded"})
        for: 30m
        keep_firing_for: 30m
        labels:
          severity: warning
        annotations:
          summary: The link to {{ $labels.subject }} on {{ $labels.instance }} runs below its maximum speed
          description: >-
            {{ $disk := printf "cluster=%q, instance=%q, device=%q" (index $labels "cluster") $labels.instance $labels.subject -}}
            {{ range printf "topk(1, diskprobe_disk_link_bytes_per_second{%s})" $disk | query -}}
            The {{ .Labels.bus }} link carries {{ humanize .Value }}B/s
            {{- range printf "max(diskprobe_disk_link_max_bytes_per_second{%s})" $disk | query }} and could carry {{ humanize .Value }}B/s{{ end }}.
            {{ end -}}
            Check the adapter, slot and cable.
          runbook_url: docs/runbook.md#diskprobelinkdegraded

      # Filesystems, judged by the applications' own I/O. They are in this group to see a hung target at once.

      # Empty without kube-state-metrics. `namespace` stays diskprobe's own, by which alerts are routed.
      - record: filesystem:diskprobe_claim:info
        expr: |
          group without (fstype, replica, prometheus_replica) (diskprobe_filesystem_info{volume!=""})
          * on (cluster, volume) group_left (claim_namespace, claim) topk by (cluster, volume) (
            1,
            label_replace(
              label_replace(kube_persistentvolume_claim_ref, "volume", "$1", "persistentvolume", "(.*)"),
              "claim", "$1", "name", "(.*)"
            )
          )

      # The value is the age of a stall or the mean wait, in seconds, and 1 for a finding.
      - record: filesystem:diskprobe_trouble:max
        expr: |
          max without (op, replica, prometheus_replica) (
            label_replace(diskprobe_filesystem_stall_seconds > 0, "kind", "stalled", "", "")
            or label_replace(diskprobe_filesystem_slow_seconds, "kind", "slow", "", "")
            or diskprobe_filesystem_finding
          )
          * on (cluster, instance, mountpoint) group_left (volume)
          topk by (cluster, instance, mountpoint) (1, diskprobe_filesystem_info)

      # One name, and a rule for each wait. A throttled cgroup that no target names was limited on purpose.
      - alert: DiskprobeFilesystemInTrouble
        expr: filesystem:diskprobe_trouble:max{kind!~"stalled|slow|application_throttled"}
        for: 30m
        keep_firing_for: 30m
        labels:
          severity: warning
        annotations:
          summary: &filesystem_and_trouble >-
            {{ $labels.mountpoint }}
            {{- with index $labels "volume" }} (volume {{ . }}
            {{- range printf "topk(1, filesystem:diskprobe_claim:info{cluster=%q, volume=%q})" (index $labels "cluster") . | query -}}
            , claim {{ .Labels.claim_namespace }}/{{ .Labels.claim }}{{ end }}){{ end }} on {{ $labels.instance }}
            {{- if eq $labels.kind "stalled" }} has hung for {{ humanizeDuration $value }}
            {{- else if eq $labels.kind "slow" }} is slow: the mean wait is {{ humanizeDuration $value }}
            {{- $here := printf "cluster=%q, instance=%q, mountpoint=%q" (index $labels "cluster") $labels.instance $labels.mountpoint }}
            {{- range printf "100 * last_over_time(diskprobe_neighbour_share_ratio{%[1]s}[5m]) and topk(1, sum_over_time(diskprobe_neighbour_share_ratio{%[1]s}[5m]))" $here | query }}
            {{- $its := printf "{%s, user=%q}[5m]" $here .Labels.user }};
            {{ if eq .Labels.user "unattributed" }}an unattributed user{{ else }}{{ .Labels.user }}{{ end }} makes {{ printf "%.0f" .Value }}% of the
            {{ if printf "last_over_time(diskprobe_user_bytes_per_second%[1]s) > 131072 * last_over_time(diskprobe_user_requests_per_second%[1]s)" $its | query }}I/O{{ else }}requests{{ end }},
            and usually {{ range printf "100 * max(last_over_time(diskprobe_neighbour_usual_share_ratio%s)) > 0" $its | query }}{{ printf "%.0f" .Value }}%{{ else }}none{{ end }}{{ end }}
            {{- else }}: {{ $labels.kind }}{{ with index $labels "subject" }} ({{ . }}){{ end }}{{ end }}
          description: *what_the_finding_means
          runbook_url: docs/runbook.md#diskprobefilesystemintrouble

      # A slow target has alerts of its own, and a held one raises none about speed.
      - alert: DiskprobeFilesystemInTrouble
        expr: |
          filesystem:diskprobe_trouble:max{kind="slow"}
          unless on (cluster, instance, mountpoint) (
            diskprobe_mount_info and on (cluster, instance, target) (target:diskprobe_slow:info or diskprobe_hold_info)
          )
        for: 15m
        keep_firing_for: 30m
        labels:
          severity: warning
          kind: slow # or promtool takes this rule for a duplicate of the one above
        annotations:
          summary: *filesystem_and_trouble
          description: The applications' requests or flushes wait far longer than an ordinary hard disk would make them.
          runbook_url: docs/runbook.md#{{ if printf "last_over_time(diskprobe_neighbour_share_ratio{cluster=%q, instance=%q, mountpoint=%q}[5m])" (index $labels "cluster") $labels.instance $labels.mountpoint | query }}a-busy-disk{{ else }}diskprobefilesystemintrouble{{ end }}

      # A target gets ten minutes to page for its own filesystem, which it does unless it is paused or cannot run.
      # This starts after DiskprobeStalled and ends before it, so that it is inhibited throughout.
      - alert: DiskprobeFilesystemInTrouble
        expr: |
          (
            filesystem:diskprobe_trouble:max{kind="stalled"} > 600
            or filesystem:diskprobe_trouble:max{kind="stalled"} > 60
            unless on (cluster, instance, mountpoint) diskprobe_mount_info
          )
          unless on (cluster, instance, mountpoint) (
            diskprobe_mount_info and on (cluster, instance, target) target:diskprobe_hung:seconds
          )
        for: 1m
        keep_firing_for: 5m
        labels:
          severity: critical
        annotations:
          summary: *filesystem_and_trouble
          description: Requests are in flight and none completes. Whatever uses this filesystem is probably stuck.
          runbook_url: docs/runbook.md#diskprobefilesystemintrouble

  - name: diskprobe-probe
    rules:
      - record: target:diskprobe_paused:info
        expr: max without (replica, prometheus_replica) (diskprobe_paused == 1)

      - alert: DiskprobeBudgetSpent
        expr: max without (replica, prometheus_replica) (diskprobe_budget_limited == 1)
        for: 1h
        keep_firing_for: 1h
        labels:
          severity: warning
        annotations:
          summary: The write budget is slowing the probes of {{ $labels.target }} on {{ $labels.instance }}
          description: >-
            {{ $here := printf "cluster=%q, instance=%q, target=%q" (index $labels "cluster") $labels.instance $labels.target -}}
            Write workloads run less often than the interval, so a collapse takes longer to show.
            {{- range printf "max(diskprobe_budget_spent_bytes{%s})" $here | query }} Spent in the last day: {{ humanize1024 .Value }}B{{ end }}
            {{- range printf "max(diskprobe_budget_bytes{%s})" $here | query }} of {{ humanize1024 .Value }}B.{{ end }}
          runbook_url: docs/runbook.md#diskprobebudgetspent

      # A spent budget has its own alert, and excuses up to a day.
      - alert: DiskprobeNoResults
        expr: |
          group without (workload, outcome, reason, state, rule, replica, prometheus_replica) (
            diskprobe_last_run_info{outcome=~"skipped|failed|stalled", reason!="budget"}
            or diskprobe_unhealthy_info{rule="stale"}
            unless on (cluster, instance, target) ALERTS{alertname="DiskprobeBudgetSpent"}
            or time() - diskprobe_verdict_since_timestamp_seconds{rule=~"stale|budget"} > 86400
          )
          unless on (cluster, instance, target) target:diskprobe_paused:info
        for: 1h
        keep_firing_for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.target }} on {{ $labels.instance }} is not being measured"
          description: >-
            Results are stale or missing.
            {{- range printf `group by (workload, outcome, reason) (diskprobe_last_run_info{cluster=%q, instance=%q, target=%q, outcome!~"measured|contended"})` (index $labels "cluster") $labels.instance $labels.target | query | sortByLabel "workload" }}
            {{ .Labels.workload }}: {{ .Labels.outcome }} ({{ .Labels.reason }}).
            {{- else }} No run says why.{{ end }}
          runbook_url: docs/runbook.md#diskprobenoresults

      # Looks back a day rather than waiting for one, which any reboot would restart.
      - alert: DiskprobeStillLearning
        expr: |
          group without (release, model, firmware) (target:diskprobe_learning:info)
          and on (cluster, instance, target) last_over_time(target:diskprobe_learning:info[1h] offset 22h)
          unless on (cluster, instance, target) target:diskprobe_paused:info
        for: 2h
        keep_firing_for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.target }} on {{ $labels.instance }} has had no baseline for a day"
          description: >-
            {{ with printf `group by (workload) (diskprobe_unhealthy_info{cluster=%q, instance=%q, target=%q, state="learning"})` (index $labels "cluster") $labels.instance $labels.target | query | sortByLabel "workload" -}}
            A collapse would go unnoticed in:{{ range . }} {{ .Labels.workload }}.{{ end }}
            {{- else }}It has only a provisional one, against which only a deep drop shows.{{ end }}
          runbook_url: docs/runbook.md#diskprobestilllearning

      - alert: DiskprobeLeftPaused
        expr: |
          target:diskprobe_paused:info
          and on (cluster, instance, target) last_over_time(target:diskprobe_paused:info[1h] offset 22h)
        for: 2h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.target }} on {{ $labels.instance }} has been paused for a day"
          description: Nothing is measured until someone runs `diskprobe resume`.
          runbook_url: docs/runbook.md#diskprobeleftpaused

      - alert: DiskprobeDown
        expr: max without (replica, prometheus_replica) (up{job="diskprobe"}) == 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: diskprobe on {{ $labels.instance }} cannot be scraped
          description: It has been away for longer than a reboot takes. No other alert can fire for this host.
          runbook_url: docs/runbook.md#diskprobedown

      - alert: DiskprobeAbsent
        expr: absent(up{job="diskprobe"})
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: Prometheus has no diskprobe to scrape
          description: No target has job="diskprobe". Discovery is broken, or the job has another name.
          runbook_url: docs/runbook.md#diskprobeabsent

      - alert: DiskprobeReloadFailed
        expr: max without (replica, prometheus_replica) (diskprobe_config_last_reload_successful == 0)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: diskprobe on {{ $labels.instance }} refused its new config
          description: The old config still runs, but the daemon will not come back from its next restart.
          runbook_url: docs/runbook.md#diskprobereloadfailed

      - alert: DiskprobeStateNotSaved
        expr: max without (replica, prometheus_replica) (diskprobe_state_ok == 0)
        for: 30m
        keep_firing_for: 30m
        labels:
          severity: warning
        annotations:
          summary: diskprobe on {{ $labels.instance }} cannot use its state folder
          description: Baselines will not survive the reboot that brings the next kernel.
          runbook_url: docs/runbook.md#diskprobestatenotsaved

      - alert: DiskprobeStateSetAside
        expr: max without (replica, prometheus_replica) (diskprobe_state_set_aside_files > 0)
        for: 30m
        keep_firing_for: 30m
        labels:
          severity: warning
        annotations:
          summary: diskprobe on {{ $labels.instance }} set aside state that it could not read
          description: The state was corrupt or from a newer version. Baselines learnt since then may take a slow disk for normal.
          runbook_url: docs/runbook.md#diskprobestatesetaside

  # What an application's commits meet: the heartbeat, and the limits of its own cgroup.
  - name: diskprobe-commits
    rules:
      # Waits a round longer than DiskprobeTargetCollapsed, which pages in its place if the workloads fall too.
      # The verdict outlives a rollback, so the good kernel is not paged while the page for the bad one lasts.
      - alert: DiskprobeSyncsCollapsed
        expr: |
          group without (state) (target:diskprobe_heartbeat:not_healthy{state="collapsed"})
          unless on (cluster, instance, target) ALERTS{alertname="DiskprobeTargetCollapsed", alertstate="firing"}
          unless on (cluster, instance, target) (
            ALERTS{alertname="DiskprobeSyncsCollapsed", alertstate="firing"}
            unless on (cluster, instance, target, release) target:diskprobe_target:info
          )
          unless on (cluster, instance, target) target:diskprobe_under_group_alert:info
          unless on (cluster, instance, target) target:diskprobe_paused:info
        for: 15m
        keep_firing_for: 30m
        labels:
          severity: critical
        annotations:
          summary: &slow_syncs >-
            {{ $here := printf "cluster=%q, instance=%q, target=%q" (index $labels "cluster") $labels.instance $labels.target -}}
            {{ $share := printf "round(1 / max(diskprobe_heartbeat_slow_ratio{%s}))" $here | query -}}
            {{ $time := printf "1000 * max(diskprobe_heartbeat_slow_seconds{%s})" $here | query -}}
            {{ $labels.target }} on {{ $labels.instance }}:
            {{ if and $share $time }}{{ $one_in := first $share | value }}{{ $ms := first $time | value -}}
            {{ if lt $one_in 2.0 }}most syncs take{{ else }}1 sync in {{ printf "%.0f" $one_in }} takes{{ end }}
            {{ if lt $ms 10.0 }}{{ printf "%.2g" $ms }}{{ else }}{{ printf "%.0f" $ms }}{{ end }} ms
            {{- else }}syncs are slow{{ end }}
            {{- range printf "100 * last_over_time(diskprobe_neighbour_share_ratio{%[1]s}[5m]) and topk(1, sum_over_time(diskprobe_neighbour_share_ratio{%[1]s}[5m]))" $here | query }}
            {{- $its := printf "{%s, user=%q}[5m]" $here .Labels.user }};
            {{ if eq .Labels.user "unattributed" }}an unattributed user{{ else }}{{ .Labels.user }}{{ end }} makes {{ printf "%.0f" .Value }}% of the
            {{ if printf "last_over_time(diskprobe_user_bytes_per_second%[1]s) > 131072 * last_over_time(diskprobe_user_requests_per_second%[1]s)" $its | query }}I/O{{ else }}requests{{ end }},
            and usually {{ range printf "100 * max(last_over_time(diskprobe_neighbour_usual_share_ratio%s)) > 0" $its | query }}{{ printf "%.0f" .Value }}%{{ else }}none{{ end }}{{ end }}
          description: &syncs_as_they_were >-
            {{ $here := printf "cluster=%q, instance=%q, target=%q" (index $labels "cluster") $labels.instance $labels.target -}}
            Commits to this filesystem wait as the heartbeat's do.
            {{- range printf `max(diskprobe_heartbeat_baseline_seconds{%s, percentile="99"})` $here | query }} The baseline's p99 is {{ humanizeDuration .Value }}.{{ end }}
            {{- range printf "max(diskprobe_heartbeat_ceiling_seconds{%s})" $here | query }} The ceiling is {{ humanizeDuration .Value }}.{{ end }}
            {{- with printf "sort_desc(round(100 * max by (part) (diskprobe_lost_time_ratio{%s})) >= 10)" $here | query }} Where the time went:
            {{- range $rank, $_ := . }}{{ if $rank }},{{ end }} {{ reReplaceAll "_" " " .Labels.part }} {{ .Value }}%{{ end }}.{{ end }}
            {{- range printf "max(diskprobe_held_requests_per_second{%s})" $here | query }} The disks are held at {{ printf "%.0f" .Value }} IOPS.{{ end }}
            {{- range printf "max(diskprobe_held_bytes_per_second{%s})" $here | query }} The disks are held at {{ humanize .Value }}B/s.{{ end }}
          suspect: *first_suspect
          runbook_url: docs/runbook.md#{{ if printf "last_over_time(diskprobe_neighbour_share_ratio{cluster=%q, instance=%q, target=%q}[5m])" (index $labels "cluster") $labels.instance $labels.target | query }}a-busy-disk{{ else }}diskprobesyncscollapsed{{ end }}

      - alert: DiskprobeSyncsSlow
        expr: |
          group without (state) (target:diskprobe_heartbeat:not_healthy{state=~"degraded|collapsed"})
          unless on (cluster, instance, target) target:diskprobe_under_group_alert:info
        for: 30m
        keep_firing_for: 30m
        labels:
          severity: warning
        annotations:
          summary: *slow_syncs
          description: *syncs_as_they_were
          suspect: *first_suspect
          runbook_url: docs/runbook.md#{{ if printf "last_over_time(diskprobe_neighbour_share_ratio{cluster=%q, instance=%q, target=%q}[5m])" (index $labels "cluster") $labels.instance $labels.target | query }}a-busy-disk{{ else }}diskprobesyncsslow{{ end }}

      # The wait gives a stall that lasts the time to page instead. That page ends 10 minutes after the stall.
      - alert: DiskprobeSyncStalled
        expr: |
          max without (replica, prometheus_replica) (increase(diskprobe_stalls_total[30m]) > 0)
          unless on (cluster, instance, target) last_over_time(ALERTS{alertname="DiskprobeStalled"}[25m])
          unless on (cluster, instance, target) ALERTS{alertname="DiskprobeStalledBriefly"}
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A sync to {{ $labels.target }} on {{ $labels.instance }} waited for over a second
          description: It happened in the last half hour. Other commits to this filesystem probably waited too.
          runbook_url: docs/runbook.md#diskprobesyncstalled

      - alert: DiskprobeHeartbeatUnknown
        expr: |
          group without (state, release, model, firmware) (target:diskprobe_heartbeat:not_healthy{state="unknown"})
          unless on (cluster, instance, target) target:diskprobe_paused:info
          unless on (cluster, instance, target) ALERTS{alertname=~"DiskprobeNoResults|DiskprobeStalled"}
          unless on (cluster, instance, target) (
            diskprobe_heartbeat_verdict_info{rule="budget"}
            and on (cluster, instance, target) ALERTS{alertname="DiskprobeBudgetSpent"}
          )
          unless on (cluster, instance, target) (
            diskprobe_heartbeat_verdict_info{rule="slow_under_load"}
            and on (cluster, instance, target) (
              ALERTS{alertname="DiskprobeSlowUnderLoad"}
              or diskprobe_mount_info and on (cluster, instance, mountpoint)
              ALERTS{alertname="DiskprobeFilesystemInTrouble", kind="slow", alertstate="firing"}
            )
          )
        for: 1h
        keep_firing_for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $here := printf "cluster=%q, instance=%q, target=%q" (index $labels "cluster") $labels.instance $labels.target -}}
            The heartbeat of {{ $labels.target }} on {{ $labels.instance }} has had no verdict for an hour
            {{- if printf `diskprobe_heartbeat_verdict_info{%s, rule="slow_under_load"}` $here | query }}
            {{- range printf "100 * last_over_time(diskprobe_neighbour_share_ratio{%[1]s}[5m]) and topk(1, sum_over_time(diskprobe_neighbour_share_ratio{%[1]s}[5m]))" $here | query }}
            {{- $its := printf "{%s, user=%q}[5m]" $here .Labels.user }};
            {{ if eq .Labels.user "unattributed" }}an unattributed user{{ else }}{{ .Labels.user }}{{ end }} makes {{ printf "%.0f" .Value }}% of the
            {{ if printf "last_over_time(diskprobe_user_bytes_per_second%[1]s) > 131072 * last_over_time(diskprobe_user_requests_per_second%[1]s)" $its | query }}I/O{{ else }}requests{{ end }},
            and usually {{ range printf "100 * max(last_over_time(diskprobe_neighbour_usual_share_ratio%s)) > 0" $its | query }}{{ printf "%.0f" .Value }}%{{ else }}none{{ end }}{{ end }}
            {{- end }}
          description: >-
            Slow syncs may go unnoticed, though the workloads are measured.
            {{- range printf `topk(1, timestamp(diskprobe_heartbeat_verdict_info{cluster=%q, instance=%q, target=%q, state="unknown"}))` (index $labels "cluster") $labels.instance $labels.target | query }}
            The reason is {{ .Labels.rule }}.
            {{- end }}
          runbook_url: docs/runbook.md#{{ if printf "last_over_time(diskprobe_neighbour_share_ratio{cluster=%q, instance=%q, target=%q}[5m]) and on (cluster, instance, target) diskprobe_heartbeat_verdict_info{rule=%q}" (index $labels "cluster") $labels.instance $labels.target "slow_under_load" | query }}a-busy-disk{{ else }}diskprobeheartbeatunknown{{ end }}

      # Only for the cgroup that the target names. Any other was limited on purpose.
      - alert: DiskprobeApplicationThrottled
        expr: |
          max without (replica, prometheus_replica) (diskprobe_finding{kind="application_throttled"})
          and on (cluster, instance, target, subject)
          label_replace(diskprobe_application_up, "subject", "$1", "cgroup", "(.*)")
          unless on (cluster, instance, target) diskprobe_hold_info
        for: 10m
        keep_firing_for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.subject }} on {{ $labels.instance }} is held at its I/O limit on {{ $labels.target }}"
          description: >-
            {{ $here := printf "cluster=%q, instance=%q, target=%q" (index $labels "cluster") $labels.instance $labels.target -}}
            The probe does not share the limit, so its workloads do not show it.
            {{- range printf "topk(1, round(100 * diskprobe_application_limit_use_ratio{%s}))" $here | query }}
            {{ .Labels.cgroup }} uses {{ .Value }}% of its {{ .Labels.limit }} on {{ .Labels.device }}.
            {{- end }}
            {{- range printf "round(100 * max(diskprobe_application_io_pressure_ratio{%s}))" $here | query }}
            The application waits for I/O {{ .Value }}% of the time.
            {{- end }}
          runbook_url: docs/runbook.md#diskprobeapplicationthrottled

      - alert: DiskprobeCgroupUnreadable
        expr: |
          max without (replica, prometheus_replica) (diskprobe_application_up == 0)
          unless on (cluster, instance, target) target:diskprobe_paused:info
        for: 1h
        keep_firing_for: 15m
        labels:
          severity: warning
        annotations:
          summary: diskprobe on {{ $labels.instance }} cannot read {{ $labels.cgroup }}, the cgroup of {{ $labels.target }}
          description: The application is stopped or in another cgroup, or access is denied. A throttle would go unnoticed.
          runbook_url: docs/runbook.md#diskprobecgroupunreadable

  # Whether a reboot manager may go on to the next host.
  - name: diskprobe-rollout
    rules:
      # A host is on trial for two hours from its first boot on another kernel, and for up to a day while it is worse.
      # The rule reads its own past, so a trial goes on while the host is away, and a second reboot does not restart it.
      - record: instance:diskprobe_on_trial:boot_time
        expr: |
          topk by (cluster, instance) (
            1,
            last_over_time(instance:diskprobe_on_trial:boot_time[1h]) > time() - 2 * 3600
            or last_over_time(instance:diskprobe_on_trial:boot_time[1h]) > time() - 24 * 3600
            and on (cluster, instance) last_over_time(target:diskprobe_holds_rollout:info{kind!="unjudged"}[1h])
            or on (cluster, instance, release)
            group without (pti) (instance:diskprobe_kernel:info{release!="unknown"})
            * on (cluster, instance) group_left ()
            max by (cluster, instance) (diskprobe_boot_time_seconds > time() - 2 * 3600)
            and on (cluster, instance) (
              target:diskprobe_upgraded:info
              # A host that was re-imaged, or that only watches, has no earlier kernel of its own to tell of.
              or count by (cluster, instance) (
                group by (cluster, instance, release) (
                  last_over_time(instance:diskprobe_kernel:info{release!="unknown"}[2h])
                )
              ) > 1
            )
          )

      - record: target:diskprobe_fault:info
        expr: |
          group by (cluster, instance, target, mountpoint, kind) (
            diskprobe_finding{kind=~"barriers_off|write_cache_changed|sync_without_flush|syncs_disabled|not_backed_by_disk"}
            or label_replace(
              diskprobe_stall_seconds > 0 or diskprobe_last_run_info{outcome="stalled"}, "kind", "stalled", "", ""
            )
            or label_replace(
              diskprobe_last_run_info{outcome=~"skipped|failed", reason!~"paused|budget|target_busy"},
              "kind", "$1", "reason", "(.*)"
            )
            or filesystem:diskprobe_trouble:max{kind=~"stalled|read_only|barriers_off|write_cache_changed|sync_without_flush|syncs_disabled"}
            or filesystem:diskprobe_trouble:max{kind="slow"} unless on (cluster, instance, mountpoint) diskprobe_mount_info
          )

      # The daemon dates only its verdicts. A fault that is back within an hour, as after a reboot, is the same one.
      - record: target:diskprobe_fault:start_time
        expr: |
          last_over_time(target:diskprobe_fault:start_time[1h]) and target:diskprobe_fault:info
          or timestamp(target:diskprobe_fault:info)

      # What began before the upgrade is not its doing. The five minutes allow for clocks that differ.
      # A slow verdict has no ratio until fresh runs confirm it.
      - record: target:diskprobe_holds_rollout:info
        expr: |
          group by (cluster, instance, target, mountpoint, kind) (
            (
              target:diskprobe_fault:start_time
              or label_replace(diskprobe_verdict_since_timestamp_seconds, "kind", "slow", "", "")
              and on (cluster, instance, target) target:diskprobe_slow:info
              unless on (cluster, instance, target) target:diskprobe_paused:info
            )
            > on (cluster, instance) group_left () max by (cluster, instance) (instance:diskprobe_on_trial:boot_time) - 300
            or label_replace(max by (cluster, instance) (up{job="diskprobe"}) == 0, "kind", "gone", "", "")
            and on (cluster, instance) instance:diskprobe_on_trial:boot_time
            or label_replace(
              diskprobe_unhealthy_info{rule=~"awaiting_runs|no_baseline|slow_under_load|stale|budget|target_busy"}
              or diskprobe_unhealthy_info{state=~"degraded|collapsed"}
              unless on (cluster, instance, target, workload) diskprobe_slow_ratio,
              "kind", "unjudged", "", ""
            )
            and on (cluster, instance) instance:diskprobe_on_trial:boot_time > time() - 2 * 3600
            unless on (cluster, instance, target) (diskprobe_hold_info or target:diskprobe_paused:info)
          )

      # It has no wait, so it is never pending. A page that says to stop the rollout holds it however old its hosts are.
      - alert: DiskprobeHoldRollout
        expr: |
          instance:diskprobe_on_trial:boot_time and on (cluster, instance) target:diskprobe_holds_rollout:info
          or group by (cluster, namespace, team, release) (
            ALERTS{alertname=~"DiskprobeKernelRegression|DiskprobeKernelSlowerThanPeers", alertstate="firing"}
          )
        keep_firing_for: 5m
        labels:
          severity: none
        annotations:
          summary: >-
            Hold the rollout of kernel {{ $labels.release }}
            {{- with index $labels "instance" }} for {{ . }}{{ end }}
          description: >-
            {{ with index $labels "instance" -}}
            Since its upgrade:
            {{- range printf "target:diskprobe_holds_rollout:info{cluster=%q, instance=%q}" (index $labels "cluster") . | query | sortByLabel "kind" }}
            {{ or (index .Labels "target") (index .Labels "mountpoint") "the host" }}: {{ .Labels.kind }}.
            {{- end }}
            {{- else }}Storage is slower on this kernel, and a page says so.{{ end }}
          runbook_url: docs/runbook.md#diskprobeholdrollout
