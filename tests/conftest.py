import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from lab.disks import filesystem, loop_device, mounted
from lab.model_disk import model_filesystem, slow_flush_filesystem
from lab.namespace import FOLDER_PREFIX
from lab.shell import sh


def pytest_configure():
    # A shell's `&` and nohup ignore these, and every program under test would inherit that.
    for each in (signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(each) == signal.SIG_IGN:
            signal.signal(each, lambda *_: None)


def pytest_collection_modifyitems(items):
    if shutil.which("helm") and shutil.which("kube-apiserver"):
        return
    for item in items:
        if item.path.parent.name == "helm":
            item.add_marker(pytest.mark.skip("it needs helm and kube-apiserver: install micromamba"))


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") and "skipped" in reporter.stats:
        reporter.write_line("\nerror: CI may skip no test")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture
def folder():
    """A scratch folder on a real disk that an unprivileged daemon can reach."""
    path = Path(tempfile.mkdtemp(prefix=FOLDER_PREFIX))
    path.chmod(0o755)
    yield path
    shutil.rmtree(path)


@pytest.fixture
def ext4(folder):
    with filesystem(folder / "data") as made:
        yield made


@pytest.fixture
def model(folder):
    """ext4 on a model disk, and that disk's speed."""
    with model_filesystem(folder / "data") as made:
        yield made


@pytest.fixture
def slow_flush(folder):
    with slow_flush_filesystem(folder / "data") as made:
        yield made


@pytest.fixture
def spare(folder):
    with loop_device(folder / "spare.img", 40) as device:
        yield device


@pytest.fixture
def partitions(folder):
    """The paths of two filesystems on one disk."""
    with loop_device(folder / "disk.img") as disk:
        for number in 1, 2:
            sh("addpart", disk, number, number * 200_000, 200_000)
        with (
            mounted(Path(f"{disk}p1"), folder / "one") as one,
            mounted(Path(f"{disk}p2"), folder / "two") as two,
        ):
            yield one.path, two.path
