"""What `--format prometheus` prints for node_exporter's textfile collector is valid."""

from lab.shell import diskprobe, sh
from lab.trees import write_tree


def valid_metrics(*arguments):
    text = diskprobe(*arguments, "--format", "prometheus").stdout
    assert sh("promtool", "check", "metrics", input=text).stderr == ""
    return text


def test_probe_prints_valid_metrics(folder):
    text = valid_metrics("probe", folder, "--runs", 1, "--file-size", "2MiB", "--workload", "direct_write_1")
    assert f'diskprobe_throughput_bytes_per_second{{target="{folder}",workload="direct_write_1"}}' in text


def test_odd_mount_points_give_valid_labels(folder):
    names = [rb"a\040b\011c\012d\134040", b"\xff", b"\xfe", rb"\134xff", b'q"uote']
    lines = [
        b"%d 20 8:%d / /srv/%s rw - ext4 /dev/sdb rw" % (60 + n, n, name) for n, name in enumerate(names)
    ]
    root = write_tree(folder, {"proc/1/mountinfo": b"\n".join(lines)})
    assert valid_metrics("inspect", "--root", root).count("\ndiskprobe_mount_info{") == len(names)
