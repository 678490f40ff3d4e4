"""Links, on sysfs trees laid out as the kernel's drivers lay them out."""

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


def add_disk(sys, folder, number, model="Real Disk"):
    put(folder / "dev", number)
    put(folder / "device/model", model)
    link(sys / "block" / folder.name, folder)
    link(sys / "dev/block" / number, folder)
    return folder


def sas(sys, *hops, name="sda", number="8:0", host=0):
    """Each hop is a negotiated and a maximum rate in Gb/s, from the adapter to the disk."""
    owner = sys / PCI / f"host{host}"
    for depth, (negotiated, maximum) in enumerate(hops):
        phy, port = f"phy-{host}:{depth}", owner / f"port-{host}:{depth}"
        put(owner / phy / "sas_phy" / phy / "negotiated_linkrate", f"{negotiated:.1f} Gbit")
        put(owner / phy / "sas_phy" / phy / "maximum_linkrate_hw", f"{maximum:.1f} Gbit")
        link(port / phy, owner / phy)
        owner = port / f"expander-{host}:{depth}"
    return add_disk(sys, port / f"end_device-{host}:0/target0:0:0/0:0:0:0/block" / name, number)


def sata(sys, negotiated, model="Real Disk"):
    port = sys / PCI / "ata1"
    put(port / "link1/ata_link/link1/sata_spd", negotiated)
    put(port / "link1/ata_link/link1/hw_sata_spd_limit", "6.0 Gbps")
    add_disk(sys, port / "host0/target0:0:0/0:0:0:0/block/sda", "8:0", model)


def nvme(sys, speed, lanes):
    for which, (rate, width) in {"current": (speed, lanes), "max": ("16.0", 4)}.items():
        put(sys / PCI / f"{which}_link_speed", f"{rate} GT/s PCIe")
        put(sys / PCI / f"{which}_link_width", width)
    add_disk(sys, sys / PCI / "nvme/nvme0/nvme0n1", "8:0")


def mirror(sys):
    array = add_disk(sys, sys / "devices/virtual/block/md0", "8:0")
    for host, name in enumerate(["sdb", "sdc"]):
        link(array / "slaves" / name, sas(sys, (12, 12), name=name, number=f"8:{host + 1}6", host=host))


@pytest.mark.parametrize(
    ("build", "megabytes", "degraded"),
    [
        (lambda sys: sata(sys, "6.0 Gbps"), 600, None),
        (
            lambda sys: sata(sys, "1.5 Gbps"),
            150,
            "SATA 1.5 Gb/s (150 MB/s), though part of its path can do SATA 6",
        ),
        (lambda sys: sata(sys, "<unknown>"), None, None),
        (lambda sys: sata(sys, "1.5 Gbps", "QEMU HARDDISK"), None, None),
        (lambda sys: sas(sys, (12, 12)), 1200, None),
        (lambda sys: sas(sys, (6, 12)), 600, "SAS 6 Gb/s (600 MB/s)"),
        (lambda sys: sas(sys, (6, 6), (12, 12)), 600, "can do SAS 12 Gb/s (1200 MB/s)"),
        (lambda sys: nvme(sys, "16.0", 4), 7877, None),
        (lambda sys: nvme(sys, "5.0", 2), 1000, "PCIe 5 GT/s x2"),
        (lambda sys: add_disk(sys, sys / PCI / "virtio1/block/vda", "8:0"), None, None),
        (mirror, 2400, None),
    ],
)
def test_the_ceiling_is_the_payload_of_every_disks_link(tmp_path, build, megabytes, degraded):
    put(tmp_path / "proc/self/mountinfo", "20 1 8:0 / / rw - xfs /dev/disk rw")
    build(tmp_path / "sys")
    found = report("inspect", "--root", tmp_path, "/")
    assert found["targets"][0]["disks"]
    ceiling = found["targets"][0]["link_ceiling_bytes_per_second"]
    assert (ceiling and round(ceiling / 1e6)) == megabytes
    assert [each["kind"] for each in found["findings"]] == (["link_degraded"] if degraded else [])
    assert not degraded or degraded in found["findings"][0]["message"]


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
