# Every released key and enumerated value. The test fills `define` with the workloads of config.yaml.
title: Every key
filesystems:
  - {type: ext4, mkfs: [defaults], mount: [noatime]}
  - type: xfs
  - type: btrfs
  - type: none
write_cache: [write back, write through]
workloads: [direct_read_1, lookup]
define: []
repeats: 2
duration: 2s
run_size: 32MiB
file_size: 16MiB
image_size: 1GiB
stall_after: 30s
