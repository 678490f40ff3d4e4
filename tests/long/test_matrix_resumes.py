"""A matrix whose disk others touch while it is stopped, or after it was killed."""

import signal

from lab.disks import loop_device
from lab.shell import diskprobe, sh, wait_for
from system.plans import WORK, half_way, loops_under, signatures, write_cache


def test_a_spare_disk_is_taken_again_after_a_kill_and_a_reboots_unmount(folder, spare):
    with half_way(folder, "--device", spare, "--erase") as (process, command):
        process.kill()
        wait_for(lambda: sh("umount", folder / WORK / "mount", check=False).returncode == 0, "umount")
        assert "ext4" in signatures(spare)
        done = diskprobe(*command)
        assert done.returncode == 0 and "resuming after" in done.stderr, done.stderr
        assert (write_cache(spare), signatures(spare)) == ("write back", "")


def test_a_second_matrix_leaves_the_first_alone(folder):
    with half_way(folder) as (process, command):
        process.send_signal(signal.SIGSTOP)
        second = diskprobe(*command)
        process.send_signal(signal.SIGCONT)
        assert second.returncode == 2 and "another diskprobe matrix is using" in second.stderr
        assert process.wait(30) == 0


def test_an_image_that_comes_while_the_matrix_is_stopped_is_not_wiped(folder):
    theirs = folder / "theirs.img"
    sh("mkfs.ext4", "-qF", theirs, "16M")
    with half_way(folder) as (process, _):
        process.send_signal(signal.SIGSTOP)
        (device,) = loops_under(folder)
        wait_for(lambda: sh("umount", folder / WORK / "mount", check=False).returncode == 0, "umount")
        sh("losetup", "-d", device)
        took_the_number = sh("losetup", device, theirs, check=False).returncode == 0
        process.send_signal(signal.SIGCONT)
        process.wait(60)
        assert not took_the_number and "ext4" in signatures(theirs)


def test_a_spare_that_is_formatted_while_the_matrix_is_stopped_is_not_wiped(folder, spare):
    with half_way(folder, "--device", spare, "--erase") as (process, _):
        process.send_signal(signal.SIGSTOP)
        wait_for(lambda: sh("umount", folder / WORK / "mount", check=False).returncode == 0, "umount")
        sh("mkfs.ext4", "-qF", spare)
        process.send_signal(signal.SIGCONT)
        assert process.wait(60) == 2 and "someone else's ext4" in (folder / "log").read_text()
        assert write_cache(spare) == "write back" and "ext4" in signatures(spare)


def test_a_run_is_not_resumed_on_another_disk_with_the_same_name(folder):
    name = folder / "disk"
    with loop_device(folder / "first.img", 40) as first, loop_device(folder / "second.img", 40) as second:
        name.symlink_to(first)
        with half_way(folder, "--device", name, "--erase") as (process, command):
            process.terminate()
            process.wait(30)
        name.unlink()
        name.symlink_to(second)
        done = diskprobe(*command)
        assert done.returncode == 2 and "unfinished run of another plan, device or kernel" in done.stderr
