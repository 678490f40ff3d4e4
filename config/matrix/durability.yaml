# Philippe Makowski's Firebird experiment, with 8 KiB page writes in place of TPC-C.
title: What durability costs
filesystems:
  - type: ext4
    mount:
      - barrier=1
      - barrier=0
      - sync,barrier=0
  - type: none
define:
  - {name: not_forced, pattern: random_write, block_size: 8KiB}
  - {name: flushed, pattern: random_write, block_size: 8KiB, sync: fsync, sync_every_writes: 100, sync_every: 5s}
  - {name: forced, pattern: random_write, block_size: 8KiB, sync: o_dsync}
workloads: [not_forced, flushed, forced]
repeats: 5
