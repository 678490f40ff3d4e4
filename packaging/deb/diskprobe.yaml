# diskprobe watches every filesystem, and probes each disk on which a folder of its own can hurt nobody.
# `diskprobe status` says why a filesystem is not probed. To probe it anyway, name a folder on it under
# `targets`. `systemctl reload diskprobe` makes the folder and applies this file.
#
# Every key is shown in /usr/share/doc/diskprobe/examples/diskprobe.example.yaml.

interval: 5m

discover:
  probe: true

# targets:
#   - path: /data/probe
#     mountpoint: /data
