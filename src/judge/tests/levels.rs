//! Which series of runs gets which verdict.

use std::iter::{once, repeat_n};

use proptest::prelude::*;

use super::*;
use State::*;

#[test]
fn a_collapse_is_confirmed_within_two_minutes_and_says_its_rule_and_time() {
    for (share, rule) in [(0.02, Rule::DeepDrop), (0.52, Rule::LastingDrop), (0.7, Rule::SteadyLoss)] {
        let mut host = Host::learnt();
        host.rounds_at([share]);
        assert!(host.until(|target| target.verdict.state.has_moved()) <= 120.0);
        let began = host.now.unix;
        host.rounds(3);
        let target = host.assess();
        assert_eq!((target.verdict.rule, target.verdict.since), (rule, Some(began)));
        assert!((host.workload(WRITE).verdict.ratio.unwrap() - share).abs() < 1e-9);
        assert!(!target.confirming);
    }
}

#[test]
fn one_slow_run_asks_for_confirming_runs_until_there_is_an_answer() {
    let mut host = Host::learnt();
    assert_eq!((host.rounds_at([0.5]), host.assess().confirming), (vec![Healthy], true));
    assert_eq!((host.rounds_at([1.0]), host.assess().confirming), (vec![Healthy], false));
}

#[test]
fn a_degraded_disk_that_then_collapses_is_confirmed_too() {
    for width in [0.0, 0.15] {
        let mut host = Host::learnt();
        assert_eq!(host.rounds_at(noise(1, width).map(|noise| 0.7 * noise).take(60)).pop(), Some(Degraded));
        host.rounds_at([0.02]);
        assert!(host.until(|target| target.verdict.state == Collapsed) < 60.0);
    }
}

#[test]
fn a_fault_that_comes_and_goes_gets_a_steady_verdict() {
    let mostly_slow = Vec::from_iter((0..15).map(|run| 0.2 + 0.025 * f64::from(run)).chain([1.0]));
    for (pattern, least) in [
        (vec![0.33, 1.0], Degraded),
        (mostly_slow, Degraded),
        (vec![0.02, 1.0], Collapsed),
        (vec![0.02, 1.0, 0.02, 1.0, 1.0], Degraded),
        (vec![0.05, 1.0, 1.0, 1.0], Degraded),
        (repeat_n(0.55, 9).chain([1.0]).collect(), Degraded),
    ] {
        for good_runs in [12, 30, 2 * RUNS_A_DAY] {
            let states =
                Host::new().rounds_at(repeat_n(1.0, good_runs).chain(pattern.iter().copied().cycle().take(200)));
            assert!(states[good_runs + 30..].iter().all(|state| *state >= least), "{pattern:?} {states:?}");
        }
    }
}

#[test]
fn a_disk_that_is_slow_now_and_then_by_nature_is_healthy() {
    let states = Host::new().rounds_at([1.0, 1.0, 0.3, 1.0].into_iter().cycle().take(1000));
    assert!(states[12..].iter().all(|state| *state == Healthy));
}

#[test]
fn a_verdict_does_not_flap_at_its_threshold_and_ends_soon_after_its_cause() {
    let mut host = Host::learnt();
    assert_eq!(host.rounds_at(repeat_n(0.64, 11)).pop(), Some(Collapsed));
    assert_eq!(host.rounds_at(repeat_n(0.7, 60)), [Collapsed; 60]);
    host.rounds_at([1.0]);
    assert!(host.until(|target| target.verdict.state == Healthy) <= 120.0);
    assert_eq!(host.rounds_at([0.7, 1.0, 1.0, 0.85, 1.0]), [Healthy; 5]);
}

#[test]
fn a_floor_needs_no_baseline_and_names_its_workload() {
    let mut host = Host::new();
    host.spec.floors.insert(WRITE.into(), 5_000_000);
    host.reload();
    host.writes = 0.002;
    assert!(host.until(|target| target.verdict.state == Collapsed) < 60.0);
    host.rounds(20);
    assert_eq!(host.baseline(WRITE), None);
    assert!(host.summary().starts_with("buffered_fsync_4 is below its floor of 5.00 MB/s"));
    host.writes = 1.0;
    host.until(|target| target.verdict.state == Healthy);
    assert_eq!(host.baseline(WRITE), Some(1.0));
}

#[test]
fn a_slow_decline_never_becomes_the_baseline() {
    let mut host = Host::new();
    let states = host.rounds_at((0..46).flat_map(|day| repeat_n(0.99f64.powi(day), RUNS_A_DAY)));
    assert_eq!([20, 25, 45].map(|day| states[(day + 1) * RUNS_A_DAY - 1]), [Healthy, Degraded, Collapsed]);
    assert_eq!(host.baseline(WRITE), Some(1.0));
}

#[test]
fn a_burst_in_the_first_runs_settles_as_healthy() {
    for (burst_runs, burst, width) in
        [(7, 1.45, 0.0), (7, 1.45, 0.04), (3, 3.0, 0.04), (10, 1.3, 0.04), (9, 1.45, 0.04), (11, 1.45, 0.0)]
    {
        let mut host = Host::new();
        let shares = repeat_n(burst, burst_runs).chain(repeat_n(1.0, 400));
        let states = host.rounds_at(shares.zip(noise(2, width)).map(|(share, noise)| share * noise));
        assert!(states[11..].iter().all(|state| *state == Healthy), "{burst_runs} {states:?}");
        assert!((host.baseline(WRITE).unwrap() - 1.0).abs() < 0.02);
    }
}

#[test]
fn a_drop_on_the_first_day_is_caught_and_never_learnt() {
    for (good_runs, share, state) in
        [(5, 0.02, Collapsed), (5, 0.4, Collapsed), (12, 0.5, Collapsed), (100, 0.5, Collapsed), (13, 0.7, Degraded)]
    {
        let mut host = Host::new();
        let states = host.rounds_at(repeat_n(1.0, good_runs).chain(repeat_n(share, 3 * RUNS_A_DAY)));
        assert!(states[good_runs + 30..].iter().all(|each| *each == state), "{good_runs} {share}");
        assert_eq!(host.baseline(WRITE), Some(1.0));
        assert!(!host.assess().confirming);
    }
}

#[test]
fn a_noisy_drop_on_the_first_day_is_not_learnt_step_by_step() {
    let (mut host, mut random) = (Host::new(), fastrand::Rng::with_seed(3));
    host.rounds_at((0..3000).map(|run| (0.6 + 0.8 * random.f64()) * if run < 14 { 1.0 } else { 0.58 }));
    assert!(host.baseline(WRITE).unwrap() > 0.85);
}

#[test]
fn a_dip_on_the_first_day_ends_with_its_verdict_and_learning_goes_on() {
    for (dip, width) in [(0.01, 0.0), (0.25, 0.0), (0.25, 0.1)] {
        let mut host = Host::new();
        host.rounds_at(noise(4, width).take(20));
        assert_eq!(host.rounds_at(repeat_n(dip, 5)).pop(), Some(Collapsed));
        let states = host.rounds_at(noise(5, width).map(|noise| 1.1 * noise).take(400));
        assert!(states[10..].iter().all(|state| *state == Healthy), "{states:?}");
        assert!(host.workload(WRITE).baseline_frozen && (host.baseline(WRITE).unwrap() - 1.1).abs() < 0.03);
    }
}

#[test]
fn a_gain_is_a_verdict_and_is_not_learnt() {
    let mut host = Host::new();
    let states = host.rounds_at(repeat_n(1.0, 30).chain(repeat_n(3.0, RUNS_A_DAY)).chain(once(3.0)));
    assert_eq!((states[45], host.verdict(), host.baseline(WRITE)), (Faster, Faster, Some(1.0)));
}

fn loads() -> impl Strategy<Value = Load> {
    prop_oneof![3 => Just(Load::default()), 1 => (0.0..20_000.0).prop_map(|requests| database(requests, 1.0)), 1 => Just(cpu_hog())]
}

/// Stretches of like runs, each with the factor by which the slower series has them.
fn stretches() -> impl Strategy<Value = Vec<(usize, f64, f64, Load)>> {
    let slower = prop_oneof![Just(1.0), 0.9..1.0, 0.01..1.0];
    prop::collection::vec((prop_oneof![Just(1), 1..20usize], 0.05..1.5, slower, loads()), 1..25)
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn a_slower_series_never_gets_a_milder_verdict(
        stretches in stretches(),
        width in 0.0..0.3,
        floor in prop::option::of(0.0..NORMAL),
        is_fresh: bool,
    ) {
        let terms = terms(floor);
        let sample = |share, load| Sample { covers_seconds: 3600.0, ..Sample::of(&run(WRITE, share, load)).unwrap() };
        let mut faster = Track::default();
        for share in noise(6, width).take(96) {
            observe(&mut faster, sample(share, Load::default()), &super::terms(None));
        }
        prop_assume!(faster.baseline.as_ref().unwrap().is_frozen());
        if is_fresh {
            faster = Track::with_baseline(faster.baseline);
        }
        let mut slower = faster.clone();
        for (count, share, factor, load) in stretches {
            for _ in 0..count {
                // Only a series that has kept its speed shows that a load costs nothing.
                slower.carried = faster.carried;
                let of_faster = observe(&mut faster, sample(share, load), &terms);
                prop_assert!(observe(&mut slower, sample(share * factor, load), &terms) >= of_faster);
            }
        }
    }
}
