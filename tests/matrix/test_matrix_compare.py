"""Two matrix reports. The later one is the first, edited as another kernel would have made it."""

import copy
import json

import pytest
from plans import cell, write_plan

from lab.shell import diskprobe, report

FAST = "ext4 nobarrier"


@pytest.fixture
def before(folder):
    plan = write_plan(
        folder,
        filesystems=[{"type": "ext4", "mount": ["defaults", "nobarrier", "no_such_option"]}],
        workloads=["direct_read_1", "direct_write_1"],
    )
    return report("matrix", plan, "--dir", folder)


def saved(folder, *reports):
    paths = [folder / f"{index}.json" for index in range(len(reports))]
    for path, each in zip(paths, reports, strict=True):
        path.write_text(json.dumps(each))
    return paths


def states(comparison):
    return {(each["target"], each["workload"]): each["state"] for each in comparison["verdicts"]}


def test_a_kernel_that_ignores_nobarrier_moves_one_cell_and_barriers_are_blamed(folder, before):
    after = copy.deepcopy(before)
    after["kernel"]["release"] = "4.13.0"
    after["setups"][1]["storage"]["barriers"] = "on"
    cell(before, FAST)["result"]["bytes_per_second"], cell(before, FAST)["cluster"] = 463e6, "fast"
    cell(after, FAST)["result"]["bytes_per_second"], cell(after, FAST)["cluster"] = 203e6, "slow"
    paths = saved(folder, before, after)

    found = report("compare", *paths, code=1)
    moved = {key: state for key, state in states(found).items() if state not in ("healthy", "no_baseline")}
    assert moved == {(FAST, "direct_write_1"): "collapsed"}
    assert (found["suspects"][0]["target"], found["suspects"][0]["setting"]) == (FAST, "barriers")
    table = diskprobe("compare", *paths).stdout
    assert f"{FAST}  COLLAPSED  direct_write_1 463 -> 203 MB/s (0.44x), reads unchanged" in table
    assert "direct_write_1 went from fast to slow" in table and "2 of 3 setups did not move" in table


def test_only_a_new_refusal_fails_the_comparison(folder, before):
    assert set(states(report("compare", *saved(folder, before, before))).values()) == {
        "healthy",
        "no_baseline",
    }
    after = copy.deepcopy(before)
    after["setups"][1]["refused"] = "nobarrier: it is gone"
    assert (
        states(report("compare", *saved(folder, before, after), code=1))[FAST, "direct_read_1"]
        == "now_refused"
    )
    del after["setups"][1]
    assert (
        states(report("compare", *saved(folder, before, after), code=1))[FAST, "direct_read_1"] == "unknown"
    )


def test_two_runs_of_a_plan_differ_in_no_setting(folder, before):
    after = report("matrix", folder / "plan.yaml", "--dir", folder)
    done = diskprobe("compare", *saved(folder, before, after), "--format", "json")
    assert json.loads(done.stdout)["suspects"] == []
    mixed = diskprobe("compare", *saved(folder, before, report("inspect", folder)))
    assert mixed.returncode == 2 and "can only be compared with another" in mixed.stderr
