//! Where the time went, in words.

use crate::judge::explain::cap::{Cap, Capped};
use crate::judge::explain::lost_time::LostTime;
use crate::units::{self, latency};

/// Smaller parts are within the error of the counters.
const LEAST_SHARE: f64 = 0.05;

pub fn cap(cap: Cap) -> String {
    let (now, was) = match cap.of {
        Capped::Requests => (units::roughly(cap.per_second) + " IOPS", cap.was_per_second.map(units::roughly)),
        Capped::Bytes => (units::rate(cap.per_second), cap.was_per_second.map(units::rate)),
    };
    format!("the disk is held at {now}{}", was.map(|was| format!("; was {was}")).unwrap_or_default())
}

pub fn line(lost: &LostTime) -> String {
    let mut parts = Vec::from_iter(
        [
            (lost.flush, "in the disk's flush"),
            (lost.reads_and_writes, "in the disk's reads and writes"),
            (lost.above_the_disk, "in the layers above the disk"),
            (lost.flush.is_none().then_some(1.0 - lost.cpu_wait), "in storage whose counters are unknown"),
            (Some(lost.cpu_wait), "waiting for a CPU"),
        ]
        .into_iter()
        .filter_map(|(share, place)| Some((share.filter(|share| *share >= LEAST_SHARE)?, place))),
    );
    parts.sort_by(|a, b| b.0.total_cmp(&a.0));
    let parts = Vec::from_iter(parts.iter().map(|(share, place)| format!("{:.0}% {place}", 100.0 * share)));
    let (now, was) = (lost.real_traffic, lost.baseline_real_traffic);
    let kinds = [
        ("read", now.read_seconds, was.read_seconds),
        ("write", now.write_seconds, was.write_seconds),
        ("flush", now.flush_seconds, was.flush_seconds),
    ];
    let times = kinds.into_iter().filter_map(|(kind, now, was)| {
        Some(format!(
            "{kind} {}{}",
            latency(now?),
            was.map(|was| format!(" (was {})", latency(was))).unwrap_or_default()
        ))
    });
    let traffic = times.reduce(|all, next| format!("{all}, {next}")).map(|times| format!("; real traffic: {times}"));
    let whose = if lost.is_of_the_loss { "lost its time" } else { "spends its time" };
    format!("{} {whose} {}{}", lost.signal, parts.join(", "), traffic.unwrap_or_default())
}
