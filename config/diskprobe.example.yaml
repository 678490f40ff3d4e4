# yaml-language-server: $schema=diskprobe.schema.json
#
# Every key is optional; the top-level values here are the defaults.
# `diskprobe check-config FILE` validates a file and prints what it would write a day.

interval: 5m          # between rounds; each host picks its own phase
heartbeat: 1s         # between small durable commits, or off
write_budget: 4GiB    # a rolling day's runs, scratch files and beats: for each target, and for all discovered ones
file_size: 64MiB      # of each scratch file: one for direct I/O, one for buffered
stall_after: 20s      # how long the storage may make no progress before that is a stall
max_sync_p50: 250ms   # a target is collapsed while most syncs take longer, baseline or not; or off
# min_free: 10GiB     # a size or a percentage; by default 5% of the filesystem, at most 1GiB

discover:             # or off
  probe: false        # make targets of the filesystems where that can hurt nobody
  include: []         # watch only mount points at or under these paths; all by default
  exclude: []

detector:
  collapsed_below: 0.65   # of the baseline
  degraded_below: 0.8
  faster_above: 2.0       # a gain this large often means that syncs stopped being real
  learning_runs: 12       # runs before the first verdict
  refine_for: 24h         # then the baseline is frozen
  adopt_after: 24h        # of health, and a changed setting is no longer a suspect

targets:
  - path: /data/probe     # an existing folder beside a database's data directory, never inside it
    name: mysql           # the `target` label; the path by default
    mountpoint: /data     # refuse to probe unless the path is on this mount
    workloads: [direct_read_1, buffered_fsync_4, redo_log]   # the nine defaults if left out
    floors:               # bytes a second below which a workload is collapsed, baseline or not
      buffered_fsync_4: 1MiB
    max_sync_p99: 50ms    # the heartbeat's p99 above which the target is collapsed, baseline or not
    cgroup: /system.slice/mysql.service   # the application's, whose I/O limits the probe does not share
    # heartbeat, max_sync_p50, write_budget, file_size and min_free may be set here too.

workloads:
  - name: redo_log
    pattern: sequential_write   # or random_read, sequential_read, random_write, random_mixed, append, metadata
    # read_percent: 70          # for random_mixed
    block_size: 8KiB
    threads: 1
    direct: true
    sync: fdatasync             # or none, fsync, o_sync, o_dsync
    sync_every_writes: 1        # for fsync and fdatasync; `sync_every: 5s` syncs by time
    operations: 100             # a run ends at this many
    max_duration: 2s            # or after this long
