//! Two one-off measurements: the interval, the verdict that it gives, and when to stop measuring.

use std::time::Duration;

use crate::host::kernel::Kernel;
use crate::host::storage::Storage;
use crate::judge::compare::comparison::{Comparison, Side};
use crate::judge::compare::effort::Effort;
use crate::judge::compare::policy::Policy;
use crate::judge::compare::result::WorkloadResult;
use crate::judge::gate::Ground;
use crate::judge::verdict::State;
use crate::probe::run::{Latency, Run, Timing};
use crate::probe::workload::{Workload, WorkloadSpec, built_in};

fn workload() -> Workload {
    built_in().into_iter().find(|each| each.name == "direct_write_1").unwrap()
}

/// Runs around `level` that follow each other closely, as a shared disk's do.
fn runs(level: f64, noise: f64, sync_seconds: f64, random: &mut fastrand::Rng) -> Vec<Run> {
    let mut bell = || (0..12).map(|_| random.f64()).sum::<f64>() - 6.0;
    let mut wander = bell();
    let run = |_| {
        wander = 0.9 * wander + 0.44 * bell();
        let factor = (noise * (wander + bell()) / 1.41).exp();
        let seconds = sync_seconds / factor;
        let sync = Latency { count: 1, total_seconds: seconds, p99_seconds: seconds, ..Latency::default() };
        Run {
            workload: workload().name,
            bytes_per_second: Some(1e8 * level * factor),
            timing: Some(Timing { seconds: 0.1, operations: 200, sync: Some(sync), ..Timing::default() }),
            ..Run::default()
        }
    };
    (0..36).map(run).collect()
}

fn compare(sides: [Vec<Run>; 2]) -> Comparison {
    compare_under(sides, None)
}

fn compare_under(sides: [Vec<Run>; 2], policy: Option<&Policy>) -> Comparison {
    let (kernel, storage) = (Kernel::default(), Storage::default());
    let results = sides.map(|runs| WorkloadResult::of("db", WorkloadSpec::new(&workload(), 1), &Vec::from_iter(&runs)));
    let [before, after] = results.each_ref().map(|result| Side::of_results(&kernel, &storage, vec![result]));
    Comparison::of("db", &before, Some(&after), policy)
}

fn pairs(level: f64, noise: f64) -> impl Iterator<Item = Comparison> {
    let mut random = fastrand::Rng::with_seed(7);
    (0..200).map(move |_| compare([1.0, level].map(|level| runs(level, noise, 0.0001, &mut random))))
}

fn fails_on(ground: Ground, comparison: &Comparison) -> bool {
    comparison.is_trouble() || comparison.objections().iter().any(|each| each.ground == ground)
}

#[test]
fn the_interval_holds_the_true_ratio_though_runs_are_correlated() {
    for (level, noise) in [(1.0, 0.03), (0.9, 0.1), (0.3, 0.3)] {
        let holds = |each: &Comparison| {
            let [low, high] = each.workloads[0].pair.as_ref().unwrap().throughput.bounds();
            (low..high).contains(&level)
        };
        assert!(pairs(level, noise).filter(holds).count() >= 185, "{level} {noise}");
    }
}

#[test]
fn quiet_runs_get_the_verdict_of_their_ratio() {
    use State::*;
    for (level, state) in [(3.0, Faster), (1.0, Healthy), (0.9, Healthy), (0.72, Degraded), (0.5, Collapsed)] {
        for each in pairs(level, 0.01) {
            assert_eq!(each.state, Some(state));
            assert_eq!((each.is_trouble(), fails_on(Ground::Degraded, &each)), (state == Collapsed, state >= Degraded));
        }
    }
}

#[test]
fn noise_that_leaves_no_verdict_fails_only_the_stricter_gate() {
    let open = Vec::from_iter(pairs(0.75, 0.25).filter(|each| each.workloads[0].verdict.ratio > Some(0.65)));
    assert!(open.iter().filter(|each| each.state == Some(State::Unknown)).count() > 20);
    for each in open.iter().filter(|each| each.state == Some(State::Unknown)) {
        assert!(!fails_on(Ground::Degraded, each) && fails_on(Ground::Unknown, each));
    }
    assert!(pairs(1.0, 0.25).filter(|each| each.state >= Some(State::Degraded)).count() <= 2);
}

#[test]
fn slower_syncs_are_degraded_where_a_database_would_feel_them() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut state = |syncs: [f64; 2]| compare(syncs.map(|seconds| runs(1.0, 0.01, seconds, &mut random))).state;
    assert_eq!(state([0.002, 0.006]), Some(State::Degraded));
    assert_eq!(state([0.00002, 0.00006]), Some(State::Healthy));
}

#[test]
fn a_missed_floor_is_a_collapse_as_in_the_daemon_whatever_the_earlier_side_was() {
    let runs = runs(1.0, 0.01, 0.001, &mut fastrand::Rng::with_seed(7));
    for (floor, state) in [(50_000_000, State::Healthy), (200_000_000, State::Collapsed)] {
        let policy = Policy { floors: [(workload().name, floor)].into(), ..Policy::default() };
        let comparison = compare_under([runs.clone(), runs.clone()], Some(&policy));
        assert_eq!((comparison.workloads[0].verdict.state, comparison.is_trouble()), (state, state.is_slow()));
    }
}

#[test]
fn syncs_over_the_ceiling_are_a_collapse_as_in_the_daemon() {
    let runs = runs(1.0, 0.01, 0.05, &mut fastrand::Rng::with_seed(7));
    for (ceiling, state) in [(0.5, State::Healthy), (0.005, State::Collapsed)] {
        let policy = Policy { max_sync_p99_seconds: Some(ceiling), ..Policy::default() };
        let comparison = compare_under([runs.clone(), runs.clone()], Some(&policy));
        assert_eq!((comparison.workloads[0].verdict.state, comparison.is_trouble()), (state, state.is_slow()));
    }
}

#[test]
fn the_suite_stops_when_it_is_sure_or_out_of_time() {
    let mut random = fastrand::Rng::with_seed(7);
    let [quiet, noisy] = [0.005, 0.3].map(|noise| runs(1.0, noise, 0.001, &mut random));
    let is_enough = |percent, runs: &[Run], seconds| {
        Effort::Precision(percent).is_enough(&[workload()], runs, Duration::from_secs(seconds))
    };
    assert!(!is_enough(5.0, &quiet[..11], 5) && is_enough(5.0, &quiet[..12], 5));
    assert!(!is_enough(5.0, &noisy, 20) && is_enough(5.0, &noisy, 29));
    assert!(!is_enough(2.5, &noisy, 100) && is_enough(2.5, &noisy, 119));
    assert!(!is_enough(5.0, &noisy[..1], 60));
}
