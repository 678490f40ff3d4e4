"""The report of a real matrix. tests/commands compares edited ones, and holds the other commands' fields."""

import json
import re

import yaml

from lab.disks import loop_device
from lab.shell import REPO, diskprobe, report

PLAN = {
    # An option that is ignored and one that is refused fill the rare fields.
    "filesystems": [{"type": "ext4", "mount": ["nobh", "no_such_option"]}],
    "workloads": ["direct_write_1"],
    "repeats": 1,
    "duration": "20ms",
    "file_size": "2MiB",
    "image_size": "32MiB",
}


def run_matrix(folder, *flags):
    (folder / "plan.yaml").write_text(json.dumps(PLAN))
    return report("matrix", folder / "plan.yaml", "--dir", folder, *flags)


def field_paths(value, path=""):
    if isinstance(value, list):
        for item in value:
            yield from field_paths(item, f"{path}[]")
    elif isinstance(value, dict):
        for field, item in value.items():
            yield f"{path}.{field}"
            yield from field_paths(item, f"{path}.{field}")


def test_two_runs_of_a_plan_differ_in_no_setting(folder):
    files = [folder / "before.json", folder / "after.json"]
    for file in files:
        file.write_text(json.dumps(run_matrix(folder)))
    assert json.loads(diskprobe("compare", *files, "--format", "json").stdout)["suspects"] == []


def test_a_released_field_is_still_printed_or_is_in_the_changelog(folder):
    objects = yaml.safe_load((REPO / "tests/data/released/fields.yaml").read_text())["matrix"]
    released = {f"{path}.{field}" for path, fields in objects.items() for field in fields}
    with loop_device(folder / "spare.img", 40) as spare:
        reports = [run_matrix(folder), run_matrix(folder, "--device", spare, "--erase")]
    gone = released.difference(*map(field_paths, reports))
    changelog = REPO / "CHANGELOG.md"
    in_backticks = changelog.read_text().split("`")[1::2] if changelog.exists() else []
    named = re.findall(r"\w+", " ".join(in_backticks))
    assert [path for path in gone if path.split(".")[-1] not in named] == []
