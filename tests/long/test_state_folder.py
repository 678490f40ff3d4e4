"""A state folder that is full, or that many targets share."""

import json
import os
import signal

from lab.disks import filesystem, fill_up
from lab.shell import wait_for
from system.patient import MIB, READ, Patient, quick, target


def test_a_state_folder_that_frees_up_bit_by_bit_records_each_run_once(folder, ext4):
    with filesystem(folder / "small", size_mib=32) as small:
        config = quick(target("sick", ext4.path), interval="50ms")
        with Patient(folder, config=config, state=small.path / "state") as daemon:
            daemon.is_well()
            ballast = fill_up(small.path)
            daemon.goes_on_probing("sick", runs=60)
            for freed in [16 << 10] * 8 + [8 * MIB]:
                os.truncate(ballast, ballast.stat().st_size - freed)
                daemon.control("history")
            daemon.control("pause")
            runs = map(json.loads, daemon.control("history").stdout.splitlines())
            times = [run["time"] for run in runs if "timing" in run]
            assert len(set(times)) == len(times) == daemon.runs("sick")


def test_restarts_of_many_targets_write_no_file_again_and_a_kill_loses_a_round_at_most(folder, ext4):
    paths = [ext4.path / str(number) for number in range(26)]
    for path in paths:
        path.mkdir()
    config = quick(*(target(path.name, path, workloads=[READ]) for path in paths), interval="1h")

    def files():
        return {file: file.stat().st_ino for file in daemon.state.glob("target-*.json")}

    def stored_runs():
        return (daemon.state / "events.jsonl").read_text().count('"event":"ran"')

    with Patient(folder, config=config) as daemon:
        wait_for(lambda: stored_runs() == 26, "the runs to be stored with no command")
        before = files()
        daemon.stop(signal.SIGKILL)
        daemon.start()
        wait_for(lambda: stored_runs() == 52, "the second life's runs")
        assert files() == before and len(before) == 26
