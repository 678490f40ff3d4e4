"""The counters of each disk, beside node_exporter's."""

import urllib.request

import pytest

from lab.daemon import Daemon, Metrics
from lab.shell import background, free_port, wait_for
from lab.trees import captured_host, write_tree

MIXED_KERNELS = """\
   8       0 sda 1 2 8 4 5 6 7 8 9 10 11
   8      16 sdb 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15
   8      32 sdc 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17
   8      48 sdd 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19
   8      49 sdd1 1 2 3 4 5 6 7 8 9 10 11
   7       0 loop0 1 2 3 4 5 6 7 8 9 10 11"""


def counters(metrics, prefix):
    return {
        (each.name.removeprefix(prefix), each.labels["device"]): each.value
        for each in metrics.samples
        if each.name.startswith(prefix) and each.name.endswith(("_total", "_io_now"))
    }


@pytest.mark.parametrize("host", ["6.12-pti-on", "mixed"])
def test_counters_equal_node_exporters(folder, host):
    if host == "mixed":
        root = write_tree(folder / host, {"proc/diskstats": MIXED_KERNELS, "sys/block/.keep": ""})
    else:
        root = captured_host(host, folder)
    address = f"127.0.0.1:{free_port()}"
    paths = (f"--path.procfs={root}/proc", f"--path.sysfs={root}/sys", f"--path.rootfs={root}")
    peer = ("prometheus-node-exporter", "--collector.disable-defaults", "--collector.diskstats", *paths)
    with (
        background(*peer, f"--web.listen-address={address}", log=folder / "peer.log"),
        Daemon(folder, *paths) as daemon,
    ):
        theirs = wait_for(lambda: urllib.request.urlopen(f"http://{address}/metrics").read(), "node_exporter")
        ours = counters(daemon.metrics(), "diskprobe_disk_")
    assert len(ours) >= 11 + 15 + 17 + 17
    assert ours == counters(Metrics(theirs.decode()), "node_disk_")
