//! Where a run's time went, by the disks' own counters.
//!
//! The counters are of all users, so they give what a request takes, and our calls give how many we waited for.

use serde::{Deserialize, Serialize};

use crate::host::traffic::{RequestTimes, Requests, Traffic};
use crate::probe::run::{Latency, Run};
use crate::stats;

/// A sync can wait for a flush in flight and then its own, before a journal's commit and after it. Its writes
/// take no more steps than that.
const STEPS_OF_A_SYNC: f64 = 4.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Row", into = "Row")]
pub struct Breakdown {
    pub shares: Shares,
    /// What the disks served during the run, for all users.
    pub requests_per_second: Option<f64>,
    pub bytes_per_second: Option<f64>,
    pub real_traffic: RequestTimes,
}

/// Of the time. The disk's are unknown without its counters, and the rest is in the layers above it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Shares {
    pub flush: Option<f64>,
    pub transfer: Option<f64>,
    pub cpu: f64,
}

/// Our own calls of one kind.
#[derive(Clone, Copy, Default)]
struct Calls {
    count: f64,
    seconds: f64,
    /// If each waits for requests of its own, what one of the other users' takes.
    foreign_mean: Option<f64>,
}

/// Seconds are summed over threads.
#[derive(Default)]
pub struct Waits {
    reads: Calls,
    /// Those that wait for the disk.
    writes: Calls,
    syncs: Calls,
    seconds: f64,
    cpu_seconds: f64,
    /// So many of our threads can wait for one request.
    threads: f64,
}

impl Waits {
    pub fn of_syncs(count: f64, seconds: f64, cpu_seconds: f64) -> Self {
        Self {
            syncs: Calls { count, seconds, foreign_mean: None },
            seconds,
            cpu_seconds,
            threads: 1.0,
            ..Self::default()
        }
    }

    pub fn shares(&self, traffic: Option<&Traffic>) -> Shares {
        let at_disk = |calls: Calls, requests: Requests, steps: f64| {
            let awaited = (calls.count * steps).min(requests.count as f64 * self.threads);
            // Ours may be unlike the others', as large reads are. Then they hold the time that the others' do not.
            let foreign = (requests.count as f64 - calls.count).max(0.0);
            let unexplained = calls.foreign_mean.map_or(0.0, |mean| requests.millis as f64 / 1e3 - foreign * mean);
            calls.seconds.min(unexplained.max(awaited * requests.mean_seconds().unwrap_or(0.0)))
        };
        let flush = traffic.map(|disks| at_disk(self.syncs, disks.flushes.unwrap_or_default(), STEPS_OF_A_SYNC));
        let transfer = traffic.zip(flush).map(|(disks, flush)| {
            let rest_of_syncs = Calls { seconds: self.syncs.seconds - flush, ..self.syncs };
            // A wait for a flush is counted as a write too, and must not be charged twice.
            let flush_millis = disks.flushes.map_or(0, |flushes| flushes.millis);
            let data = Requests { millis: disks.writes.millis.saturating_sub(flush_millis), ..disks.writes };
            let data = Requests { count: data.count.saturating_sub(disks.flush_count().unwrap_or(0)).max(1), ..data };
            at_disk(self.reads, disks.reads, 1.0)
                + at_disk(self.writes, data, 1.0)
                + at_disk(rest_of_syncs, data, STEPS_OF_A_SYNC)
        });
        let share = |seconds: f64| stats::rounded((seconds / self.seconds).min(1.0));
        Shares { flush: flush.map(share), transfer: transfer.map(share), cpu: share(self.cpu_seconds) }
    }
}

impl Breakdown {
    pub fn of(run: &Run) -> Option<Self> {
        let (timing, evidence) = (run.timing.as_ref()?, run.evidence.as_ref()?);
        let calls = |latency: &Option<Latency>| {
            let (count, seconds) = latency.as_ref().map_or((0, 0.0), |all| (all.count, all.total_seconds));
            Calls { count: count as f64, seconds, foreign_mean: None }
        };
        let [mut reads, mut writes, mut syncs] = [&timing.read, &timing.write, &timing.sync].map(calls);
        let in_calls = reads.seconds + writes.seconds + syncs.seconds;
        let seconds = Some(in_calls.max(timing.seconds)).filter(|seconds| *seconds > 0.0)?;
        // With O_SYNC each write is its own sync.
        if timing.sync.is_none() {
            syncs = std::mem::take(&mut writes);
        }
        let real_traffic = evidence.foreign_times.unwrap_or_default();
        reads.foreign_mean = Some(real_traffic.read_seconds.unwrap_or(0.0));
        writes.foreign_mean = Some(real_traffic.write_seconds.unwrap_or(0.0));
        // A buffered write ends in the page cache.
        if !evidence.direct {
            writes = Calls::default();
        }
        let (threads, cpu_seconds) = (seconds / timing.seconds, evidence.load.runqueue_wait * seconds);
        let waits = Waits { reads, writes, syncs, seconds, cpu_seconds, threads };
        let rate =
            |total: fn(&Traffic) -> u64| Some((total(evidence.traffic.as_ref()?) as f64 / timing.seconds).round());
        Some(Self {
            shares: waits.shares(evidence.traffic.as_ref()),
            requests_per_second: rate(Traffic::requests).filter(|rate| rate.is_finite()),
            bytes_per_second: rate(Traffic::bytes).filter(|rate| rate.is_finite()),
            real_traffic,
        })
    }

    pub fn median(all: &[Self]) -> Option<Self> {
        let median = |field: fn(&Self) -> Option<f64>| stats::median(all.iter().filter_map(field));
        Some(Self {
            shares: Shares {
                flush: median(|each| each.shares.flush),
                transfer: median(|each| each.shares.transfer),
                cpu: median(|each| Some(each.shares.cpu))?,
            },
            requests_per_second: median(|each| each.requests_per_second),
            bytes_per_second: median(|each| each.bytes_per_second),
            real_traffic: RequestTimes {
                read_seconds: median(|each| each.real_traffic.read_seconds),
                write_seconds: median(|each| each.real_traffic.write_seconds),
                flush_seconds: median(|each| each.real_traffic.flush_seconds),
            },
        })
    }
}

/// Stored without keys, as its sample is.
#[derive(Serialize, Deserialize)]
struct Row(f64, [Option<f64>; 2], [Option<f64>; 2], [Option<f64>; 3]);

impl From<Breakdown> for Row {
    fn from(from: Breakdown) -> Self {
        let (Shares { cpu, flush, transfer }, times) = (from.shares, from.real_traffic);
        let times = [times.read_seconds, times.write_seconds, times.flush_seconds];
        Self(cpu, [flush, transfer], [from.requests_per_second, from.bytes_per_second], times)
    }
}

impl From<Row> for Breakdown {
    fn from(Row(cpu, [flush, transfer], [requests_per_second, bytes_per_second], times): Row) -> Self {
        let [read_seconds, write_seconds, flush_seconds] = times;
        let real_traffic = RequestTimes { read_seconds, write_seconds, flush_seconds };
        Self { shares: Shares { cpu, flush, transfer }, requests_per_second, bytes_per_second, real_traffic }
    }
}
