"""Hosts as folders, for `--root`."""

import tarfile
from pathlib import Path

from lab.shell import REPO


def captured_host(name: str, folder: Path) -> Path:
    root = folder / name
    with tarfile.open(REPO / "tests/data/hosts" / f"{name}.tar.gz") as archive:
        archive.extractall(root, filter="tar")
    return root


def write_tree(root: Path, files: dict[str, str | bytes]) -> Path:
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode() + b"\n")
    return root
