# For each command, the fields of each object in its JSON, by the path of that object.
baseline show:
  "": [format, targets]
  ".targets[]": [baseline_kernel, changes, heartbeat, name, path, replaced, workloads]
check-config:
  "": [format, interval_seconds, targets]
  ".targets[]": [bytes_per_day, bytes_per_round, cgroup, heartbeat_seconds, max_sync_p99_seconds, name, path,
    scratch_bytes, stretched, workloads, write_budget]
  ".targets[].workloads[]": [block_size, direct, max_duration, name, operations, pattern, read_percent, sync,
    sync_every, sync_every_writes, threads]
  ".targets[].workloads[].max_duration": [nanos, secs]
  ".targets[].workloads[].sync_every": [nanos, secs]
compare:
  "": [findings, format, host, missed_limits, suspects, verdicts, version]
  ".findings[]": [kind, message, subject, target]
  ".suspects[]": [after, before, devices, evidence, likelihood, setting, target]
  ".verdicts[]": [after_bytes_per_second, after_sync_seconds, before_bytes_per_second, before_sync_seconds, change,
    note, ratio, ratio_high, ratio_low, state, sync_ratio, sync_ratio_high, sync_ratio_low, target, workload]
fleet:
  "": [complaints, findings, format, groups, host, outliers, reports, skipped, slow_kernels, uncompared, unmeasured,
    version]
  ".complaints[]": [host, message, target]
  ".findings[]": [host, kind, message, subject, target]
  ".groups[]": [disks, kernels, targets, workloads]
  ".groups[].workloads[]": [bytes_per_second, description, outlier_below, spec, spread, targets, workload]
  ".outliers[]": [bytes_per_second, disks, host, ratio, state, suspects, target, typical_bytes_per_second, workload]
  ".outliers[].suspects[]": [after, before, devices, evidence, likelihood, setting]
  ".skipped[]": [file, why]
  ".slow_kernels[]": [disks, ratio, release, than, workload]
  ".unmeasured[]": [host, target, workloads]
history:
  "": [bytes_per_second, evidence, flushes_per_sync, message, outcome, reason, target, time, timing, workload]
  ".evidence": [direct, disks, idle_runqueue_wait, load, own_read_bytes, own_written_bytes]
  ".evidence.disks[]": [flushes, name, read_bytes, written_bytes]
  ".evidence.load": [foreign_bytes_per_second, foreign_queue_depth, foreign_requests_per_second, runnable_per_cpu,
    runqueue_wait]
  ".timing": [commit_p99_seconds, operations, read, read_bytes, seconds, sync, write, written_bytes]
  ".timing.read": [count, p50_seconds, p99_seconds, total_seconds]
  ".timing.sync": [count, p50_seconds, p99_seconds, total_seconds]
  ".timing.write": [count, p50_seconds, p99_seconds, total_seconds]
history --changes:
  "": [kind, message, target, time]
inspect:
  "": [findings, format, host, kernel, kernel_log, sources, targets, time, version]
  ".findings[]": [kind, message, subject, target]
  ".kernel": [boot_id, boot_parameters, boot_time, cpu_governor, mitigations, pcid, pti, release, tunables,
    writeback]
  ".kernel_log[]": [device, fstype, kind, microseconds, option, text]
  ".sources.mountinfo": [bad_lines, state]
  ".targets[]": [attributes, barriers, device_errors, disks, filesystem_errors, filesystem_id, filesystem_options,
    filesystem_uuid, fstab_options, fstype, ignored_options, io_limit, layers, link_ceiling_bytes_per_second,
    module_parameters, mountpoint, name, options, path, source]
  ".targets[].disks[]": [device_cache, firmware, fua, id, link, logical_block_size, max_sectors_kb, model, name,
    nr_requests, number, paths, read_ahead_kb, rotational, scheduler, wbt_lat_usec, write_cache]
  ".targets[].disks[].link": [bus, bytes_per_second, maximum, negotiated]
  ".targets[].disks[].link.maximum": [gigabits, lanes]
  ".targets[].disks[].link.negotiated": [gigabits, lanes]
  ".targets[].ignored_options[]": [option, why]
  ".targets[].layers[]": [attributes, below, depth, is_of_log, is_read_only, kind, label, md_missing_disks, md_sync,
    name, number, snapshots, write_cache]
matrix:
  "": [cells, clusters, device, format, host, kernel, repeats, setups, time, title, version, workloads]
  ".cells[]": [cluster, crash_safe, result, risks, setup, workload]
  ".cells[].result": [bytes_per_second, commit_p99_seconds, description, device_bytes_per_second, flushes_per_sync,
    message, operations_per_second, outcome, p50_seconds, p99_seconds, reason, runs, spec, spread, sync_p99_seconds,
    sync_seconds, target, workload]
  ".clusters[]": [least_bytes_per_second, median_bytes_per_second, most_bytes_per_second, name, settings, setups,
    workload]
  ".device": [direct_io, kind, path]
  ".setups[]": [filesystem, findings, mkfs, mount, name, refused, risks, storage, write_cache]
  ".setups[].findings[]": [kind, message, subject, target]
  ".setups[].storage": [attributes, barriers, device_errors, disks, filesystem_errors, filesystem_id,
    filesystem_options, filesystem_uuid, fstab_options, fstype, ignored_options, io_limit, layers,
    link_ceiling_bytes_per_second, module_parameters, mountpoint, options, source]
  ".setups[].storage.ignored_options[]": [option, why]
matrix --dry-run:
  "": [cell_count, device, device_bytes, estimated_seconds, format, most_written_bytes, repeats, setups, workloads]
  ".device": [direct_io, kind]
probe:
  "": [durability, findings, format, host, kernel, kernel_log, results, sources, targets, time, version]
  ".durability[]": [etcd_p99_seconds, meets_etcd_limit, rungs, syncs_are_real, target, unflushed_disks, why_unknown]
  ".durability[].rungs[]": [commits_per_second, flushes_per_commit, max_lost_commits, outcome, p99_seconds,
    power_cut_loses, workload]
  ".results[]": [bytes_per_second, commit_p99_seconds, description, device_bytes_per_second, flushes_per_sync,
    message, operations_per_second, outcome, p50_seconds, p99_seconds, reason, runs, spec, spread, sync_p99_seconds,
    sync_seconds, target, workload]
  ".results[].runs[]": [bytes_per_second, evidence, flushes_per_sync, outcome, reason, time, timing, workload]
  ".results[].runs[].evidence": [direct, disks, idle_runqueue_wait, load, own_read_bytes, own_written_bytes]
  ".results[].runs[].timing": [commit_p99_seconds, operations, read, read_bytes, seconds, sync, write,
    written_bytes]
  ".results[].spec": [block_size, direct, file_size, max_duration, name, operations, pattern, read_percent, sync,
    sync_every, sync_every_writes, threads]
  ".targets[]": [attributes, barriers, device_errors, disks, filesystem_errors, filesystem_id, filesystem_options,
    filesystem_uuid, fstab_options, fstype, ignored_options, io_limit, layers, link_ceiling_bytes_per_second,
    module_parameters, mountpoint, name, options, path, source]
replay:
  "": [events, format, host, runs, version]
  ".events[]": [line, ratio, rule, state, target, time, workload]
status:
  "": [format, host, interval_seconds, kernel, reload_error, state_error, state_set_aside, targets, time, version]
  ".targets[]": [acceptance, accepting, application, attributes, barriers, baseline_kernel, budget, changed_at,
    changes, confirming, device_errors, disks, events, filesystem_errors, filesystem_id, filesystem_options,
    filesystem_uuid, findings, fstab_options, fstype, heartbeat, hold, ignored_options, interval_seconds, io_limit,
    judged, last_change, layers, learning_runs, link_ceiling_bytes_per_second, lost_time, module_parameters,
    mountpoint, name, options, path, pause, replaced, rule, since, source, stall_seconds, summary, suspects,
    verdict, workloads, written_bytes]
  ".targets[].budget": [bytes, limited, spent_bytes]
  ".targets[].changes[]": [after, before, devices, setting]
  ".targets[].events[]": [kind, message, time]
  ".targets[].findings[]": [kind, message, subject, target]
  ".targets[].heartbeat": [baseline_frozen, baseline_p50_seconds, baseline_p99_seconds, beats_to_learn, gap_seconds,
    judged, max_sync_p99_seconds, message, p50_seconds, p99_seconds, replaced_baseline_p50_seconds, rule, since,
    slow_one_in, slow_seconds, stalls, state, waiting_seconds]
  ".targets[].hold": [reason, until]
  ".targets[].pause": [until]
  ".targets[].suspects[]": [after, before, devices, evidence, likelihood, setting]
  ".targets[].workloads[]": [baseline_bytes_per_second, baseline_frozen, baseline_spread, baseline_sync_seconds,
    bytes_per_second, description, floor_bytes_per_second, flushes_per_sync, judged, last_success, may_be_collapsed,
    message, outcome, ratio, reason, replaced_baseline_bytes_per_second, rule, runs_to_learn, since, spec, state,
    sync_seconds, workload]
  ".targets[].workloads[].spec": [block_size, direct, file_size, max_duration, name, operations, pattern,
    read_percent, sync, sync_every, sync_every_writes, threads]
  ".targets[].workloads[].spec.max_duration": [nanos, secs]
