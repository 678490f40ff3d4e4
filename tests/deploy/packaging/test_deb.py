"""The package, installed in an overlay of this machine's root that is thrown away."""

import contextlib
import json
import os
import re
import shlex
import socket
from pathlib import Path

import pytest
import yaml

from lab.daemon import Metrics
from lab.disks import filesystem
from lab.shell import BINARY, REPO, background, diskprobe, free_port, sh, wait_for

UNIT = "/lib/systemd/system/diskprobe.service"
ENABLED = "etc/systemd/system/multi-user.target.wants/diskprobe.service"
# Compressing a debug binary well takes longer than all of these tests.
QUICK = {"DPKG_DEB_COMPRESSOR_LEVEL": "0"}


def build(script, dist, binary=BINARY, **options):
    environment = os.environ | QUICK | {"DISKPROBE": str(binary), "DIST": str(dist)}
    return sh(REPO / "packaging" / script, env=environment, **options)


@contextlib.contextmanager
def mount(*arguments):
    *_, path = arguments
    path.mkdir(parents=True, exist_ok=True)
    sh("mount", *arguments)
    try:
        yield
    finally:
        sh("umount", "--lazy", path)


class System:
    def __init__(self, root):
        self.root = root

    def run(self, *command, **options):
        return sh("chroot", self.root, *command, **options)

    def install(self):
        self.run("dpkg", "--path-include=*", "--install", "/run/diskprobe.deb")


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    return Path(build("build-deb", tmp_path_factory.mktemp("dist")).stdout.strip())


@pytest.fixture
def system(package, folder):
    layers, root = folder / "layers", folder / "root"
    with contextlib.ExitStack() as stack:
        stack.enter_context(mount("-t", "tmpfs", "layers", layers))
        for name in ["upper", "work"]:
            (layers / name).mkdir()
        options = f"lowerdir=/,upperdir={layers}/upper,workdir={layers}/work"
        stack.enter_context(mount("-t", "overlay", "-o", options, "overlay", root))
        stack.enter_context(mount("-t", "proc", "proc", root / "proc"))
        stack.enter_context(mount("-t", "sysfs", "-o", "ro", "sysfs", root / "sys"))
        # An empty /run keeps the package's scripts away from this machine's service manager.
        for name in ["run", "dev"]:
            stack.enter_context(mount("-t", "tmpfs", name, root / name))
        for name, minor in [("null", 3), ("urandom", 9)]:
            sh("mknod", "-m", "666", root / "dev" / name, "c", 1, minor)
        (root / "run/diskprobe.deb").write_bytes(package.read_bytes())
        made = System(root)
        made.install()
        yield made


def test_lintian_finds_no_error(package):
    sh("lintian", "--fail-on", "error", package)


def test_the_install_is_complete_and_the_unit_verifies(system):
    assert system.run("diskprobe", "--version").stdout == diskprobe("--version").stdout
    assert system.run("dpkg", "--verify", "diskprobe").stdout == ""
    assert (system.root / ENABLED).is_symlink()

    # A misspelt setting is only a warning.
    verified = system.run("systemd-analyze", "verify", "--man=no", UNIT)
    assert verified.stdout + verified.stderr == ""
    system.run("systemd-analyze", "security", "--offline=yes", "--threshold=30", UNIT)

    share = system.root / "usr/share"
    commands = re.findall(r"^  ([a-z][a-z-]+)  ", diskprobe("--help").stdout, re.MULTILINE)
    assert "run" in commands
    for page in ["diskprobe", *(f"diskprobe-{name}" for name in commands if name != "help")]:
        assert ".TH" in sh("zcat", share / f"man/man1/{page}.1.gz").stdout
    for file in [
        "bash-completion/completions/diskprobe",
        "zsh/vendor-completions/_diskprobe",
        "fish/vendor_completions.d/diskprobe.fish",
    ]:
        assert "check-config" in (share / file).read_text()


def unit_commands(setting):
    """Each line's prefix, which tells systemd how to run it, and its words."""
    text = (REPO / "packaging/diskprobe.service").read_text()
    lines = re.findall(f"^{setting}=([-+]*)(.*)", text, re.MULTILINE)
    return [(prefix, shlex.split(line)) for prefix, line in lines]


def test_prepare_is_root_may_fail_and_comes_before_a_reload_too():
    [(prefix, command)] = unit_commands("ExecStartPre")
    assert prefix == "-+"
    assert unit_commands("ExecReload")[0] == (prefix, command)


def test_the_units_commands_prepare_and_probe_as_the_packages_user(system, ext4, folder):
    target, found, port = ext4.path / "deep/probe", folder / "found", free_port()
    [(_, prepare)], [(_, [*run, more_flags])] = unit_commands("ExecStartPre"), unit_commands("ExecStart")
    assert more_flags == "$ARGS"
    # The shipped config, with its commented example filled in, and kept to the test's own mounts.
    file = system.root / "etc/diskprobe/diskprobe.yaml"
    system.run("diskprobe", "check-config", "/etc/diskprobe/diskprobe.yaml")
    head, example = file.read_text().split("# targets:")
    example = example.replace("\n# ", "\n").replace("/data/probe", str(target))
    config = yaml.safe_load(f"{head}targets:{example.replace(': /data', f': {ext4.path}')}")
    config["discover"]["include"] = [str(ext4.path), str(found)]
    file.write_text(json.dumps(config | {"interval": "2s", "file_size": "8MiB"}))

    def measured():
        metrics = Metrics(sh("curl", "--silent", f"http://127.0.0.1:{port}/metrics", check=False).stdout)
        results = metrics.series("diskprobe_throughput_bytes_per_second", workload="buffered_fsync_4")
        return {each.labels["target"] for each in results} == {str(target), str(found)} and metrics

    with (
        filesystem(found),
        mount("--bind", found, system.root / found.relative_to("/")),
        mount("--bind", ext4.path, system.root / ext4.path.relative_to("/")),
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager,
    ):
        (found / "backups").mkdir()
        system.run("install", "-d", "-m", "750", "-o", "diskprobe", "-g", "diskprobe", "/var/lib/diskprobe")
        manager.bind(str(system.root / "run/notify"))
        (system.root / "run/notify").chmod(0o666)
        manager.settimeout(30)
        user = ("chroot", "--userspec=diskprobe:diskprobe", system.root)
        environment = ("env", "-i", "STATE_DIRECTORY=/var/lib/diskprobe", "NOTIFY_SOCKET=/run/notify")
        system.run(*environment, *prepare, umask=0o027)
        run.append(f"--web.listen-address=127.0.0.1:{port}")
        with background(*user, *environment, *run, log=folder / "daemon.log") as daemon:
            assert b"READY=1" in manager.recv(4096)
            assert wait_for(measured, "a measurement of each").value("diskprobe_state_ok") == 1
            assert str(target) in system.run("diskprobe", "status").stdout
        assert daemon.returncode == 0
        for each in (target, found):
            assert system.run("stat", "-c", "%U", each / ".diskprobe").stdout == "diskprobe\n"


def test_choices_and_baselines_last_until_a_purge(system):
    config, state = system.root / "etc/diskprobe/diskprobe.yaml", system.root / "var/lib/diskprobe"
    config.write_text("interval: 7m\n")
    state.mkdir(exist_ok=True)
    (state / "baseline").touch()
    (system.root / ENABLED).unlink()

    system.install()
    assert not (system.root / ENABLED).is_symlink()
    system.run("dpkg", "--remove", "diskprobe")
    assert not (system.root / "usr/bin/diskprobe").exists()
    assert config.read_text() == "interval: 7m\n"
    assert (state / "baseline").exists()

    system.run("dpkg", "--purge", "diskprobe")
    assert not config.exists()
    assert not state.exists()


def test_a_dynamic_binary_is_refused(tmp_path):
    done = build("build-deb", tmp_path, binary="/bin/true", check=False)
    assert done.returncode == 1
    assert "linked dynamically" in done.stderr
    assert list(tmp_path.iterdir()) == []
