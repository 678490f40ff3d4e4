"""The writer whose commits are checked stands in for diskprobe's rungs, so it has to make their calls."""

import re
import sys

import pytest

from lab.commit_writer import CommitWriter
from lab.ladder_claims import claims_on
from lab.shell import REPO, sh

WRITE_EACH = """
import sys
from pathlib import Path
from lab.commit_writer import CommitWriter
for description in sys.argv[2:]:
    list(CommitWriter.described_as(description).commit(Path(sys.argv[1]), 150))
"""
LETTERS = {"pwrite64": "w", "fsync": "S", "fdatasync": "d"}


def test_it_makes_the_calls_of_each_rung(ext4, folder):
    """tests/system/test_suites.py holds diskprobe to the same calls."""
    file, trace = ext4.path / "commits", folder / "trace"
    file.touch()
    descriptions = [claim.description for claim in claims_on(ext4.path)]
    strace = ("strace", "-P", file, "-s", 0, "-e", "trace=openat,pwrite64,fsync,fdatasync", "-o", trace)
    sh(*strace, sys.executable, "-c", WRITE_EACH, file, *descriptions, cwd=REPO / "tests")
    runs = [
        ("".join(re.findall(r"O_D?SYNC", run)), "".join(map(LETTERS.get, re.findall(r"\n(\w+)\(", run))))
        for run in trace.read_text().split("openat(")[1:]
    ]
    assert runs == [
        ("", "w" * 150 + "S"),
        ("", "w" * 100 + "S" + "w" * 50 + "S"),
        ("", "wd" * 150),
        ("", "wS" * 150),
        ("O_DSYNC", "w" * 150),
        ("O_SYNC", "w" * 150),
    ]


def test_it_refuses_a_workload_that_it_cannot_follow():
    with pytest.raises(ValueError, match="O_DIRECT"):
        CommitWriter.described_as("sequential write, 8 KiB, O_DIRECT, 1 thread, O_SYNC")


def test_commits_after_a_damaged_one_do_not_count(tmp_path):
    writer, file = CommitWriter.described_as("sequential write, 8 KiB, buffered, 1 thread"), tmp_path / "log"
    blocks = [writer.block(file, number) for number in range(4)]
    file.write_bytes(b"".join(blocks))
    assert writer.intact_commits(file, 4) == 4
    file.write_bytes(b"".join([*blocks[:2], blocks[2][:4096] + blocks[1][4096:], blocks[3]]))
    assert writer.intact_commits(file, 4) == 2
