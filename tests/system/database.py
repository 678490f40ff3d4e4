"""A target whose runs are one request each, so that a verdict takes a second or two."""

from system.patient import FREEZE_AT_ONCE, quick, target

READS, COMMITS = "reads", "commits"
WORKLOADS = [
    {"name": READS, "pattern": "random_read", "direct": True, "operations": 1},
    {"name": COMMITS, "pattern": "random_write", "direct": True, "sync": "fdatasync", "operations": 1},
]
# A request outweighs a wait for a CPU, and a slow flush outweighs a request.
REQUEST_SECONDS, SLOW_FLUSH_SECONDS = 0.008, 0.1


def database(path, name="db", workloads=(COMMITS,), **more):
    db = target(name, path, workloads=workloads, heartbeat="off", **more)
    return quick(db, interval="20ms", workloads=WORKLOADS, detector=FREEZE_AT_ONCE)


def without_barriers(model):
    """A disk that collapses when they are turned on."""
    disk, speed = model
    disk.remount("barrier=0")
    speed.request_seconds, speed.flush_seconds = REQUEST_SECONDS, SLOW_FLUSH_SECONDS
    return disk
