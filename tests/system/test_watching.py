"""Filesystems that are no target: found, followed and judged, with nothing written to them."""

import contextlib
import sys

from lab.disks import filesystem
from lab.model_disk import silent_server
from lab.shell import background, diskprobe, report, sh, wait_for
from system.patient import Patient, files_under, sectors_written

COMMITTER = """
import os, sys
file = os.open(sys.argv[1], os.O_WRONLY)
while True:
    os.pwrite(file, b"x" * 4096, 0)
    os.fdatasync(file)
"""


def watching(folder, **config):
    return Patient(folder, config={"discover": {"include": [folder]}, **config})


def committer(folder, file):
    return background(sys.executable, "-c", COMMITTER, file, log=folder / "committer.log")


@contextlib.contextmanager
def bound(source, place):
    place.mkdir(parents=True)
    sh("mount", "--bind", source, place)
    try:
        yield place
    finally:
        sh("umount", place)


def test_a_hang_is_seen_everywhere_and_ends_and_nothing_is_written(folder, model):
    disk, speed = model
    (disk.path / "table").write_bytes(bytes(4096))
    sh("sync", "-f", disk.path)
    written = sectors_written(disk.device)
    with watching(folder, stall_after="2s") as daemon:
        assert daemon.filesystem(disk.path)["state"] == "watched"
        assert daemon.control("status").returncode == 0
        speed.hangs = True
        reader = ("dd", f"if={disk.path}/table", "of=/dev/null", "iflag=direct", "bs=4096")
        with background(*reader, log=folder / "dd.log"):
            try:
                wait_for(lambda: daemon.filesystem(disk.path)["state"] == "stalled", "the stall")
                assert (
                    daemon.metrics().value("diskprobe_filesystem_stall_seconds", mountpoint=str(disk.path))
                    > 1
                )
                status = daemon.control("status")
                assert status.returncode == 1
                assert status.stdout.startswith(f"{disk.path}  STALLED  no request has completed for ")
                assert "<title>stalled" in daemon.get("/")
                assert str(folder) not in daemon.control("status", "--format", "html", "--redact").stdout
            finally:
                speed.hangs = False
        wait_for(lambda: daemon.filesystem(disk.path)["state"] == "watched", "the stall to end")
        assert daemon.metrics().value("diskprobe_filesystem_stall_seconds") == 0
    assert (files_under(disk.path), sectors_written(disk.device)) == (["lost+found", "table"], written)


def test_an_applications_slow_syncs_make_its_filesystem_slow(folder, model):
    disk, speed = model
    (disk.path / "log").write_bytes(bytes(4096))
    speed.flush_seconds = 0.4
    with watching(folder, stall_after="2s") as daemon, committer(folder, disk.path / "log"):
        wait_for(lambda: daemon.filesystem(disk.path)["state"] == "slow", "slow")
        assert daemon.metrics().value("diskprobe_filesystem_slow_seconds", mountpoint=str(disk.path)) > 0.15
        assert daemon.control("status", "--fail-on", "degraded").returncode == 1
        speed.flush_seconds = 0.002
        wait_for(lambda: daemon.filesystem(disk.path)["state"] == "watched", "it to end")


def test_mounts_are_followed_beside_a_dead_one_and_none_is_held(folder):
    def mountpoints():
        return [each["mountpoint"] for each in daemon.status()["filesystems"]]

    def findings():
        return {each.labels["kind"] for each in daemon.metrics().series("diskprobe_filesystem_finding")}

    (folder / "dead").mkdir()
    with silent_server(folder / "dead", "fuse.sshfs"), watching(folder) as daemon:
        assert daemon.filesystem(folder / "dead")["stall_seconds"] is None
        with filesystem(folder / "plugged", options="barrier=0", size_mib=64) as disk:
            wait_for(lambda: findings() == {"barriers_off"}, "the new mount's finding")
            assert mountpoints() == [str(folder / "dead"), str(disk.path)]
            sh("mount", "-o", "remount,ro", disk.path)
            wait_for(lambda: "read_only" in findings(), "the remount")
            sh("umount", disk.path)
            wait_for(lambda: mountpoints() == [str(folder / "dead")], "the mount to go")
        assert not findings()


def test_a_kubelets_volume_is_one_filesystem_with_its_name_and_is_never_probed(folder):
    staged = folder / "kubelet/plugins/kubernetes.io/csi/disk.csi.example/9f86/globalmount"
    staged.parent.mkdir(parents=True)
    pod = folder / "kubelet/pods/0b5c"
    with filesystem(staged, size_mib=64) as disk:
        (disk.path / "pgdata").mkdir()
        with (
            bound(staged, pod / "volumes/kubernetes.io~csi/pvc-1234/mount") as published,
            bound(staged / "pgdata", pod / "volume-subpaths/pvc-1234/postgres/0"),
            Patient(folder, config={"discover": {"probe": True, "include": [folder]}}) as daemon,
        ):
            [found] = daemon.status()["filesystems"]
            assert (found["mountpoint"], found["volume"], found["target"]) == (str(staged), "pvc-1234", None)
            assert found["not_probed"].startswith("it is a PersistentVolume; to probe it, name")
            assert daemon.metrics().value("diskprobe_filesystem_info", volume="pvc-1234", fstype="ext4") == 1
            assert "pvc-1234" not in daemon.control("status", "--format", "json", "--redact").stdout
            assert [each["volume"] for each in report("inspect", published)["filesystems"]] == ["pvc-1234"]
            assert "pvc-1234" in diskprobe("inspect").stdout
        assert files_under(disk.path) == ["lost+found", "pgdata"]
