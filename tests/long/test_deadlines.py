"""Storage that does not answer, for longer than the deadlines that no config shortens."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

from lab.disks import filesystem, frozen
from lab.model_disk import silent_server
from lab.shell import diskprobe, wait_for
from system.patient import BLOCKED, FREEZE_AT_ONCE, STALLED, Patient, patient, quick, target

SHORT = {"stall_after": "3s"}


def test_targets_on_a_frozen_filesystem_stall_together_within_30_seconds(folder, partitions):
    sick, well = partitions
    names = [f"sick{number}" for number in range(5)]
    for name in names:
        (sick / name).mkdir()
    targets = [target(name, sick / name) for name in names]
    with Patient(folder, config=quick(*targets, target("well", well))) as daemon:
        for name in names:
            daemon.is_well(name)
        with frozen(sick):
            wait_for(lambda: any(map(daemon.stall_seconds, names)), "a stall", 30)
            assert 20 <= max(map(daemon.stall_seconds, names)) <= 30
            daemon.goes_on_probing()
            wait_for(lambda: all(map(daemon.stall_seconds, names)), "every stall", 12)
            assert len(daemon.stuck_children()) == len(names)


def test_restarts_on_a_frozen_filesystem_add_no_stuck_child_and_keep_the_stalls_age(folder, ext4):
    with patient(folder, ext4.path, config=SHORT) as daemon:
        daemon.is_well()
        with frozen(ext4.path):
            daemon.wait_for_stall()
            stuck = daemon.stuck_children()
            assert len(stuck) == 1
            for _ in range(2):
                age = daemon.stall_seconds()
                daemon.stops_and_frees_its_port()
                daemon.start()
                daemon.shows(BLOCKED, BLOCKED)
                # The holder's promise is rounded up, and covers the run's own 2 seconds.
                assert daemon.stall_seconds() > max(age - 4, 0)
            daemon.goes_on_probing()
            assert daemon.stuck_children() == stuck
        daemon.recovers()
        assert not stuck & daemon.children()


def test_a_frozen_state_folder_costs_one_more_stuck_process(folder, ext4):
    with patient(
        folder, ext4.path, config=SHORT | {"detector": FREEZE_AT_ONCE}, state=ext4.path / "state"
    ) as daemon:
        daemon.frozen_baselines()
        with frozen(ext4.path):
            daemon.wait_for_stall()
            daemon.wait_for_state(0)
            assert "does not answer" in daemon.status()["state_error"]
            stuck = daemon.stuck_children()
            assert len(stuck) == 2
            for _ in range(2):
                daemon.stops_and_frees_its_port()
                daemon.start()
                assert daemon.metrics().value("diskprobe_baseline_bytes_per_second")
                daemon.shows(BLOCKED, BLOCKED)
                daemon.wait_for_state(0)
            daemon.goes_on_probing()
            assert "stalled" in daemon.control("status").stdout
            assert daemon.stuck_children() == stuck
        daemon.wait_for_state(1)
        daemon.recovers()


def test_a_stall_keeps_ageing_though_each_child_can_be_killed(folder, ext4):
    with patient(folder, ext4.path, config={"stall_after": "2s"}) as daemon:
        daemon.is_well()
        with silent_server(ext4.path):
            daemon.shows(STALLED, STALLED)
            daemon.wait_for_stall()
            ages = []
            wait_for(lambda: ages.append(daemon.stall_seconds()) or ages[-1] > 6, "the stall to age", 20)
            assert ages == sorted(ages)
            daemon.goes_on_probing()
            daemon.stops_and_frees_its_port()
            daemon.start()
            daemon.goes_on_probing(runs=2)
            daemon.stops_and_frees_its_port()
            wait_for(lambda: not daemon.children(), "the children to end with their daemon", 5)
            daemon.start()
            daemon.wait_for_stall()
        daemon.recovers()


def test_a_state_folder_that_cannot_even_be_read_stops_neither_probes_nor_shutdown(folder, ext4):
    (folder / "silent").mkdir()
    with (
        silent_server(folder / "silent"),
        patient(folder, ext4.path, state=folder / "silent/state") as daemon,
    ):
        daemon.wait_for_state(0)
        daemon.is_well()
        daemon.stops_and_frees_its_port()
        wait_for(lambda: not daemon.children(), "the children to end with their daemon", 5)


def test_a_stalled_target_that_is_pointed_at_a_healthy_disk_is_probed(folder, ext4):
    with filesystem(folder / "other", size_mib=64) as other:
        config = {"stall_after": "1s"}
        with Patient(folder, config=quick(target("sick", ext4.path), **config)) as daemon:
            daemon.is_well()
            with frozen(ext4.path):
                daemon.wait_for_run("stalled")
                daemon.reload(quick(target("sick", other.path), **config))
                daemon.is_well(
                    findings=["storage_replaced"] if daemon.status()["targets"][0]["changes"] else []
                )


def test_a_state_that_is_slow_to_load_leaves_one_daemon_that_is_found(folder, ext4):
    state = folder / "state"
    state.mkdir()
    os.mkfifo(state / "host.json")
    (folder / "link").symlink_to(state)
    with Patient(folder, config=quick(target("sick", ext4.path)), state=f"{folder}/link/") as daemon:
        assert "sick" in diskprobe("status", "--state-dir", state).stdout
        second = diskprobe("run", "--state-dir", state, "--web.listen-address", "127.0.0.1:0", timeout=20)
        assert second.returncode == 2 and "another daemon uses the state folder" in second.stderr
        (state / "host.json").unlink()
        daemon.stop(signal.SIGKILL)


def test_commands_for_a_hung_target_hold_up_none_for_another(folder, ext4):
    with filesystem(folder / "well") as well:
        config = quick(target("sick", ext4.path), target("well", well.path))
        with Patient(folder, config=config) as daemon, ThreadPoolExecutor() as pool:
            daemon.is_well()
            with frozen(ext4.path):
                wait_for(daemon.stuck_children, "a stuck child")
                waiting = [pool.submit(daemon.control, "pause", "--target", "sick") for _ in range(3)]
                wait_for(lambda: daemon.metrics().value("diskprobe_paused", target="sick"), "the pause")
                assert daemon.control("pause", "--target", "well").returncode == 0
                assert [each.result().returncode for each in waiting] == [1, 1, 1]


def test_a_long_run_of_another_daemon_is_not_a_stall(folder, ext4):
    long = {
        "name": "long",
        "pattern": "random_read",
        "direct": True,
        "operations": 10**6,
        "max_duration": "20s",
    }
    holder = quick(target("sick", ext4.path, workloads=["long"]), workloads=[{**long, "block_size": "1MiB"}])
    with Patient(folder, config=holder, state=folder / "other") as other:
        wait_for((ext4.path / ".diskprobe/direct").exists, "the long run to start")
        with patient(folder, ext4.path, config={"stall_after": "2s"}) as daemon:
            daemon.shows("skipped/target_busy", "skipped/target_busy")
            daemon.goes_on_probing(runs=100)
            assert daemon.metrics().value("diskprobe_runs_total", target="sick", outcome="stalled") == 0
            other.stop()
            daemon.is_well()
