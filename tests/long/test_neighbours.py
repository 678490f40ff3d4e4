"""Who is blamed when a real PostgreSQL's disk gets slow, and how soon at default settings."""

import contextlib
import json

import pytest

from lab.cgroups import unit
from lab.daemon import Daemon
from lab.model_disk import model_filesystem
from lab.postgres import postgres
from lab.shell import background, wait_for

WORKLOADS = ["direct_read_1", "direct_write_1"]


@contextlib.contextmanager
def backup(folder, disk):
    job = ("--name=backup", f"--filename={disk.device}", "--readonly", "--rw=read", "--bs=64k", "--direct=1")
    depth = ("--ioengine=libaio", "--iodepth=32", "--time_based", "--runtime=300")
    with (
        unit("backup.service", disk.device) as group,
        background(*group.wrapper, "fio", *job, *depth, log=folder / "fio.log"),
    ):
        yield


def target(daemon):
    return daemon.status()["targets"][0]


@pytest.fixture
def database(folder):
    """A daemon that has learnt a disk, whose only user is the database."""
    with (
        model_filesystem(folder / "data") as (disk, speed),
        unit("postgresql.service", disk.device) as group,
        postgres(disk.path / "pg", folder / "pg.log", group.wrapper) as server,
    ):
        speed.request_seconds, speed.requests_at_once = 0.001, 1
        targets = [{"name": "db", "path": disk.path, "workloads": WORKLOADS}]
        config = {"interval": "2s", "file_size": "2MiB", "targets": targets}
        with server.load(30, folder / "pgbench.log"), Daemon(folder, config=config) as daemon:
            daemon.wait_for_verdict("healthy", WORKLOADS, 150)
            assert "postgresql.service" in [user["name"] for user in target(daemon)["users"]]
            yield daemon, disk, speed


def test_a_backup_beside_the_database_is_named(folder, database):
    daemon, disk, _ = database
    with backup(folder, disk):
        slow = wait_for(lambda: (seen := target(daemon))["neighbour"] and seen, "the neighbour", 120)
    assert slow["verdict"] != "healthy"
    assert "backup.service makes" in slow["summary"] and "postgresql" not in slow["summary"]


def test_nobody_is_named_for_a_disk_that_got_slower(database):
    daemon, _, speed = database
    speed.request_seconds = 0.02
    daemon.wait_for_verdict("collapsed", WORKLOADS, 180)
    assert target(daemon)["users"] and target(daemon)["neighbour"] is None
    [incident] = wait_for(lambda: daemon.status()["incidents"], "an incident")
    assert incident["neighbour"] is None and " makes " not in incident["summary"]


def test_at_default_settings_a_user_is_first_within_45_seconds_and_its_stall_is_on_record(folder):
    with (
        model_filesystem(folder / "data") as (disk, speed),
        Daemon(folder, config={"discover": {"include": [folder]}}) as daemon,
    ):
        speed.request_seconds = 0.003
        with backup(folder, disk):

            def first_user():
                return [user["name"] for user in daemon.filesystem(disk.path)["users"][:1]]

            wait_for(lambda: first_user() == ["backup.service"], "the backup to be first", 45)
            speed.hangs = True
            try:
                wait_for(lambda: daemon.status()["incidents"], "an incident")
                daemon.stop()
            finally:
                speed.hangs = False
        assert json.loads(daemon.control("history", "--incidents").stdout)["state"] == "stalled"
