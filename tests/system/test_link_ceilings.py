"""A real loop device on a made-up SAS link."""

import json
import re
from pathlib import Path

import pytest

from lab.daemon import Daemon
from lab.shell import diskprobe, report, wait_for

PCI = "devices/pci0000:00/0000:00:01.0/0000:01:00.0"


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{text}\n")


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)


def add_disk(sys, folder, number):
    put(folder / "dev", number)
    put(folder / "device/model", "Real Disk")
    link(sys / "block" / folder.name, folder)
    link(sys / "dev/block" / number, folder)
    return folder


def sas(sys, *hops, name, number):
    """Each hop is a negotiated and a maximum rate in Gb/s, from the adapter to the disk."""
    owner = sys / PCI / "host0"
    for depth, (negotiated, maximum) in enumerate(hops):
        phy, port = f"phy-0:{depth}", owner / f"port-0:{depth}"
        put(owner / phy / "sas_phy" / phy / "negotiated_linkrate", f"{negotiated:.1f} Gbit")
        put(owner / phy / "sas_phy" / phy / "maximum_linkrate_hw", f"{maximum:.1f} Gbit")
        link(port / phy, owner / phy)
        owner = port / f"expander-0:{depth}"
    return add_disk(sys, port / "end_device-0:0/target0:0:0/0:0:0:0/block" / name, number)


def cabled(folder, device, *hops):
    """A sysfs in which a real loop device, with its live counters, hangs on a SAS link."""
    real = Path("/sys/block", device.name)
    disk = sas(folder / "sys", *hops, name=device.name, number=(real / "dev").read_text().strip())
    for name in ["stat", "queue", "mq"]:
        link(disk / name, real / name)
    return ("--path.sysfs", folder / "sys")


def clients(ext4, **workload):
    workload = {"name": "clients", "operations": 4000, "block_size": "256KiB"} | workload
    targets = [{"path": str(ext4.path), "workloads": ["clients"]}]
    return {"file_size": "1MiB", "interval": "200ms", "targets": targets, "workloads": [workload]}


def test_cached_reads_beside_synchronous_writes_are_explained_from_the_devices_bytes(folder, ext4):
    """dbench's mix, on a link so slow that any host outruns it."""
    config = clients(ext4, pattern="random_mixed", read_percent=59, sync="o_sync", operations=600, threads=8)
    config["workloads"][0] |= {"max_duration": "30s"}
    (folder / "config.yaml").write_text(json.dumps(config | {"file_size": "4MiB"}))
    sysfs = cabled(folder, ext4.device, (0.1, 0.1))
    ext4.remount("barrier=0")
    found = report("probe", "--config", folder / "config.yaml", "--runs", 1, *sysfs, code=1)
    (message,) = (each["message"] for each in found["findings"] if each["kind"] == "above_link_speed")
    share = re.search(
        r"carry 10.0 MB/s: the disks moved [\d.]+ MB/s, so (\d+)% never crossed the link", message
    )
    assert share and 45 <= int(share[1]) <= 70, message


def test_the_daemon_exports_a_6_gigabit_ceiling_and_both_findings(folder, ext4):
    sysfs = cabled(folder, ext4.device, (6, 6), (12, 12))
    with Daemon(folder, *sysfs, config=clients(ext4, pattern="random_read")) as daemon:
        wait_for(lambda: {"above_link_speed", "link_degraded"} <= daemon.metrics().findings(), "the findings")
        assert daemon.metrics().value("diskprobe_link_ceiling_bytes_per_second") == 600e6


def test_the_table_has_application_device_and_ceiling(folder, ext4):
    arguments = ("probe", ext4.path, "--workload", "direct_read_1", "--runs", 1, "--file-size", "4MiB")
    table = diskprobe(*arguments, *cabled(folder, ext4.device, (6, 6))).stdout
    assert "link ceiling 600 MB/s" in table
    application, device = re.search(r"direct_read_1 +([\d.]+) MB/s.* ([\d.]+) MB/s", table).groups()
    assert float(device) == pytest.approx(float(application), rel=0.1)
    virtual = diskprobe(*arguments).stdout
    assert "ceiling" not in virtual and "above_link_speed" not in virtual
