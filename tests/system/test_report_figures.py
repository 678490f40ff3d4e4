"""What reports say about model disks of a known speed."""

from lab.shell import diskprobe


def test_the_table_gives_the_latency_of_a_whole_commit(slow_flush):
    done = diskprobe(
        "probe", slow_flush.path, "--workload", "wal_fdatasync_1", "--runs", "1", "--duration", "500ms"
    )
    header, row = done.stdout.splitlines()[3:5]
    value, unit = row[: header.index("commit p99") + len("commit p99")].split()[-2:]
    assert float(value) * {"ms": 1e-3, "s": 1}[unit] >= 0.05
