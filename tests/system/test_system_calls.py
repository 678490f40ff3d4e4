"""Each workload makes the system calls that its name claims."""

import json
import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

import pytest

from lab.disks import filesystem
from lab.shell import BINARY, sh


@dataclass
class Claim:
    direct: bool
    threads: int
    reads: bool
    writes: bool
    sequential: bool = False
    sync: str | None = None
    every: int | None = None
    block: int = 16384
    flag: str | None = None


BUILT_IN = {
    "direct_read_1": Claim(True, 1, True, False),
    "direct_read_4": Claim(True, 4, True, False),
    "direct_write_1": Claim(True, 1, False, True, sync="fsync", every=100),
    "direct_write_4": Claim(True, 4, False, True, sync="fsync", every=100),
    "buffered_fsync_4": Claim(False, 4, False, True, sync="fsync", every=1),
    "sequential_write_1": Claim(False, 1, False, True, sequential=True, sync="fsync", every=100),
    "direct_read_32": Claim(True, 32, True, False),
    "large_read_1": Claim(True, 1, True, False, block=1 << 20),
    "direct_sequential_1": Claim(True, 1, False, True, sequential=True, sync="fsync", every=100),
    "direct_mixed_1": Claim(True, 1, True, True, sync="fsync", every=100),
    "direct_mixed_4": Claim(True, 4, True, True, sync="fsync", every=100),
    "wal_fdatasync_1": Claim(False, 1, False, True, sequential=True, sync="fdatasync", every=1, block=2300),
}
FILE_SIZE = 8 << 20
CALL = re.compile(r"^(\d+\.\d+) (\w+)\((.*)\) += (\S+)")


def traced_runs(folder, target, *arguments, strace=()):
    """The report, and for each run its open flags and its calls as (thread, name, size, offset)."""
    done = sh(
        *("strace", "-ff", "-ttt", "-y", "-s0", "-o", folder / "trace", *strace),
        *("-e", "trace=openat,pread64,pwrite64,fsync,fdatasync"),
        *(BINARY, "probe", target, "--runs", 1, "--file-size", FILE_SIZE, "--format", "json", *arguments),
    )
    calls = []
    for trace in folder.glob("trace.*"):
        for match in filter(None, map(CALL.match, trace.read_text().splitlines())):
            if re.search("once-(direct|buffered|append)", match[3]):
                calls.append((float(match[1]), trace.suffix, match[2], match[3]))
    opens = []
    for _, thread, name, arguments in sorted(calls):
        if name == "openat":
            opens.append((set(arguments.split(", ")[2].split("|")), []))
        else:
            size, offset = map(int, arguments.split(", ")[-2:]) if name[0] == "p" else (None, None)
            opens[-1][1].append((thread, name, size, offset))
    # The other opens only check, create or fill a file.
    runs = [(flags, calls) for flags, calls in opens if len(calls) > 1 and "O_CREAT" not in flags]
    return json.loads(done.stdout), runs


def check(claim, flags, calls, result):
    count = Counter(name for _, name, _, _ in calls)
    io = [call for call in calls if call[2]]
    assert ("O_DIRECT" in flags) == claim.direct
    assert flags & {"O_SYNC", "O_DSYNC"} == ({claim.flag} if claim.flag else set())
    assert (count["pread64"] > 0, count["pwrite64"] > 0) == (claim.reads, claim.writes)
    assert len({thread for thread, *_ in io}) == claim.threads
    assert {size for _, _, size, _ in io} == {claim.block}
    assert all(offset % claim.block == 0 for *_, offset in io)
    in_order = sum((after[3] - before[3]) % FILE_SIZE == claim.block for before, after in pairwise(io))
    # In a file of few blocks, a random one is often the next one.
    by_chance = len(io) * (0.1 if claim.block < FILE_SIZE / 100 else 0.8)
    assert in_order == len(io) - 1 if claim.sequential else in_order < by_chance
    syncs = {name: count[name] for name in ("fsync", "fdatasync") if count[name]}
    if claim.every:
        assert syncs == {claim.sync: -(-count["pwrite64"] // claim.every)}
    else:
        assert set(syncs) == ({claim.sync} if claim.sync else set())
    if claim.sync:
        assert [name for _, name, _, _ in calls if name != "pread64"][-1] == claim.sync
    if claim.reads and claim.writes:
        assert 0.45 < count["pread64"] / len(io) < 0.75
    assert result["runs"][0]["timing"]["operations"] == len(io)


@pytest.mark.parametrize(("fstype", "sector"), [("xfs", 4096), ("btrfs", 512)])
def test_each_built_in_workload_makes_its_calls(folder, fstype, sector):
    claims = {name: claim for name, claim in BUILT_IN.items() if name != "direct_read_32"}
    with filesystem(folder / "data", fstype, sector_size=sector) as made:
        report, runs = traced_runs(folder, made.path, "--workload", ",".join(claims))
        assert {path.name for path in made.path.iterdir()} <= {"lost+found"}
    assert report["findings"] == []
    for claim, run, result in zip(claims.values(), runs, report["results"], strict=True):
        check(claim, *run, result)


def test_32_threads_all_read(folder, ext4):
    """Reads are slowed, or the first threads to wake could finish the run alone."""
    slowed = ("-e", "inject=pread64:delay_enter=100ms")
    report, (run,) = traced_runs(folder, ext4.path, "--workload", "direct_read_32", strace=slowed)
    check(BUILT_IN["direct_read_32"], *run, report["results"][0])


def test_every_sync_policy_of_a_user_defined_workload(folder, ext4):
    def claim(**fields):
        return Claim(False, 1, False, True, block=4096, **fields)

    policies = [
        ({}, claim(sync="fsync", every=1000)),
        ({"sync": "fsync", "sync_every_writes": 7}, claim(sync="fsync", every=7)),
        ({"sync": "fdatasync"}, claim(sync="fdatasync", every=1)),
        ({"sync": "o_sync"}, claim(flag="O_SYNC")),
        ({"sync": "o_dsync"}, claim(flag="O_DSYNC")),
        ({"sync": "fdatasync", "sync_every": "1ms", "operations": 900}, claim(sync="fdatasync")),
    ]
    workloads = [
        {"name": f"w{index}", "pattern": "random_write", "block_size": "4KiB", **policy}
        for index, (policy, _) in enumerate(policies)
    ]
    config = folder / "config.yaml"
    config.write_text(json.dumps({"workloads": workloads}))
    names = ",".join(workload["name"] for workload in workloads)
    report, runs = traced_runs(folder, ext4.path, "--config", config, "--workload", names)
    for (_, expected), run, result in zip(policies, runs, report["results"], strict=True):
        check(expected, *run, result)
    by_time = report["results"][-1]["runs"][0]["timing"]
    assert 1 < by_time["sync"]["count"] <= by_time["seconds"] * 1000 + 2
