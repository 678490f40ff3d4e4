"""Each stated limit: input at it is taken, and input past it is refused before it costs anything."""

import json

import pytest

from lab.shell import diskprobe, report

KIB, MIB = 1 << 10, 1 << 20
# A refusal that came only after the work would be killed for time or memory, and not exit 2.
THRIFTY = ["prlimit", "--cpu=3", f"--data={256 * MIB}"]


def targets(count):
    return json.dumps({"targets": [{"path": f"/data/{number}"} for number in range(count)]})


def workloads(count=1, **fields):
    return json.dumps(
        {"workloads": [{"name": f"w{n}", "pattern": "random_read", **fields} for n in range(count)]}
    )


def padded(size, text="", filler="\n"):
    return text + filler * (size - len(text))


def runs(series):
    return "".join(f'{{"workload": "w{number}", "bytes_per_second": 1}}\n' for number in range(series)) * 2


def refusal(*arguments):
    done = diskprobe(*arguments, wrapper=THRIFTY)
    assert done.returncode == 2, done
    assert len(done.stderr) < 2000
    return done.stderr


def written(folder, text):
    (folder / "input").write_text(text)
    return folder / "input"


LIMITS = {
    "size": ("check-config", padded, 256 * KIB, "limit of 256"),
    "targets": ("check-config", targets, 256, "257 targets"),
    "workloads": ("check-config", workloads, 64, "65 workloads"),
    "threads": ("check-config", lambda count: workloads(threads=count), 256, "1 to 256"),
    "block size": ("check-config", lambda size: workloads(block_size=size), 16 * MIB, "to 16"),
    "buffers": (
        "check-config",
        lambda count: workloads(threads=count, block_size="16MiB"),
        16,
        "limit of 256",
    ),
    "series": ("replay", runs, 10_000, "limit of 10000"),
    "line": ("replay", lambda size: padded(size, runs(1).split("\n")[0], " "), MIB, "limit of 1 MiB"),
}


@pytest.mark.parametrize(("command", "make", "limit", "said"), LIMITS.values(), ids=LIMITS)
def test_at_the_limit_and_one_past_it(folder, command, make, limit, said):
    assert diskprobe(command, written(folder, make(limit))).returncode == 0
    assert said in refusal(command, written(folder, make(limit + 1)))


BOMBS = {
    "brackets": "targets: " + "[" * 200_000,
    "dashes": "targets:\n" + "- " * 100_000 + "x",
    "indents": "".join(" " * depth + "a:\n" for depth in range(600)),
    "aliases": "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 13)),
    "long aliases": f"a: &a {'x' * 100_000}\nb:\n" + "- *a\n" * 20_000,
}


@pytest.mark.parametrize("text", BOMBS.values(), ids=BOMBS)
def test_a_config_that_nests_or_expands_too_far(folder, text):
    assert "limit" in refusal("check-config", written(folder, text))


@pytest.mark.parametrize(("command", "count", "limit"), [("compare", 2, 32), ("replay", 1, 128)])
def test_a_file_that_is_too_large_endless_or_too_deep(folder, command, count, limit):
    large = written(folder, "")
    with large.open("wb") as file:
        file.truncate(limit * MIB + 1)
    assert f"limit of {limit}" in refusal(command, *[large] * count)
    endless = diskprobe(command, *["/dev/zero"] * count)
    assert (endless.returncode, f"limit of {limit}" in endless.stderr) == (2, True)
    assert "input" in refusal(
        command, *[written(folder, '{"format": 1, "targets": ' + "[" * 500_000)] * count
    )


@pytest.mark.parametrize(
    ("names", "results", "said"),
    [
        ("a", 1_000_000, "limit of 400000"),
        ("a", 20_001, "limit of 20000"),
        (range(4097), 1, "limit of 4096"),
        ("aa", 1, "twice"),
    ],
)
def test_a_report_that_would_cost_far_more_than_its_size(folder, names, results, said):
    made = {
        **report("inspect", folder),
        "targets": [{"path": str(name)} for name in names],
        "results": [{}] * results,
    }
    assert said in refusal("compare", *[written(folder, json.dumps(made))] * 2)
