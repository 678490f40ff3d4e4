//! What load may excuse, and what it may not.

use super::*;
use crate::probe::run::Timing;
use State::*;

fn learnt_under(load: Load) -> Host {
    Host { load, ..Host::new() }.after_a_day()
}

fn after(mut host: Host, writes: f64, load: Load) -> Host {
    (host.writes, host.load) = (writes, load);
    host.rounds(60);
    host
}

#[test]
fn a_database_does_not_excuse_the_collapse_that_lengthens_its_queue() {
    for share in [8.0 / 482.0, 0.1, 0.5] {
        for depth in [0.1, 10.0, 500.0] {
            assert_eq!(after(Host::learnt(), share, database(500.0, depth)).verdict(), Collapsed);
            assert_eq!(after(learnt_under(database(5000.0, 1.0)), share, database(5000.0, depth)).verdict(), Collapsed);
        }
    }
}

#[test]
fn no_load_excuses_a_twentyfold_drop() {
    let everything = Load { foreign_requests_per_second: 1e6, ..cpu_hog() };
    assert_eq!(after(Host::learnt(), 0.05, everything).verdict(), Collapsed);
}

#[test]
fn a_drop_that_load_may_explain_is_unknown_with_its_ratio_until_the_load_ends() {
    for (share, load) in [(0.1, database(8000.0, 8.0)), (0.2, cpu_hog())] {
        let mut host = after(Host::learnt(), share, load);
        let workload = host.workload(WRITE);
        assert_eq!((workload.verdict.state, workload.verdict.rule), (Unknown, Rule::SlowUnderLoad));
        assert!((workload.verdict.ratio.unwrap() - share).abs() < 1e-9);
        assert!(host.summary().starts_with(&format!("buffered_fsync_4 is at {share:.2}x of its baseline")));
        assert!(host.assess().is_trouble() && !host.assess().confirming);

        let mut still_slow = Host { load: Load::default(), ..host.clone() };
        let states = still_slow.rounds(12);
        assert!(!states.contains(&Healthy) && states.ends_with(&[Collapsed]), "{states:?}");
        host.load = Load::default();
        assert_eq!(host.rounds_at([1.0; 60])[2..], [Healthy; 58]);
    }
}

#[test]
fn load_that_costs_nothing_leaves_a_disk_healthy() {
    assert_eq!(after(Host::learnt(), 0.95, database(8000.0, 8.0)).verdict(), Healthy);
}

#[test]
fn load_does_not_end_a_collapse() {
    let collapsed = after(Host::learnt(), 0.3, Load::default());
    assert_eq!(after(collapsed, 0.3, cpu_hog()).verdict(), Collapsed);
}

#[test]
fn load_never_overrides_a_floor() {
    let mut host = Host::learnt();
    host.spec.floors.insert(WRITE.into(), (0.5 * NORMAL) as u64);
    host.reload();
    assert_eq!(after(host, 0.3, cpu_hog()).verdict(), Collapsed);
}

#[test]
fn a_cause_lifts_the_excuse_only_in_its_own_direction() {
    let cache = |mode| move |storage: &mut Storage| storage.disks[0].write_cache = Some(mode);
    let barriers = |switch| move |storage: &mut Storage| storage.barriers = switch;
    let limit = |text: &'static str| move |storage: &mut Storage| storage.io_limit = Some(text.into());
    type Edit<'a> = &'a dyn Fn(&mut Storage);
    let pairs: [(Edit, Edit); 4] = [
        (&cache(WriteCache::Back), &cache(WriteCache::Through)),
        (&barriers(Switch::On), &barriers(Switch::Off)),
        (&limit("wbps=1000"), &limit("wbps=9000")),
        (&limit("riops=5 wiops=10"), &limit("riops=5")),
    ];
    for (slow, fast) in pairs {
        for (from, to, expected) in [(slow, fast, Unknown), (fast, slow, Collapsed)] {
            let mut host = Host::new();
            from(&mut host.storage);
            host = host.after_a_day();
            to(&mut host.storage);
            host.restart();
            let states = (0..11).map(|run| {
                (host.writes, host.load) = if run % 5 == 1 && expected == Unknown {
                    (1.8, Load::default())
                } else {
                    (0.25, database(8000.0, 8.0))
                };
                host.rounds(1)[0]
            });
            assert_eq!(states.max(), Some(expected));
        }
    }
}

#[test]
fn a_busy_host_gets_verdicts_and_its_quiet_hours_are_not_too_good() {
    let host = after(learnt_under(database(8000.0, 4.0)), 6.0, Load::default());
    assert_eq!(host.verdict(), Healthy);
    assert_eq!(after(host, 0.5, database(4000.0, 9.0)).verdict(), Collapsed);
}

#[test]
fn a_host_that_is_drained_for_its_reboot_gets_a_verdict() {
    let mut host = learnt_under(database(8000.0, 4.0));
    (host.writes, host.load) = (6.0, Load::default());
    host.reboot("6.1");
    assert_eq!(host.rounds(5).pop(), Some(Healthy));
}

#[test]
fn load_that_lasts_for_under_a_quarter_of_the_first_day_is_not_the_usual_one() {
    for (quiet_runs, busy_runs) in [(12, 50), (150, 60)] {
        let mut host = Host::new();
        host.rounds(quiet_runs);
        (host.writes, host.load) = (0.3, database(8000.0, 8.0));
        assert_eq!(host.rounds(busy_runs).pop(), Some(Unknown));
        (host.writes, host.load) = (1.0, Load::default());
        assert_eq!(host.after_a_day().baseline(WRITE), Some(1.0));
    }
}

/// Three days that begin at this run of the day. The first `quiet_runs` of a day have no load and full speed.
fn after_three_days(first_run: usize, quiet_runs: usize, busy_speed: f64) -> (Host, Vec<State>) {
    let (mut host, mut states) = (Host::new(), Vec::new());
    let time_of_day = |host: &Host| (first_run + (host.now.uptime / INTERVAL) as usize) % RUNS_A_DAY;
    while host.now.uptime < 3.0 * 86400.0 || time_of_day(&host) < quiet_runs {
        let is_quiet = time_of_day(&host) < quiet_runs;
        (host.writes, host.load) = if is_quiet { (1.0, Load::default()) } else { (busy_speed, database(1500.0, 2.0)) };
        let state = host.rounds(1)[0];
        if host.now.uptime > 86400.0 {
            states.push(state);
        }
    }
    (host, states)
}

#[test]
fn a_collapse_under_the_usual_daytime_load_is_a_collapse_however_quiet_the_nights() {
    for (first_run, quiet_runs, busy_speed) in
        [(0, 18, 1.0), (200, 18, 1.0), (0, 96, 0.6), (96, 96, 0.6), (170, 190, 0.45)]
    {
        let (host, states) = after_three_days(first_run, quiet_runs, busy_speed);
        assert!(states.iter().all(|state| *state == Healthy), "{first_run} {quiet_runs} {states:?}");
        for fall in [0.5, 0.3, 0.1] {
            let mut host = Host { load: database(1500.0, 20.0), ..host.clone() };
            assert_eq!(
                host.rounds_at([fall * busy_speed; 12]).pop(),
                Some(Collapsed),
                "{first_run} {quiet_runs} {fall}"
            );
        }
    }
}

#[test]
fn a_collapse_stands_through_the_quiet_hours_and_ends_with_its_cause_in_the_busy_ones() {
    let (mut host, _) = after_three_days(0, 96, 0.4);
    host.load = database(1500.0, 2.0);
    assert_eq!(host.rounds_at([0.2; 12]).pop(), Some(Collapsed));
    let mut at_night = Host { load: Load::default(), ..host.clone() };
    assert_eq!(at_night.rounds_at([0.5; 96]), [Collapsed; 96]);
    assert_eq!(host.rounds_at([0.4; 12]).pop(), Some(Healthy));
}

#[test]
fn a_long_load_on_the_first_day_hides_no_collapse_without_it() {
    let mut host = Host::new();
    host.rounds(30);
    (host.writes, host.load) = (0.3, database(8000.0, 8.0));
    host.rounds(96);
    (host.writes, host.load) = (1.0, Load::default());
    let mut host = host.after_a_day();
    assert_eq!((host.baseline(WRITE), host.rounds_at([0.3; 5]).pop()), (Some(1.0), Some(Collapsed)));
}

#[test]
fn a_harmless_load_says_nothing_of_another_kind() {
    let small_requests = Load { foreign_bytes_per_second: 60e6, ..database(15_000.0, 1.0) };
    let backup = Load { foreign_bytes_per_second: 250e6, ..database(2000.0, 8.0) };
    assert_eq!(after(after(Host::learnt(), 1.0, small_requests), 0.4, backup).verdict(), Unknown);
}

#[test]
fn a_cpu_that_is_busy_every_day_is_neither_a_collapse_nor_an_excuse_for_one() {
    for (busy_speed, runqueue_wait, runnable_per_cpu) in [(1.0, 0.0, 4.0), (1.0, 0.02, 4.0), (0.5, 0.5, 2.0)] {
        for busy_runs in 142..=146 {
            let (mut host, busy) = (Host::new(), Load { runqueue_wait, runnable_per_cpu, ..Load::default() });
            for (run, noise) in (0..3 * RUNS_A_DAY).zip(noise(1, 0.02)) {
                let is_busy = run % RUNS_A_DAY >= RUNS_A_DAY - busy_runs;
                host.load = if is_busy { busy } else { Load::default() };
                let state = host.rounds_at([noise * if is_busy { busy_speed } else { 1.0 }])[0];
                assert!(
                    state <= Learning,
                    "{runqueue_wait} {busy_runs} {run} {:?}",
                    host.target.memory.workloads[1].track.baseline
                );
            }
            assert_eq!(host.rounds_at([0.3 * busy_speed; 12]).pop(), Some(Collapsed), "{runqueue_wait} {busy_runs}");
        }
    }
}

#[test]
fn load_that_came_after_the_first_day_and_has_cost_nothing_excuses_nothing() {
    let host = after(Host::learnt(), 1.0, database(8000.0, 8.0));
    assert_eq!(after(host, 0.3, database(8000.0, 8.0)).verdict(), Collapsed);
}

#[test]
fn a_run_that_only_waited_for_a_cpu_is_healthy_and_a_collapse_beside_that_is_one() {
    let mut host = Host { load: cpu_hog(), ..Host::learnt() };
    assert_eq!(host.rounds_at([0.3; 60]), [Healthy; 60]);
    assert_eq!(host.rounds_at([0.3 * 0.3; 12]).pop(), Some(Collapsed));
}

#[test]
fn a_run_of_under_a_millisecond_is_not_slow_and_one_of_many_is() {
    let worst_at = |seconds: f64| {
        let mut host = Host::learnt();
        let states = (0..20).map(|_| {
            let timing = Some(Timing { seconds, ..Timing::default() });
            host.tell(Event::Ran(Run { timing, ..run(WRITE, 0.0002 / seconds, Load::default()) }.into()));
            host.workload(WRITE).verdict.state
        });
        states.max().unwrap()
    };
    assert_eq!([0.0009, 0.0011, 0.02].map(worst_at), [Healthy, Healthy, Collapsed]);
}

#[test]
fn a_collapse_that_load_explains_only_in_part_still_stops_a_gate() {
    let host = after(Host::learnt(), 0.07, database(8000.0, 8.0));
    assert_eq!((host.verdict(), host.assess().is_trouble()), (Degraded, true));
    assert!(host.summary().contains("load may explain the rest"));
    assert!(!after(Host::learnt(), 0.7, Load::default()).assess().is_trouble());
}

#[test]
fn a_healthy_disk_that_others_fill_is_never_slow_by_its_own_fault() {
    let at_its_cap = [(800.0 * 16384.0, None, 2200.0), (200.0 * 16384.0, None, 2900.0)];
    let spinning = [(150e6, Some(0.01), 0.0), (30e6, Some(0.05), 150.0)];
    for [usual, filled] in [at_its_cap, spinning] {
        let (mut track, terms) = (Track::default(), terms(None));
        for (bytes_per_second, sync_seconds, requests) in [usual; 60].into_iter().chain([filled; 60]) {
            let sample = Sample { bytes_per_second, sync_seconds, load: database(requests, 1.0), ..Sample::default() };
            observe(&mut track, sample, &terms);
        }
        assert_eq!(track.rule(&terms), Rule::SlowUnderLoad);
    }
}
