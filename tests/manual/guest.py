"""A throwaway Debian machine under QEMU. It can reach nothing but the ports forwarded to it."""

import contextlib
import shlex
from dataclasses import dataclass

from lab.daemon import Metrics
from lab.shell import REPO, background, free_port, sh, wait_for

FILES = REPO / ".tools/guest"
PATIENCE = 300


@dataclass
class Guest:
    ssh: list

    def run(self, script, **options):
        return sh(*self.ssh, f"set -e; {script}", **options)

    def output(self, script):
        return self.run(script).stdout.strip()

    def succeeds(self, script):
        return self.run(script, check=False).returncode == 0

    def write(self, path, text):
        self.run(f"install -D -m 644 /dev/stdin {shlex.quote(path)}", input=text)

    def copy(self, file, path):
        with file.open("rb") as source:
            self.run(f"install -D -m 755 /dev/stdin {shlex.quote(path)}", stdin=source)

    def forward_to_host(self, port):
        sh(*self.ssh[:-1], "-O", "forward", "-R", f"{port}:127.0.0.1:{port}", self.ssh[-1])

    def wait_for_metrics(self, address, what, condition):
        def check():
            scrape = self.run(f"sleep 1; curl --silent --fail http://{address}/metrics", check=False)
            metrics = Metrics(scrape.stdout)
            return scrape.returncode == 0 and condition(metrics) and metrics

        return wait_for(check, what, PATIENCE)

    def data_disk_is_free(self):
        """An exclusive open fails while any mount namespace still holds the filesystem."""
        return self.succeeds("! mountpoint -q /data && wipefs --no-act --all /dev/vdb")


def measures(target):
    return lambda metrics: metrics.value("diskprobe_throughput_bytes_per_second", target=target)


@contextlib.contextmanager
def boot(folder):
    """The guest has an empty ext4 on /dev/vdb, mounted at /data through fstab."""
    assert (FILES / "root.img").exists(), "run tests/manual/build-guest first"
    port = free_port()
    sh("qemu-img", "create", "-f", "qcow2", "-F", "raw", "-b", FILES / "root.img", folder / "root.qcow2")
    sh("mkfs.ext4", "-q", folder / "data.img", "1G")
    qemu = [
        *("qemu-system-x86_64", "-accel", "tcg", "-M", "q35", "-cpu", "Nehalem", "-smp", 2, "-m", "2G"),
        *("-nodefaults", "-display", "none", "-serial", f"file:{folder / 'console.log'}"),
        *("-kernel", FILES / "vmlinuz", "-initrd", FILES / "initrd.img"),
        *("-append", "root=/dev/vda console=ttyS0 quiet mitigations=off"),
        *("-drive", f"file={folder / 'root.qcow2'},if=virtio,cache=unsafe"),
        *("-drive", f"file={folder / 'data.img'},format=raw,if=virtio,cache=unsafe"),
        *("-nic", f"user,model=virtio-net-pci,restrict=on,hostfwd=tcp:127.0.0.1:{port}-10.0.2.15:22"),
    ]
    options = {
        "BatchMode": "yes",
        "ConnectTimeout": 10,
        "ControlMaster": "auto",
        "ControlPath": folder / "ssh",
        "ControlPersist": 600,
        "LogLevel": "error",
        "StrictHostKeyChecking": "accept-new",
        "UserKnownHostsFile": folder / "known_hosts",
    }
    flags = [f"-o{name}={value}" for name, value in options.items()]
    guest = Guest(["ssh", "-F", "none", "-i", FILES / "key", "-p", port, *flags, "root@127.0.0.1"])
    with background(*qemu, log=folder / "qemu.log"):
        wait_for(lambda: guest.succeeds("true"), "the guest to boot", PATIENCE)
        guest.run("mkdir /data; echo '/dev/vdb /data ext4 nofail 0 0' >>/etc/fstab")
        guest.run("systemctl daemon-reload; mount /data")
        yield guest
