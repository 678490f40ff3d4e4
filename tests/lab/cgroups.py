"""Cgroups of our own that limit I/O to our own loop devices, in version 1 or 2."""

import contextlib
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from lab.shell import wait_for

IS_VERSION_1 = Path("/sys/fs/cgroup/blkio").exists()
ROOT = Path("/sys/fs/cgroup/blkio" if IS_VERSION_1 else "/sys/fs/cgroup")
VERSION_1_FILES = {"wbps": "blkio.throttle.write_bps_device", "wiops": "blkio.throttle.write_iops_device"}


@dataclass
class Cgroup:
    name: str
    """As /proc/PID/cgroup gives it."""

    @property
    def folder(self) -> Path:
        return ROOT / self.name.lstrip("/")

    @property
    def wrapper(self) -> tuple[object, ...]:
        """Goes before a command, which then runs in the group with all of its children."""
        return ("sh", "-c", 'echo $$ > "$0" && exec "$@"', self.folder / "cgroup.procs")

    def add(self, pid: int) -> None:
        (self.folder / "cgroup.procs").write_text(str(pid))

    def limit(self, device: Path, measure: str, per_second: int | None) -> None:
        """Sets `wbps` or `wiops`. None lifts it."""
        assert device.name.startswith("loop")
        number = Path("/sys/block", device.name, "dev").read_text().strip()
        if IS_VERSION_1:
            (self.folder / VERSION_1_FILES[measure]).write_text(f"{number} {per_second or 0}")
        else:
            (self.folder / "io.max").write_text(f"{number} {measure}={per_second or 'max'}")

    @contextlib.contextmanager
    def limited(self, device: Path, measure: str, per_second: int) -> Iterator[None]:
        self.limit(device, measure, per_second)
        try:
            yield
        finally:
            self.limit(device, measure, None)


def unused_name() -> str:
    return f"/diskprobe-test-{uuid.uuid4().hex[:8]}"


@contextlib.contextmanager
def cgroup(name: str | None = None) -> Iterator[Cgroup]:
    """A new group. Members that outlive it go to the root."""
    group = Cgroup(name or unused_name())
    group.folder.mkdir()

    def removed() -> bool:
        for member in (group.folder / "cgroup.procs").read_text().split():
            Cgroup("/").add(int(member))
        group.folder.rmdir()
        return True

    try:
        yield group
    finally:
        wait_for(removed, "the cgroup to empty")


@contextlib.contextmanager
def unit(name: str, device: Path) -> Iterator[Cgroup]:
    """A group as systemd makes one, whose I/O on the device is counted."""
    with cgroup(unused_name() + ".slice") as parent:
        if not IS_VERSION_1:
            (parent.folder / "cgroup.subtree_control").write_text("+io")
        # Version 1 counts nothing on a device until some group has had a limit there.
        with parent.limited(device, "wiops", 10**6), cgroup(f"{parent.name}/{name}") as group:
            yield group
