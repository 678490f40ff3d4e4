"""A disk whose speed the test sets: a loop device over a file in memory that FUSE serves.

Its waits are milliseconds long, so they outweigh the noise of the machine.
"""

import contextlib
import ctypes
import errno
import itertools
import mmap
import os
import signal
import struct
import threading
import time
from collections.abc import Iterator
from enum import IntEnum
from pathlib import Path

from lab.disks import Filesystem, mounted, set_write_cache
from lab.shell import sh
from lab.volatile_cache import RequestLog

THREADS = 48
LARGE_READ = 64 << 10
LARGEST_REQUEST = 1 << 20
# Byte offsets in a request of the FUSE protocol, version 7.31.
OFFSET_AND_SIZE, WRITTEN_DATA = 48, 80
ASYNC_READ, BIG_WRITES, ASYNC_DIO, MAX_PAGES = 1, 1 << 5, 1 << 15, 1 << 22
# Workloads that show a cap: both fill it, with unlike numbers of threads.
BRIEF_READ = {"pattern": "random_read", "direct": True, "operations": 200, "max_duration": "400ms"}
READS_AT_A_CAP = [{"name": f"reads_{count}", "threads": count, **BRIEF_READ} for count in (4, 16)]


class Op(IntEnum):
    FORGET = 2
    GETATTR = 3
    SETATTR = 4
    OPEN = 14
    READ = 15
    WRITE = 16
    STATFS = 17
    RELEASE = 18
    FSYNC = 20
    CLOSE = 25
    INIT = 26
    INTERRUPT = 36
    DESTROY = 38
    BATCH_FORGET = 42


class Speed(ctypes.Structure):
    """Shared with the server's process, so that a test can change it at any time. 0 is no limit."""

    _fields_ = (
        ("request_seconds", ctypes.c_double),
        ("flush_seconds", ctypes.c_double),
        ("iops", ctypes.c_double),
        ("bytes_per_second", ctypes.c_double),
        ("slot_seconds_used", ctypes.c_double),
        ("requests_at_once", ctypes.c_int),
        ("large_read_seconds", ctypes.c_double),
        ("slow_flush_every", ctypes.c_int),
        ("slow_flush_seconds", ctypes.c_double),
        ("hangs", ctypes.c_bool),
    )

    def lift_limits(self) -> None:
        ctypes.memset(ctypes.addressof(self), 0, ctypes.sizeof(self))


class Server:
    def __init__(self, channel: int, size: int, speed: Speed, log: RequestLog | None) -> None:
        self.channel, self.speed, self.log = channel, speed, log
        self.data = mmap.mmap(-1, size)
        self.next_slot, self.slots = 0.0, threading.Lock()
        self.serving, self.room = 0, threading.Condition()
        self.flushes = itertools.count(1)

    def wait(self, seconds: float, size: int = 0) -> None:
        """Requests take the cap's slots in order, as at a cloud volume."""
        while self.speed.hangs:
            time.sleep(0.05)
        iops, bandwidth = self.speed.iops, self.speed.bytes_per_second
        if slot_seconds := max(iops and 1 / iops, bandwidth and size / bandwidth):
            with self.slots:
                now = time.monotonic()
                slot = max(now, self.next_slot)
                self.next_slot = slot + slot_seconds
                self.speed.slot_seconds_used += slot_seconds
            seconds += slot - now + (bandwidth and size / bandwidth)
        with self.room:
            self.room.wait_for(lambda: self.serving < (self.speed.requests_at_once or THREADS))
            self.serving += 1
        time.sleep(seconds)
        with self.room:
            self.serving -= 1
            self.room.notify()

    def answer(self, op: int, request: bytearray) -> bytes | None:
        offset, size = struct.unpack_from("<QI", request, OFFSET_AND_SIZE)
        match op:
            case Op.INIT:
                flags = ASYNC_READ | BIG_WRITES | ASYNC_DIO | MAX_PAGES
                return struct.pack("<4I2H2IH34x", 7, 31, 0, flags, 128, 128, LARGEST_REQUEST, 1, 256)
            case Op.GETATTR | Op.SETATTR:
                length = len(self.data)
                return struct.pack("<Q8x3Q36x2I20x", 3600, 1, length, length // 512, 0o100600, 1)
            case Op.OPEN:
                return bytes(16)
            case Op.STATFS:
                return struct.pack("<40x3I28x", 4096, 255, 4096)
            case Op.READ:
                self.wait(
                    self.speed.request_seconds + (size > LARGE_READ) * self.speed.large_read_seconds, size
                )
                return self.data[offset : offset + size]
            case Op.WRITE:
                self.wait(self.speed.request_seconds, size)
                self.data[offset : offset + size] = request[WRITTEN_DATA : WRITTEN_DATA + size]
                if self.log:
                    self.log.add_write(offset, request[WRITTEN_DATA : WRITTEN_DATA + size])
                return struct.pack("<I4x", size)
            case Op.FSYNC:
                if self.log:
                    self.log.add_flush()
                every = self.speed.slow_flush_every
                is_slow = every and next(self.flushes) % every == 0
                self.wait(self.speed.slow_flush_seconds if is_slow else self.speed.flush_seconds)
                return b""
            case Op.RELEASE | Op.CLOSE | Op.DESTROY:
                return b""
        return None

    def serve(self) -> None:
        request = bytearray(LARGEST_REQUEST + 8192)
        with contextlib.suppress(OSError):
            while os.readv(self.channel, [request]):
                op, unique = struct.unpack_from("<IQ", request, 4)
                if op in (Op.FORGET, Op.INTERRUPT, Op.BATCH_FORGET):
                    continue
                body = self.answer(op, request)
                error, body = (-errno.ENOSYS, b"") if body is None else (0, body)
                # The kernel refuses the answer to a request that was interrupted.
                with contextlib.suppress(FileNotFoundError):
                    os.writev(self.channel, [struct.pack("<IiQ", 16 + len(body), error, unique), body])


def fork_server(channel: int, size: int, speed: Speed, log: RequestLog | None) -> int:
    if pid := os.fork():
        return pid
    try:
        # A real disk does not wait for the host's CPUs. Niceness counts only within a session, so real
        # time is better where the cgroup allows it.
        os.nice(-20)
        with contextlib.suppress(PermissionError):
            os.sched_setscheduler(0, os.SCHED_RR, os.sched_param(1))
        server = Server(channel, size, speed, log)
        for _ in range(THREADS - 1):
            threading.Thread(target=server.serve).start()
        server.serve()
    finally:
        os._exit(0)


@contextlib.contextmanager
def model_disk(
    file: Path, size_mib: int = 512, log: RequestLog | None = None
) -> Iterator[tuple[Path, Speed]]:
    """The device, and its speed, which is unlimited at first. The log gets every write and flush."""
    speed = Speed.from_buffer(mmap.mmap(-1, ctypes.sizeof(Speed)))
    file.touch()
    with contextlib.ExitStack() as undo:
        with open("/dev/fuse", "r+b", buffering=0) as channel:
            options = f"fd={channel.fileno()},rootmode=100000,user_id=0,group_id=0".encode()
            if ctypes.CDLL(None, use_errno=True).mount(b"model", bytes(file), b"fuse", 0, options):
                raise OSError(ctypes.get_errno(), "cannot mount FUSE")
            server = fork_server(channel.fileno(), size_mib << 20, speed, log)
        undo.callback(os.waitpid, server, 0)
        undo.callback(os.kill, server, signal.SIGKILL)
        undo.callback(sh, "umount", "-l", file)
        device = Path(sh("losetup", "-f", "--show", "--direct-io=on", file).stdout.strip())
        undo.callback(sh, "losetup", "-d", device)
        undo.callback(set_write_cache, device, "write back")
        set_write_cache(device, "write back")
        yield device, speed


@contextlib.contextmanager
def model_filesystem(path: Path, options: str = "defaults") -> Iterator[tuple[Filesystem, Speed]]:
    with (
        model_disk(path.with_suffix(".model")) as (device, speed),
        mounted(device, path, options=options) as made,
    ):
        try:
            yield made, speed
        finally:
            # Unmounting writes back what is dirty.
            speed.lift_limits()


@contextlib.contextmanager
def slow_flush_filesystem(path: Path, options: str = "defaults") -> Iterator[Filesystem]:
    """ext4 on a disk whose flush takes so long that barriers outweigh any noise."""
    with model_filesystem(path, options) as (made, speed):
        speed.request_seconds, speed.flush_seconds = 0.001, 0.05
        yield made


@contextlib.contextmanager
def silent_server(path: Path, fstype: str = "fuse") -> Iterator[None]:
    """A FUSE mount that nobody serves. As with a lost NFS server, even `stat` waits, until it is killed."""
    libc = ctypes.CDLL(None, use_errno=True)
    with open("/dev/fuse", "r+b", buffering=0) as channel:
        options = f"fd={channel.fileno()},rootmode=40000,user_id=0,group_id=0".encode()
        if libc.mount(b"silent", bytes(path), fstype.encode(), 0, options):
            raise OSError(ctypes.get_errno(), "cannot mount FUSE")
        try:
            yield
        finally:
            lazily = 2
            assert libc.umount2(bytes(path), lazily) == 0
