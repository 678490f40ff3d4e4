"""Trees captured from guests whose storage was built by hand, and tables that broke other tools."""

import pytest

from lab.daemon import Metrics
from lab.shell import diskprobe, report, sh
from lab.trees import captured_host, write_tree

RELEASES = {"6.1-pti-on": "6.1.0-55-amd64", "6.12-pti-on": "6.12.122+deb12-amd64"}
AS_BUILT = {
    "/data/ext4": ("ext4", "on", {"nvme0n1": "write back"}),
    "/data/fast scratch": ("ext4", "off", {"nvme0n1": "write back"}),
    "/data/xfs": ("xfs", "on", {"sda": "write back", "vda": "write back"}),
    "/srv/bind": ("xfs", "on", {"sda": "write back", "vda": "write back"}),
    "/data/btrfs": ("btrfs", "on", {"vdb": "write back", "vdc": "write through"}),
}


def facts(found):
    return {
        target["mountpoint"]: (
            target["fstype"],
            target["barriers"],
            {disk["name"]: disk["write_cache"] for disk in target["disks"]},
        )
        for target in found["targets"]
    }


@pytest.mark.parametrize("host", RELEASES)
def test_a_host_gives_its_ground_truth(folder, host):
    root = captured_host(host, folder)
    found = report("inspect", "--root", root)
    assert (found["kernel"]["release"], found["kernel"]["pti"]) == (RELEASES[host], "on")
    assert found["kernel"]["boot_parameters"] == {"pti": "on"}
    assert facts(found) == AS_BUILT
    fua = {disk["name"]: disk["fua"] for target in found["targets"] for disk in target["disks"]}
    assert {name for name in fua if fua[name]} == {"nvme0n1"}
    assert [(each["kind"], each["target"], each["subject"]) for each in found["findings"]] == [
        ("option_ignored", "/data/ext4", "nobh"),
        ("barriers_off", "/data/fast scratch", "/data/fast scratch"),
    ]
    assert facts(report("inspect", "--root", root, *(f"{path}/db" for path in AS_BUILT))) == AS_BUILT


def test_a_kernel_upgrade_blames_no_renumbered_device(folder):
    for host in RELEASES:
        done = diskprobe("inspect", "--root", captured_host(host, folder), "/data/xfs", "--format", "json")
        (folder / f"{host}.json").write_text(done.stdout)
    suspects = report("compare", *(folder / f"{host}.json" for host in RELEASES))["suspects"]
    settings = {suspect["setting"] for suspect in suspects}
    assert "kernel" in settings
    assert not settings & {"disks", "stack", "barriers", "write_cache", "pti", "model"}


def test_a_source_that_cannot_be_read_costs_only_itself(folder):
    root = captured_host("6.12-pti-on", folder)
    for name in ("dev/kmsg", "proc/fs/ext4/nvme0n1p3/options", "sys/block/vdc/queue/write_cache"):
        (root / name).chmod(0)
    unprivileged = ("setpriv", "--bounding-set=-all", "--inh-caps=-all")
    found = report("inspect", "--root", root, "/data/fast scratch", "/data/xfs", wrapper=unprivileged)
    assert [target["barriers"] for target in found["targets"]] == ["unknown", "on"]
    assert found["sources"]["kernel_log"]["state"] == "denied"
    assert found["findings"] == []


def test_a_failed_mount_is_not_mounted(folder):
    root = write_tree(
        folder,
        {
            "proc/1/mountinfo": "20 1 8:1 / / rw - ext4 /dev/sda1 rw",
            "etc/fstab": "/dev/sda1 / ext4 defaults 0 1\n/dev/sdb /srv/h xfs noauto,nofail 0 2",
        },
    )
    findings = report("inspect", "--root", root, "/srv/h/probe", "/srv/home")["findings"]
    assert [(each["kind"], each["target"]) for each in findings] == [("not_mounted", "/srv/h/probe")]


def test_odd_mount_points_give_valid_distinct_labels(folder):
    names = [rb"a\040b\011c\012d\134040", b"\xff", b"\xfe", rb"\134xff", b'q"uote']
    lines = [
        b"%d 20 8:%d / /srv/%s rw - ext4 /dev/sdb rw" % (60 + n, n, name) for n, name in enumerate(names)
    ]
    root = write_tree(folder, {"proc/1/mountinfo": b"\n".join([*lines, b"torn 20 8:1"])})
    text = diskprobe("inspect", "--root", root, "--format", "prometheus").stdout
    assert sh("promtool", "check", "metrics", input=text).stderr == ""
    found = report("inspect", "--root", root)
    mountpoints = {target["mountpoint"] for target in found["targets"]}
    assert len(mountpoints) == len(names)
    assert "/srv/a b\tc\nd\\040" in mountpoints
    assert found["sources"]["mountinfo"]["bad_lines"] == 1
    assert len(Metrics(text).series("diskprobe_mount_info")) == len(names)
