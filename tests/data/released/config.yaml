# Every released key, enumerated value and built-in workload.
interval: 10m
heartbeat: 2s
write_budget: 8GiB
file_size: 16MiB
min_free: 10%
stall_after: 30s
detector:
  collapsed_below: 0.6
  degraded_below: 0.75
  faster_above: 2.5
  learning_runs: 20
  refine_for: 12h
  adopt_after: 2d
workloads:
  - {name: lookup, pattern: random_read, block_size: 4KiB, threads: 2, direct: true}
  - {name: scan, pattern: sequential_read, sync: none, operations: 50, max_duration: 1s}
  - {name: pages, pattern: random_write, sync: fsync, sync_every_writes: 10}
  - {name: redo, pattern: sequential_write, sync: fdatasync, sync_every: 5s}
  - {name: clients, pattern: random_mixed, sync: o_sync, read_percent: 70}
  - {name: journal, pattern: append, sync: o_dsync}
  - {name: files, pattern: metadata}
targets:
  - path: /data/probe
    name: mysql
    mountpoint: /data
    cgroup: /system.slice/mysql.service
    heartbeat: 500ms
    max_sync_p99: 50ms
    write_budget: 8GiB
    file_size: 16MiB
    min_free: 1GiB
    floors: {direct_read_1: 1MiB}
    workloads:
      - direct_read_1
      - direct_read_4
      - direct_read_32
      - large_read_1
      - direct_write_1
      - direct_write_4
      - buffered_fsync_4
      - sequential_write_1
      - metadata_1
      - direct_sequential_1
      - direct_mixed_1
      - direct_mixed_4
      - wal_fdatasync_1
  - path: /logs
    heartbeat: "off"
    workloads: [lookup, scan, pages, redo, clients, journal, files]
