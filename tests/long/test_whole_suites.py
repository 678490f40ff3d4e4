"""The suites at their full length."""

import json

from lab.daemon import DEFAULTS
from lab.shell import REPO, diskprobe, report


def test_upgrade_runs_the_defaults_nine_times_and_sync_clients_two(ext4):
    results = report("probe", ext4.path, "--suite", "upgrade", "--duration", "5ms", "--file-size", "4MiB")[
        "results"
    ]
    assert [(each["workload"], len(each["runs"])) for each in results] == [(name, 9) for name in DEFAULTS]
    results = report("probe", ext4.path, "--suite", "sync-clients", "--runs", 1, "--file-size", "4MiB")[
        "results"
    ]
    assert [each["description"].split(", ")[3:] for each in results] == [
        ["1 thread", "O_SYNC"],
        ["32 threads", "O_SYNC"],
    ]
    assert all(each["runs"][0]["timing"]["seconds"] >= 1 for each in results)


def test_the_upgrade_suite_says_its_cost_keeps_to_it_and_compares_with_the_first_release(folder, model):
    made, speed = model
    speed.flush_seconds = 0.001
    done = diskprobe("probe", made.path, "--suite", "upgrade", "--format", "json")
    assert done.stderr == "this suite writes at most 863 MiB, for up to 30 s\n"
    measured = json.loads(done.stdout)
    assert [each["workload"] for each in measured["results"]] == DEFAULTS
    runs = [run for result in measured["results"] for run in result["runs"]]
    assert sum(run["timing"]["written_bytes"] for run in runs) <= (863 - 384) << 20
    assert measured["host"] and measured["version"]
    assert list(made.path.iterdir()) == [made.path / "lost+found"]

    (folder / "after").write_text(done.stdout)
    compared = diskprobe(
        "compare", REPO / "tests/data/format-1/probe-1s.json", folder / "after", "--format", "json"
    )
    for verdict in json.loads(compared.stdout)["verdicts"][:2]:
        assert "not comparable" not in (verdict["note"] or "")
        assert verdict["ratio_low"] < verdict["ratio"] < verdict["ratio_high"]
