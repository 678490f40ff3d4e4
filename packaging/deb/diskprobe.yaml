# With no target, diskprobe exports the host's settings and disk counters, and probes nothing.
# To probe a filesystem, make a folder on it, list it below and reload:
#
#   install -d -o diskprobe -g diskprobe /data/probe
#   systemctl reload diskprobe
#
# Every key is shown in /usr/share/doc/diskprobe/examples/diskprobe.example.yaml.

interval: 5m

# targets:
#   - path: /data/probe
#     mountpoint: /data
