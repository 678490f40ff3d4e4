# The values of labels, which JSON fields have too.
finding kind: [above_link_speed, application_throttled, array_degraded, barriers_off, device_errors,
  filesystem_errors, link_degraded, low_space, not_backed_by_disk, not_direct, not_mounted, option_ignored,
  read_only, slower_than_siblings, storage_replaced, sync_without_flush, syncs_disabled, write_cache_changed]
outcome: [contended, failed, measured, skipped, stalled]
reason: [budget, child_crashed, cpu_busy, deadline, direct_refused, disk_busy, earlier_run_stuck, io_error,
  low_space, misaligned, missing_path, no_space, not_mounted, ok, paused, permission_denied, raw_device, read_only,
  served_from_memory, target_busy, unsafe_scratch]
rule: [average_loss, awaiting_runs, deep_drop, gain, held, lasting_drop, long_waits, no_baseline, over_ceiling,
  severe_median, severe_tail, slow_median, slow_often, slow_tail, slow_under_load, stale, steady_loss, under_floor,
  within_baseline]
source state: [absent, denied, failed, known]
verdict state: [collapsed, degraded, faster, healthy, learning, unknown]
