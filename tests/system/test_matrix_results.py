"""What a matrix measures and reports, on its own loop device."""

import csv
import json
import re

from lab.browser import browser_page, overflows
from lab.shell import BINARY, diskprobe, report, sh
from system.plans import WORK, assert_restored, cell, write_plan


def test_every_axis_reaches_the_device_and_every_format_agrees(folder):
    plan = write_plan(
        folder,
        title="<script>alert(1)</script>",
        filesystems=[
            {"type": "ext4", "mount": ["defaults", "nobarrier", "nobh"]},
            {"type": "ext4", "mkfs": ["-O ^has_journal", "-O no_such_feature"]},
            {"type": "xfs", "mkfs": ["-m reflink=0"], "mount": ["defaults", "nobarrier"]},
            {"type": "btrfs"},
            {"type": "none"},
        ],
        write_cache=["write back", "Write Through"],
        workloads=["direct_read_1", "direct_write_1"],
        image_size="320MiB",
        run_size="4MiB",
    )
    found = report("matrix", plan, "--dir", folder)
    assert_restored(folder)
    assert not (folder / WORK).exists()

    setups = {each["name"]: each for each in found["setups"]}
    for name in ["ext4", "xfs (-m reflink=0)", "btrfs", "raw device"]:
        back, through = (cell(found, f"{name}, write {mode}") for mode in ["back", "through"])
        assert back["crash_safe"] and not through["crash_safe"]
        flushes = [each["result"]["runs"][0]["evidence"]["disks"][0]["flushes"] for each in [back, through]]
        assert flushes[0] > 0 and flushes[1] == 0, name
        assert cell(found, f"{name}, write back", "direct_read_1")["result"]["bytes_per_second"] > 0
    assert setups["btrfs, write back"]["storage"]["fstype"] == "btrfs"
    assert cell(found, "ext4 nobarrier, write back")["risks"] == ["barriers are off"]
    assert cell(found, "ext4 (-O ^has_journal), write back")["risks"] == ["there is no journal"]
    assert "no_such_feature" in setups["ext4 (-O no_such_feature), write back"]["refused"]
    assert setups["xfs (-m reflink=0) nobarrier, write back"]["refused"].startswith("nobarrier: ")
    ignored = setups["ext4 nobh, write back"]["storage"]["ignored_options"]
    assert [each["option"] for each in ignored] == ["nobh"]

    (saved,) = folder.glob("matrix-*.json")
    assert json.loads(saved.read_text()) == found
    rows = list(csv.DictReader(saved.with_suffix(".csv").open()))
    assert [float(row["bytes_per_second"] or 0) for row in rows] == [
        each["result"]["bytes_per_second"] if each["result"] else 0 for each in found["cells"]
    ]
    assert sum(row["outcome"] == "refused" for row in rows) == 8
    page = saved.with_suffix(".html").read_text()
    assert "&lt;script&gt;" in page and "<script" not in page
    assert re.findall(r"(?:src|href)=\"([^\"]*)", page) == ["data:,"]
    assert page.count('class="bar ') == len(rows) - 8
    unsafe = sum(row["crash_safe"] == "false" for row in rows)
    assert page.count(' risky" style') == unsafe
    with browser_page(width=390) as shown:
        shown.goto(saved.with_suffix(".html").as_uri())
        shown.emulate_media(media="print")
        text = shown.inner_text("body")
        assert text.count("MB/s !") == unsafe and "ext4 nobarrier, write back: barriers are off" in text
        assert not overflows(shown)


def test_a_raw_cell_fills_what_it_reads_and_mkfs_gets_the_plans_words(folder):
    plan = write_plan(
        folder,
        filesystems=[{"type": "none"}, {"type": "ext4", "mkfs": ["-b 2048 -E stride=4"]}],
        workloads=["direct_read_1"],
    )
    trace = folder / "trace"
    calls = "trace=execve,pwrite64,pread64"
    sh("strace", "-fy", "-s", 99, "-e", calls, "-o", trace, BINARY, "matrix", plan, "--dir", folder)
    lines = trace.read_text(errors="replace").splitlines()
    started = [re.search(r'execve\("([^"]*)"', line) for line in lines]
    assert not [match[1] for match in started if match and match[1].endswith("sh")]
    assert any('lazy_journal_init=1,stride=4", "-b", "2048", "/dev/loop' in line for line in lines)
    raw = [line for line in lines if re.search(r"</dev/loop\d+>.*(, 1048576|, 16384, \d+)\b", line)]
    kinds = [line.split()[1].split("(")[0] for line in raw]
    assert kinds[:3] == ["pwrite64", "pwrite64", "pread64"]


def test_the_table_leads_with_clusters_and_says_what_was_refused(folder):
    plan = write_plan(folder, filesystems=[{"type": "ext4", "mount": ["nobarrier", "no_such_option"]}])
    done = diskprobe("matrix", plan, "--dir", folder)
    assert done.returncode == 0, done.stderr
    assert done.stderr.startswith("2 cells (2 setups x 1 workloads) x 1 runs")
    assert re.search(r"direct_write_1 +[\d.]+ +0 of 1 +all: ", done.stdout)
    assert re.search(r"ext4 nobarrier +~?[\d.]+!\n +ext4 no_such_option +refused\n", done.stdout)
    assert "not crash-safe: barriers are off" in done.stdout


def test_a_cell_that_fails_exits_1_with_the_rest_measured(folder):
    plan = write_plan(folder, filesystems=[{"type": "ext4", "mount": ["ro", "rw"]}])
    found = report("matrix", plan, "--dir", folder, code=1)
    assert cell(found, "ext4 ro")["result"]["reason"] == "read_only"
    assert cell(found, "ext4 rw")["result"]["bytes_per_second"] > 0


def test_no_field_of_the_csv_is_a_formula(folder):
    plan = write_plan(folder, filesystems=[{"type": "ext4", "mkfs": ["-m 0"], "mount": ["=1+1"]}])
    done = diskprobe("matrix", plan, "--dir", folder, "--format", "csv")
    (row,) = csv.DictReader(done.stdout.splitlines())
    assert (row["mkfs"], row["mount"]) == ("'-m 0", "'=1+1")
