"""Commands, ports and waiting."""

import contextlib
import json
import os
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

REPO = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("DISKPROBE", REPO / "target/release/diskprobe"))

T = TypeVar("T")


def sh(*command: object, check: bool = True, **options: Any) -> subprocess.CompletedProcess[str]:
    options.setdefault("timeout", 240)
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, **options)
    if check and done.returncode:
        raise AssertionError(f"{command} exited {done.returncode}\n{done.stdout}\n{done.stderr}")
    return done


def diskprobe(
    *arguments: object, wrapper: Sequence[object] = (), **options: Any
) -> subprocess.CompletedProcess[str]:
    return sh(*wrapper, BINARY, *arguments, check=False, **options)


def report(*arguments: object, code: int = 0, **options: Any) -> Any:
    """The JSON that a command prints, after checking its exit code."""
    done = diskprobe(*arguments, "--format", "json", **options)
    assert done.returncode == code, f"exit {done.returncode}\n{done.stdout[:3000]}\n{done.stderr}"
    return json.loads(done.stdout)


def free_port() -> int:
    """It stays bound, so that no other test draws it before its server is up, or during a restart.

    A server can listen on it all the same, because it too sets SO_REUSEADDR.
    """
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    port = int(holder.getsockname()[1])
    holder.detach()
    return port


def wait_for(condition: Callable[[], T | None], what: str, timeout: float = 60) -> T:
    """Polls until the condition gives something true. A refused connection counts as not yet."""
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            if result := condition():
                return result
        time.sleep(0.04)
    raise AssertionError(f"timed out waiting for {what}")


@contextlib.contextmanager
def background(*command: object, log: Path, **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    with log.open("ab") as output:
        process = subprocess.Popen([str(word) for word in command], stdout=output, stderr=output, **options)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(10)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait(10)
