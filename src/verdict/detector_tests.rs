use std::collections::BTreeMap;

use super::baseline::Sample;
use super::detector::{Context, State, Track};
use crate::probe::load::Load;
use crate::probe::run::Run;

const RUNS_A_DAY: usize = 288;

fn sample(bytes_per_second: f64) -> Sample {
    Sample { bytes_per_second, covers_seconds: 300.0, ..Sample::default() }
}

fn under_load(bytes_per_second: f64, requests: f64, depth: f64) -> Sample {
    let load = Load { foreign_requests_per_second: requests, foreign_queue_depth: depth, ..Load::default() };
    Sample { load, ..sample(bytes_per_second) }
}

fn feed(track: &mut Track, sample: Sample, runs: usize) -> State {
    (0..runs).for_each(|_| track.observe(sample, &Context::default()));
    track.state
}

fn learnt(sample: Sample, runs: usize) -> Track {
    let mut track = Track::default();
    assert_eq!(feed(&mut track, sample, runs), State::Healthy);
    track
}

fn baseline(track: &Track) -> f64 {
    track.baseline.as_ref().unwrap().typical.bytes_per_second
}

fn recording() -> Vec<Vec<f64>> {
    let mut by_workload: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for line in include_str!("../../tests/data/healthy-runs.jsonl").lines() {
        let run: Run = serde_json::from_str(line).unwrap();
        by_workload.entry(run.workload).or_default().push(run.bytes_per_second.unwrap());
    }
    by_workload.into_values().collect()
}

#[derive(Debug, Default)]
struct Rates {
    runs: usize,
    collapsed: usize,
    degraded: usize,
    confirming: usize,
    drops: usize,
    caught_at_040: usize,
    caught_at_052: usize,
}

/// Replays healthy series, and from every `step`th run also a drop of 12 runs.
fn rates(all_series: &[Vec<f64>], step: usize) -> Rates {
    let mut rates = Rates::default();
    for series in all_series {
        let mut track = Track::default();
        for (index, rate) in series.iter().enumerate() {
            if let Some(next) = series.get(index..index + 12).filter(|_| index >= 12 && index % step == 0) {
                let caught = |factor: f64| {
                    let mut dropped = track.clone();
                    usize::from(
                        next.iter().any(|rate| feed(&mut dropped, sample(rate * factor), 1) == State::Collapsed),
                    )
                };
                rates.drops += 1;
                rates.caught_at_040 += caught(0.4);
                rates.caught_at_052 += caught(0.52);
            }
            let state = feed(&mut track, sample(*rate), 1);
            rates.runs += 1;
            rates.collapsed += usize::from(state == State::Collapsed);
            rates.degraded += usize::from(state == State::Degraded);
            rates.confirming += usize::from(track.wants_confirming_run());
        }
    }
    rates
}

fn assert_within_targets(name: &str, rates: &Rates) {
    println!("{name}: {rates:?}");
    assert_eq!((rates.collapsed, rates.caught_at_040), (0, rates.drops), "{rates:?}");
    assert!(rates.caught_at_052 * 100 >= rates.drops * 95, "{rates:?}");
}

#[test]
fn a_noisy_recording_has_no_false_collapse_and_drops_in_it_are_caught() {
    assert_within_targets("recorded", &rates(&recording(), 1));
}

#[test]
fn the_rates_hold_wherever_the_recording_starts_and_backwards() {
    let mut variants = Vec::new();
    for mut series in recording() {
        for turn in 0..30 {
            series.rotate_left(30);
            if turn == 15 {
                series.reverse();
            }
            variants.push(series.clone());
        }
    }
    assert_within_targets("rotated", &rates(&variants, 23));
}

#[test]
fn the_rates_hold_on_independent_noise() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut series = |width: f64| {
        let mut run = || {
            let bell = (0..12).map(|_| random.f64()).sum::<f64>() - 6.0;
            1e8 * (width * bell).exp() * if random.f64() < 0.05 { 0.3 } else { 1.0 }
        };
        (0..2000).map(|_| run()).collect()
    };
    assert_within_targets("synthetic", &rates(&[0.03, 0.1, 0.15, 0.2].map(&mut series), 13));
}

#[test]
fn a_slow_decline_never_becomes_the_baseline() {
    let mut track = Track::default();
    let states: Vec<_> = (0..50).map(|day| feed(&mut track, sample(1e8 * 0.99f64.powi(day)), RUNS_A_DAY)).collect();
    assert_eq!((states[20], states[25], states[45]), (State::Healthy, State::Degraded, State::Collapsed));
    assert_eq!(baseline(&track), 1e8);
}

#[test]
fn a_collapse_on_the_first_day_is_still_one_after_30_days() {
    let mut track = learnt(sample(1e8), 12);
    assert_eq!(feed(&mut track, sample(5e7), 30 * RUNS_A_DAY), State::Collapsed);
    assert_eq!((baseline(&track), track.ratio()), (1e8, Some(0.5)));
    assert!(!track.wants_confirming_run());
}

#[test]
fn a_collapse_before_the_baseline_is_ready_is_not_learnt() {
    let mut track = Track::default();
    feed(&mut track, sample(1e8), 5);
    assert_eq!(feed(&mut track, sample(2e6), 20), State::Collapsed);
}

#[test]
fn one_slow_run_asks_for_confirming_runs_until_there_is_an_answer() {
    let mut track = learnt(sample(1e8), 20);
    feed(&mut track, sample(5e7), 1);
    assert!(track.wants_confirming_run());
    feed(&mut track, sample(1e8), 1);
    assert!(!track.wants_confirming_run());

    feed(&mut track, sample(5e7), 1);
    while track.wants_confirming_run() {
        feed(&mut track, sample(5e7), 1);
    }
    assert_eq!(track.state, State::Collapsed);
}

#[test]
fn a_degraded_disk_that_then_collapses_is_confirmed_too() {
    let mut track = learnt(sample(1e8), 20);
    assert_eq!(feed(&mut track, sample(7e7), 50), State::Degraded);
    feed(&mut track, sample(2e6), 1);
    assert!(track.wants_confirming_run());
}

#[test]
fn a_verdict_does_not_flap_at_its_threshold() {
    let mut track = learnt(sample(1e8), 20);
    assert_eq!(feed(&mut track, sample(6.4e7), 11), State::Collapsed);
    assert_eq!(feed(&mut track, sample(7e7), 30), State::Collapsed);
    assert_eq!(feed(&mut track, sample(1e8), 5), State::Healthy);
}

#[test]
fn learning_pauses_while_a_change_is_judged_and_resumes_when_cleared() {
    let mut track = learnt(sample(1e8), 12);
    track.start_judging(true);
    feed(&mut track, sample(1.1e8), 4);
    assert_eq!((track.judging, baseline(&track)), (true, 1e8));
    feed(&mut track, sample(1.1e8), 20);
    assert_eq!((track.judging, baseline(&track)), (false, 1.1e8));
}

#[test]
fn unusual_load_is_not_a_collapse_unless_a_cause_is_known() {
    let mut track = learnt(sample(1e8), 20);
    let squeezed = under_load(1e7, 8000.0, 8.0);
    assert_eq!(feed(&mut track, squeezed, 100), State::Healthy);
    (0..5).for_each(|_| track.observe(squeezed, &Context { cause_known: true, ..Context::default() }));
    assert_eq!(track.state, State::Collapsed);
}

#[test]
fn load_does_not_hide_a_drop_that_it_cannot_explain() {
    let mut track = learnt(sample(5e8), 20);
    assert_eq!(feed(&mut track, under_load(8e6, 500.0, 1.0), 5), State::Collapsed);
}

#[test]
fn a_host_that_is_always_busy_gets_verdicts_and_its_quiet_hours_are_not_too_good() {
    let mut track = learnt(under_load(3e7, 8000.0, 4.0), 12);
    assert_eq!(feed(&mut track, sample(2e8), 30), State::Healthy);
    assert_eq!(feed(&mut track, under_load(1.5e7, 4000.0, 9.0), 11), State::Collapsed);
}

#[test]
fn a_floor_needs_no_baseline() {
    let mut track = Track::default();
    (0..20).for_each(|_| track.observe(sample(1e6), &Context { floor: Some(5e6), ..Context::default() }));
    assert_eq!((track.state, &track.baseline), (State::Collapsed, &None));
}

#[test]
fn only_accept_moves_a_frozen_baseline_up() {
    let mut track = learnt(sample(1e8), 2 * RUNS_A_DAY);
    assert_eq!((feed(&mut track, sample(3e8), RUNS_A_DAY), baseline(&track)), (State::Faster, 1e8));
    track.accept();
    assert_eq!((track.state, baseline(&track)), (State::Healthy, 3e8));
}

#[test]
fn a_noisy_drop_on_the_first_day_is_not_learnt_step_by_step() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut track = Track::default();
    for run in 0..3000 {
        feed(&mut track, sample(1e8 * (0.6 + 0.8 * random.f64()) * if run < 14 { 1.0 } else { 0.58 }), 1);
    }
    assert!(baseline(&track) > 0.85e8, "{}", baseline(&track));
}

#[test]
fn a_clear_drop_in_the_first_runs_is_not_learnt() {
    let mut track = Track::default();
    feed(&mut track, sample(1e8), 5);
    assert_eq!(feed(&mut track, sample(4e7), 20), State::Collapsed);
}

#[test]
fn a_fault_that_comes_and_goes_gets_a_steady_verdict() {
    let mostly_slow = [0.55, 0.55, 0.55, 0.55, 0.55, 0.55, 0.55, 0.55, 0.55, 1.0];
    for (pattern, expected) in [
        (&[0.02, 1.0][..], State::Collapsed),
        (&[0.02, 1.0, 0.02, 1.0, 1.0], State::Degraded),
        (&mostly_slow, State::Degraded),
    ] {
        let mut track = learnt(sample(1e8), 20);
        let states: Vec<_> =
            pattern.iter().cycle().take(200).map(|factor| feed(&mut track, sample(1e8 * factor), 1)).collect();
        assert!(states[30..].iter().all(|state| *state == expected), "{pattern:?} {states:?}");
    }
}

#[test]
fn a_busy_cpu_does_not_let_a_collapse_use_its_own_queue_as_an_excuse() {
    let mut track = learnt(under_load(1e8, 2000.0, 1.0), 20);
    let mut collapsed = under_load(2e6, 120.0, 16.0);
    collapsed.load.runnable_per_cpu = 1.0;
    assert_eq!(feed(&mut track, collapsed, 5), State::Collapsed);
}

#[test]
fn a_host_that_is_drained_for_its_reboot_gets_a_verdict() {
    let mut track = learnt(under_load(3e7, 8000.0, 4.0), 12);
    track.start_judging(true);
    assert_eq!((feed(&mut track, sample(2e8), 5), track.judging), (State::Healthy, false));
}

#[test]
fn the_ratio_is_withdrawn_while_load_keeps_runs_out_of_it() {
    let mut track = learnt(sample(1e8), 20);
    feed(&mut track, under_load(1e7, 8000.0, 8.0), 3);
    assert_eq!(track.ratio(), None);
}
