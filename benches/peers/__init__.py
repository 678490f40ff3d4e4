"""diskprobe beside fio, sysbench and node_exporter. `scripts/bench` runs it."""
