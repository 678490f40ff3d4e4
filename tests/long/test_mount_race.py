"""A mount that comes between two looks of one round."""

import time

from lab.shell import sh
from system.patient import Patient, quick, target


def test_a_mount_that_comes_while_the_table_is_being_read_is_not_taken_for_a_stale_one(folder, ext4):
    delay = ("-P", "/proc/1/mountinfo", "-e", "inject=/^open:delay_enter=700ms")
    slow_table = ("strace", "-Df", "-o", folder / "trace", *delay)
    config = quick(target("sick", ext4.path), interval="10ms")
    with Patient(folder, config=config, wrapper=slow_table) as daemon:
        daemon.is_well()
        for _ in range(2):
            # Nearly all of a round's time now lies between its look at the path and its look at the table.
            time.sleep(0.3)
            sh("mount", "-t", "tmpfs", "other", ext4.path)
            try:
                daemon.shows("skipped/not_mounted", "skipped/not_mounted", {"not_mounted"})
            finally:
                ext4.unmount()
            daemon.is_well()
    assert "stale" not in daemon.log.read_text()
