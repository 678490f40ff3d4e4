# O_SYNC clients on XFS with and without reflink and crc, and on ext4, as on the linux-xfs list in 2020.
title: Synchronous clients on XFS and ext4
filesystems:
  - type: xfs
    mkfs:
      - -m crc=1,reflink=1
      - -m crc=1,reflink=0
      - -m crc=0,reflink=0
  - type: ext4
define:
  - {name: o_sync_1, pattern: random_write, sync: o_sync}
  - {name: o_sync_32, pattern: random_write, sync: o_sync, threads: 32}
workloads: [o_sync_1, o_sync_32]
repeats: 5
