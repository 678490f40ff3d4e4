"""A writer in a cgroup of its own."""

import contextlib

from lab.shell import background

WRITES_PER_SECOND, BLOCK = 100, 4096


@contextlib.contextmanager
def writer(folder, disk, group):
    # A new block would wait for the journal, so the file is written out first.
    (disk.path / "table").write_bytes(bytes(1 << 20))
    job = ("--name=writer", f"--filename={disk.path / 'table'}", "--rw=randwrite", "--direct=1", "--thread")
    pace = (f"--bs={BLOCK}", f"--rate_iops={WRITES_PER_SECOND}", "--time_based", "--runtime=300")
    with background(*group.wrapper, "fio", *job, *pace, log=folder / "fio.log"):
        yield
