//! The default ceiling on sync time.

use super::*;
use crate::host::traffic::{Requests, Traffic};
use crate::judge::monitor::ceiling::Ceiling;
use crate::judge::monitor::pulse::Pulse;
use crate::judge::monitor::spec::HeartbeatSpec;
use crate::probe::beat::Beat;

/// A beat while the disk completes so many other requests, each of which waited this long.
fn beat(seconds: f64, others: u64, wait: f64) -> Beat {
    let millis = |seconds: f64| (seconds * 1e3) as u64;
    let during = Traffic {
        reads: Requests { count: others, millis: millis(others as f64 * wait) },
        writes: Requests { count: 2, millis: millis(seconds) },
        flushes: Some(Requests { count: 1, millis: millis(seconds) }),
        ..Traffic::default()
    };
    Beat { seconds, during: Some(during), ..Beat::default() }
}

/// The times at which the ceiling turned.
fn turns(beats: impl IntoIterator<Item = (f64, Beat)>, has_baseline: bool) -> Vec<f64> {
    let mut ceiling = Ceiling::new(0.25, false);
    beats
        .into_iter()
        .filter(|(time, beat)| ceiling.add(beat, *time, has_baseline, None))
        .map(|(time, _)| time)
        .collect()
}

fn each_second(seconds: std::ops::Range<u32>, beat: Beat) -> impl Iterator<Item = (f64, Beat)> {
    seconds.map(move |time| (time.into(), beat))
}

#[test]
fn a_disk_that_is_terrible_from_the_start_misses_it_in_half_a_minute_at_its_slow_pace() {
    for terrible in [beat(0.35, 0, 0.0), beat(0.35, 700, 0.0005), Beat { during: None, ..beat(0.35, 0, 0.0) }] {
        assert_eq!(turns([1.0, 2.0, 3.0, 33.0, 63.0].map(|time| (time, terrible)), false), [33.0]);
    }
}

#[test]
fn a_hard_disk_a_deep_queue_a_wait_for_a_cpu_and_a_checkpoint_do_not() {
    let starved = Beat { cpu_wait_seconds: 0.9, ..beat(1.0, 0, 0.0) };
    for sound in [beat(0.12, 0, 0.0), beat(2.5, 250, 1.3), starved] {
        assert_eq!(turns(each_second(0..3600, sound), false), [0.0; 0]);
    }
    let checkpoint = each_second(0..600, beat(0.002, 0, 0.0)).chain(each_second(600..690, beat(0.6, 0, 0.0)));
    assert_eq!(turns(checkpoint, true), [0.0; 0]);
}

#[test]
fn it_ends_soon_after_the_syncs_are_quick_again() {
    let mended = each_second(0..100, beat(0.35, 0, 0.0)).chain(each_second(100..200, beat(0.002, 0, 0.0)));
    assert_eq!(turns(mended, false), [30.0, 108.0]);
}

#[test]
fn its_verdict_stands_through_a_reboot_until_the_ceiling_is_raised() {
    let mut host = Host::new();
    let with_ceiling = |millis| {
        let max_p50 = Some(Duration::from_millis(millis));
        Some(HeartbeatSpec { period: HeartbeatSpec::DEFAULT_PERIOD, max_p50, max_p99: None })
    };
    host.spec.heartbeat = with_ceiling(250);
    host.reload();
    host.tell(Event::Heartbeat(Pulse::Ceiling { missed_at: Some(0.35) }));
    host.rounds(20);
    assert!(host.summary().contains("most syncs take 350 ms, over the ceiling of 250 ms"), "{}", host.summary());
    host.reboot("6.1");
    host.rounds(10);
    assert_eq!((host.verdict(), host.assess().verdict.rule), (State::Collapsed, Rule::OverCeiling));
    host.spec.heartbeat = with_ceiling(500);
    host.reload();
    assert_eq!(host.verdict(), State::Healthy);
}

#[test]
fn many_clients_that_wait_for_one_flush_are_no_excuse_on_a_disk_whose_requests_are_quick() {
    let during = Traffic {
        writes: Requests { count: 128, millis: 64 * 700 },
        flushes: Some(Requests { count: 2, millis: 700 }),
        written_bytes: 64 * 4096,
        ..Traffic::default()
    };
    let crowded = Beat { seconds: 0.7, during: Some(during), ..Beat::default() };
    for (request_seconds, is_missed) in [(0.0002, true), (0.01, false)] {
        let mut ceiling = Ceiling::new(0.25, false);
        let has_turned = (0..60).any(|time| ceiling.add(&crowded, time.into(), false, Some(request_seconds)));
        assert_eq!(has_turned, is_missed);
    }
}
