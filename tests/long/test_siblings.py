"""A slow disk beside two of its kind."""

import json

from lab.daemon import Daemon
from lab.model_disk import model_filesystem
from lab.shell import report, wait_for


def test_a_disk_that_was_always_slow_is_named_by_the_daemon_by_probe_and_by_fleet(folder):
    with (
        model_filesystem(folder / "a") as (a, of_a),
        model_filesystem(folder / "b") as (b, of_b),
        model_filesystem(folder / "slow") as (slow, of_slow),
    ):
        of_a.iops, of_b.iops, of_slow.iops = 200, 200, 10
        config = {
            "interval": "100ms",
            "file_size": "1MiB",
            "detector": {"learning_runs": 5},
            "workloads": [
                {"name": "reads", "pattern": "random_read", "direct": True, "max_duration": "300ms"}
            ],
            "targets": [
                {"path": each.path, "name": each.path.name, "workloads": ["reads"]} for each in (a, b, slow)
            ],
        }
        with Daemon(folder, config=config) as daemon:
            status = report("status", "--wait", "--state-dir", daemon.state)
            findings = wait_for(lambda: daemon.metrics().findings(target="slow"), "a finding")
        probed = report(
            "probe", "--config", daemon.config, "--duration", "200ms", "--fail-on", "finding", code=1
        )
    assert findings == {"slower_than_siblings"}
    assert [each["findings"] for each in status["targets"][:2]] == [[], []]
    assert status["targets"][2]["verdict"] == "healthy"
    assert status["targets"][0]["workloads"][0]["spec"]["file_size"] == 1 << 20
    assert [(each["target"], each["kind"]) for each in probed["findings"]] == [
        ("slow", "slower_than_siblings")
    ]

    (folder / "status.json").write_text(json.dumps(status))
    (outlier,) = report("fleet", folder / "status.json")["outliers"]
    assert (outlier["host"], outlier["target"], outlier["state"]) == (status["host"], "slow", "collapsed")
