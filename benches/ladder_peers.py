"""Real software's commit rates in a folder."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from lab.shell import sh

INSTALL = "scripts/install-tools postgresql firebird3.0-server-core firebird3.0-utils dbench"

# The engine times itself, so that isql's start and the network are left out.
COMMIT_LOOP = """
set term ^;
execute block returns (commits integer) as
  declare deadline timestamp;
begin
  commits = 0;
  deadline = dateadd({seconds} second to cast('now' as timestamp));
  while (cast('now' as timestamp) < deadline) do begin
    in autonomous transaction do insert into log values (:commits);
    commits = commits + 1;
  end
  suspend;
end^
"""


def find_pg_test_fsync() -> Path | None:
    return max(Path("/usr/lib/postgresql").glob("*/bin/pg_test_fsync"), default=None)


def are_installed() -> bool:
    return bool(find_pg_test_fsync()) and all(map(shutil.which, ["isql-fb", "gfix", "dbench"]))


def pg_test_fsync(folder: Path, seconds: int) -> float:
    """One 8 KiB write and fdatasync, a second. The tests that follow that one are not waited for."""
    command = [str(find_pg_test_fsync()), "-s", str(seconds), "-f", str(folder / "pg_test_fsync.out")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env={"LC_ALL": "C"}) as process:
        try:
            for line in process.stdout or []:
                if found := re.match(r"\s+fdatasync\s+([\d.]+) ops/sec", line):
                    return float(found[1])
        finally:
            process.terminate()
    raise RuntimeError("pg_test_fsync printed no rate for fdatasync")


def firebird(folder: Path, seconds: int, forced_writes: bool) -> float:
    """One-row transactions a second, in the embedded engine."""
    database = folder / "ladder.fdb"
    environment = os.environ | {"ISC_USER": "sysdba", "FIREBIRD_LOCK": "/dev/shm/diskprobe-ladder"}
    create = f"create database '{database}' page_size 8192; create table log (n integer); commit;\n"
    try:
        sh("isql-fb", "-q", "-bail", input=create, env=environment)
        sh("gfix", "-write", "sync" if forced_writes else "async", database, env=environment)
        done = sh(
            "isql-fb", "-q", "-bail", database, input=COMMIT_LOOP.format(seconds=seconds), env=environment
        )
    finally:
        database.unlink(missing_ok=True)
        shutil.rmtree(environment["FIREBIRD_LOCK"], ignore_errors=True)
    return int(done.stdout.split()[-1]) / seconds


def dbench(folder: Path, seconds: int, clients: int) -> float:
    """The bytes a second that `dbench -s` reports, cached reads included."""
    done = sh("dbench", "-s", "-t", seconds, "-D", folder, clients)
    (megabytes,) = re.findall(r"Throughput ([\d.]+) MB/sec", done.stdout)
    return float(megabytes) * 1e6
