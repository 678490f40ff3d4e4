"""The init container's script, under BusyBox and with the identity that the chart gives it."""

import os

import pytest

from deploy.helm.chart import CHART
from lab.shell import sh

DAEMON = ("setpriv", "--reuid=10390", "--regid=10390", "--clear-groups")
ROOT_WITHOUT_CAPABILITIES = ("setpriv", "--regid=10390", "--clear-groups", "--bounding-set=-all")


@pytest.fixture
def prepare(folder):
    tools = folder / "busybox"
    tools.mkdir()
    sh("busybox", "--install", "-s", tools)

    def run(*arguments):
        shell = (*ROOT_WITHOUT_CAPABILITIES, "env", f"PATH={tools}", "sh")
        return sh(*shell, CHART / "files/prepare.sh", "/proc/self/mountinfo", *arguments).stderr

    return run


def daemon_can_write(path):
    return sh(*DAEMON, "mkdir", path / ".diskprobe", check=False).returncode == 0


def test_a_folder_that_the_kubelet_made_is_opened_once(prepare, folder):
    state = folder / "state"
    state.mkdir(0o755)
    assert not daemon_can_write(state)
    assert prepare("/", state, "") == ""
    assert daemon_can_write(state)
    assert prepare("/", state, "") == ""


def test_a_target_is_made_only_while_its_filesystem_is_mounted(prepare, ext4):
    name = "-p */$(probe)"
    ext4.unmount()
    assert "is not mounted" in prepare(ext4.path, ext4.path, name)
    assert list(ext4.path.iterdir()) == []
    ext4.mount()
    assert prepare(ext4.path, ext4.path, name) == ""
    assert daemon_can_write(ext4.path / name)


def test_other_peoples_folders_are_left_alone_and_the_rest_are_still_opened(prepare, folder):
    for name in ["full/data", "foreign", "elsewhere", "good"]:
        (folder / name).mkdir(0o755, parents=True)
    os.chown(folder / "foreign", 999, 999)
    (folder / "link").symlink_to("elsewhere")

    names = ["full", "foreign", "link", "good"]
    warnings = prepare(*(word for name in names for word in ["/", folder, name])).splitlines()

    for warning, cause in zip(warnings, ["not empty", "not permitted", "symbolic link"], strict=True):
        assert cause in warning
    assert [name for name in names if daemon_can_write(folder / name)] == ["good"]
