//! Where the time went, a disk at a cap, and an application at its limit.

use super::Host;
use crate::host::application::{LimitUse, Usage};
use crate::host::cgroup::Measure;
use crate::host::traffic::{RequestTimes, Requests, Traffic};
use crate::judge::explain::cap::{self, Cap, Capped, SlowWorkload};
use crate::judge::explain::lost_time::LostTime;
use crate::judge::findings::finding::Kind;
use crate::judge::monitor::event::Event;
use crate::judge::sample::Sample;
use crate::judge::verdict::{Rule, State};
use crate::probe::run::{Evidence, Latency, Load, Run, Timing};

/// Milliseconds of each of 100 commits, while others make `foreign` times as many.
fn commits([flush, write, above, cpu]: [u64; 4], foreign: u64) -> Sample {
    let calls = |millis: u64| Some(Latency { count: 100, total_seconds: millis as f64 / 10.0, ..Latency::default() });
    let (seconds, count) = ((flush + write + above + cpu) as f64 / 10.0, 100 * (1 + foreign));
    let traffic = Traffic {
        writes: Requests { count: 2 * count, millis: count * (flush + write) },
        flushes: Some(Requests { count, millis: count * flush }),
        ..Traffic::default()
    };
    let foreign_times = (foreign > 0).then(|| traffic.request_times());
    let load = Load { runqueue_wait: cpu as f64 / 10.0 / seconds, ..Load::default() };
    let run = Run {
        bytes_per_second: Some(1.0 / seconds),
        timing: Some(Timing { seconds, write: calls(write + above + cpu), sync: calls(flush), ..Timing::default() }),
        evidence: Some(Evidence { direct: true, traffic: Some(traffic), foreign_times, load, ..Evidence::default() }),
        ..Run::default()
    };
    Sample::of(&run).unwrap()
}

#[test]
fn lost_time_goes_to_the_part_that_grew_whatever_others_do_on_the_disk() {
    for foreign in [0, 20] {
        for part in 0..4 {
            let mut slow = [5, 3, 1, 0];
            slow[part] += 40;
            let lost = LostTime::of("w", Some(&commits([5, 3, 1, 0], foreign)), &commits(slow, foreign)).unwrap();
            let shares = [lost.flush, lost.reads_and_writes, lost.above_the_disk, Some(lost.cpu_wait)];
            assert!(lost.is_of_the_loss && shares[part] > Some(0.95), "{part} {foreign} {lost:?}");
        }
    }
}

#[test]
fn slow_large_reads_are_the_disks_though_others_small_ones_are_fast() {
    let large_reads = |millis: u64| {
        let seconds = 8.0 * millis as f64 / 1e3;
        let traffic = Traffic { reads: Requests { count: 8 + 4 * millis, millis: 16 * millis }, ..Traffic::default() };
        let foreign_times = Some(RequestTimes { read_seconds: Some(0.002), ..RequestTimes::default() });
        let read = Some(Latency { count: 8, total_seconds: seconds, ..Latency::default() });
        let run = Run {
            bytes_per_second: Some(1.0 / seconds),
            timing: Some(Timing { seconds, read, ..Timing::default() }),
            evidence: Some(Evidence { direct: true, traffic: Some(traffic), foreign_times, ..Evidence::default() }),
            ..Run::default()
        };
        Sample::of(&run).unwrap()
    };
    assert!(LostTime::of("w", Some(&large_reads(5)), &large_reads(50)).unwrap().reads_and_writes > Some(0.95));
}

#[test]
fn without_counters_or_a_baselines_breakdown_no_more_is_claimed_than_is_known() {
    let mut now = commits([45, 3, 1, 1], 0);
    let migrated = Sample { breakdown: None, ..commits([5, 3, 1, 0], 0) };
    assert!(!LostTime::of("w", Some(&migrated), &now).unwrap().is_of_the_loss);
    now.breakdown.iter_mut().for_each(|each| (each.shares.flush, each.shares.transfer) = (None, None));
    let lost = LostTime::of("w", None, &now).unwrap();
    assert_eq!((lost.flush, lost.above_the_disk, lost.cpu_wait), (None, None, 0.02));
}

/// Threads, and the requests a second and the kilobytes of a request that the disk serves now.
fn cap_of(runs: &[(u32, f64, f64)], waits: [u64; 4]) -> Option<Cap> {
    cap_beside_others(runs, waits, 1.0)
}

fn cap_beside_others(runs: &[(u32, f64, f64)], waits: [u64; 4], own_share: f64) -> Option<Cap> {
    let serving = |requests: f64, kilobytes: f64| {
        let mut sample = Sample { bytes_per_second: own_share * requests * kilobytes * 1e3, ..commits(waits, 0) };
        let rates = (Some(requests), Some(requests * kilobytes * 1e3));
        sample.breakdown.iter_mut().for_each(|each| (each.requests_per_second, each.bytes_per_second) = rates);
        sample
    };
    let slow = runs.iter().map(|&(threads, requests, kilobytes)| SlowWorkload {
        threads,
        block_size: (kilobytes * 1e3) as u64,
        after: serving(requests, kilobytes),
    });
    cap::find(slow.collect(), &[serving(900.0, 16.0), serving(3000.0, 16.0)])
}

#[test]
fn a_disk_is_at_a_cap_only_if_more_threads_get_no_more_from_it() {
    let (in_the_disk, in_the_flush) = ([1, 9, 0, 0], [9, 1, 0, 0]);
    let flat = [(1, 147.0, 16.0), (4, 150.0, 16.0), (32, 152.0, 16.0)];
    let held = Cap { of: Capped::Requests, per_second: 150.0, was_per_second: Some(3000.0) };
    assert_eq!(cap_of(&flat, in_the_disk), Some(held));
    assert_eq!(cap_of(&flat, in_the_flush), None);
    assert_eq!(cap_beside_others(&flat, in_the_disk, 0.5), Some(held));
    assert_eq!(cap_beside_others(&flat, in_the_disk, 0.05), None);
    assert_eq!(cap_of(&[(1, 150.0, 16.0), (1, 150.0, 16.0), (4, 600.0, 16.0)], in_the_disk), None);
    assert_eq!(cap_of(&[(32, 150.0, 16.0)], in_the_disk), None);
    let by_bytes = cap_of(&[(1, 150.0, 16.0), (4, 150.0, 16.0), (1, 2.4, 1000.0)], in_the_disk).unwrap();
    assert_eq!((by_bytes.of, by_bytes.per_second), (Capped::Bytes, 2.4e6));
}

#[test]
fn an_application_that_stays_at_its_limit_is_a_finding_and_a_checkpoint_is_not() {
    let mut host = Host::learnt();
    host.spec.cgroup = Some("/db".into());
    host.reload();
    let mut after = |writes: &[f64]| {
        for used in writes {
            let limit = LimitUse {
                cgroup: "/db".into(),
                device: "sda".into(),
                measure: Measure::Wiops,
                limit: 200,
                used: Some(*used),
            };
            host.tell(Event::Application {
                usage: Ok(Usage { limits: vec![limit], pressure: Some(0.9), ..Usage::default() }),
            });
        }
        (host.assess(), host.summary())
    };
    assert!(after(&[50.0, 200.0, 200.0, 50.0, 50.0, 200.0]).0.findings.is_empty());
    let (held, summary) = after(&[198.0, 196.0]);
    assert_eq!((held.findings[0].kind, held.verdict.state), (Kind::ApplicationThrottled, State::Degraded));
    assert_eq!((held.verdict.rule, held.objections().count()), (Rule::ApplicationThrottled, 2));
    assert_eq!(
        held.findings[0].message,
        "/db is held at its own limit on sda, 200 writes a second (wiops=200), and waits for I/O 90% of the time"
    );
    assert_eq!(summary, "the application is held at an I/O limit of its cgroup");
    let (free, _) = after(&[20.0, 20.0]);
    assert_eq!((free.findings.len(), free.verdict.state), (0, State::Healthy));
}
