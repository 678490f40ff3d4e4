"""Debian's kernels, unpacked and never installed, and an initramfs for each."""

import functools
import lzma
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from lab.shell import BINARY, REPO, sh

CACHE = REPO / ".tools/kernels"
SERIES = {"6.1": "linux-image-amd64", "6.12": "linux-image-6.12-amd64"}
MODULES = ["virtio_pci", "virtio_blk", "crc32c_generic", "ext4", "dm-delay"]
MODULES += ["nvme", "ahci", "sd_mod", "raid1", "xfs", "btrfs"]
PROGRAMS = ["dash", "dmsetup", "mdadm", "mkfs.btrfs", "mkfs.ext4", "mkfs.xfs", "sfdisk"]


@functools.cache
def release(series):
    """Unpacks the newest kernel of a series, and returns what `uname -r` will say."""
    depends = sh("apt-cache", "depends", SERIES[series]).stdout
    found = re.search(rf"Depends: linux-image-({re.escape(series)}\.\S+)", depends)
    assert found, f"apt offers no kernel {series}: this needs Debian 12 with its security updates"
    name = found[1]
    if not (CACHE / name).exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as work:
            sh("apt-get", "download", f"linux-image-{name}", cwd=work, timeout=900)
            sh("dpkg", "-x", *Path(work).glob("*.deb"), f"{work}/root")
            keep_boot_files(name, Path(work, "root"), Path(work, "kept"))
            Path(work, "kept").rename(CACHE / name)
    return name


def keep_boot_files(name, root, kept):
    """Keeps the kernel, and the modules numbered in the order in which they load."""
    if not (root / "lib").exists():
        (root / "lib").symlink_to("usr/lib")
    sh("depmod", "-b", root, name)
    plan = sh("modprobe", "-C", "/dev/null", "-d", root, "-S", name, "--show-depends", "-a", *MODULES).stdout
    (kept / "modules").mkdir(parents=True)
    for index, module in enumerate(map(Path, dict.fromkeys(re.findall(r"^insmod (\S+)", plan, re.M)))):
        code = lzma.decompress(module.read_bytes()) if module.suffix == ".xz" else module.read_bytes()
        (kept / f"modules/{index:02}-{module.name.removesuffix('.xz')}").write_bytes(code)
    shutil.copy(root / f"boot/vmlinuz-{name}", kept / "vmlinuz")


def kernel(series):
    return CACHE / release(series) / "vmlinuz"


def write_initramfs(series, archive):
    with tempfile.TemporaryDirectory() as work:
        root = Path(work)
        for name in ["bin", "dev", "etc", "proc", "run", "sys", "tools"]:
            (root / name).mkdir()
        shutil.copytree(CACHE / release(series) / "modules", root / "modules")
        shutil.copy(Path(__file__).with_name("init"), root)
        shutil.copy(BINARY, root / "tools/diskprobe")
        for name in ["busybox", *PROGRAMS]:
            program = shutil.which(name)
            shutil.copy(program, root / ("bin" if name == "busybox" else "tools") / name)
            for library in re.findall(r"/(\S+) \(0x", sh("ldd", program, check=False).stdout):
                (root / library).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(f"/{library}", root / library)
        names = "\n".join(str(path.relative_to(root)) for path in sorted(root.rglob("*")))
        with archive.open("wb") as output:
            pack = ["cpio", "--quiet", "--create", "--format=newc"]
            subprocess.run(pack, input=names.encode(), stdout=output, cwd=root, check=True)
