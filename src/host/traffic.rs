//! What some disks did for all of their users: since the boot, or between two readings.

use std::fs::File;
use std::ops::Add;
use std::path::Path;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::diskstats::{self, SECTOR_BYTES};

/// A count, and their times summed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Requests {
    pub count: u64,
    pub millis: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Traffic {
    pub reads: Requests,
    /// The kernel also counts each wait for a flush as a write of no bytes.
    pub writes: Requests,
    /// None where the kernel does not count them.
    pub flushes: Option<Requests>,
    pub read_bytes: u64,
    pub written_bytes: u64,
    /// Time in flight, summed over requests.
    pub queue_millis: u64,
}

/// Mean seconds of a request of each kind. None where there was no such request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RequestTimes {
    pub read_seconds: Option<f64>,
    pub write_seconds: Option<f64>,
    pub flush_seconds: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub seconds: f64,
    #[serde(flatten)]
    pub traffic: Traffic,
}

/// The counters at one moment.
#[derive(Clone, Copy)]
pub struct Reading {
    pub at: Instant,
    traffic: Traffic,
}

impl Span {
    pub fn total(spans: impl IntoIterator<Item = Self>) -> Option<Self> {
        spans.into_iter().reduce(|a, b| Self { seconds: a.seconds + b.seconds, traffic: a.traffic + b.traffic })
    }
}

/// Some disks' counters, kept open, because finding them costs far more than reading them. Neither is ever I/O.
pub struct OpenCounters(Vec<(Option<File>, bool)>);

impl OpenCounters {
    pub fn in_sysfs(folders: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        // Only drivers with a request queue count flushes; the others print zero.
        let open = |folder: &Path| (File::open(folder.join("stat")).ok(), folder.join("mq").exists());
        Self(folders.into_iter().map(|folder| open(folder.as_ref())).collect())
    }

    /// Their sum. None where the disks are unknown.
    pub fn read(&self) -> Option<Reading> {
        let each = self.0.iter().map(|(stat, counts_flushes)| Traffic::of_device(stat.as_ref()?, *counts_flushes));
        Some(Reading { at: Instant::now(), traffic: each.reduce(|sum, more| Some(sum? + more?))?? })
    }
}

impl Reading {
    pub fn since(self, earlier: Self) -> Span {
        Span { seconds: (self.at - earlier.at).as_millis() as f64 / 1e3, traffic: self.traffic.since(earlier.traffic) }
    }
}

impl Requests {
    pub fn mean_seconds(self) -> Option<f64> {
        (self.count > 0).then(|| self.millis as f64 / 1e3 / self.count as f64)
    }
}

impl Traffic {
    pub fn read(folders: impl IntoIterator<Item = impl AsRef<Path>>) -> Option<Self> {
        Some(OpenCounters::in_sysfs(folders).read()?.traffic)
    }

    fn of_device(stat: &File, counts_flushes: bool) -> Option<Self> {
        let stat = diskstats::read_device(stat)?;
        let flushes = if counts_flushes { stat.flushes.zip(stat.time_flushing) } else { None };
        Some(Self {
            reads: Requests { count: stat.reads, millis: stat.time_reading },
            writes: Requests { count: stat.writes, millis: stat.time_writing },
            flushes: flushes.map(|(count, millis)| Requests { count, millis }),
            read_bytes: stat.sectors_read.saturating_mul(SECTOR_BYTES),
            written_bytes: stat.sectors_written.saturating_mul(SECTOR_BYTES),
            queue_millis: stat.weighted_time_in_progress,
        })
    }

    pub fn since(self, before: Self) -> Self {
        // Times are printed in 32 bits and wrap. A step back is a new device.
        let elapsed = |now: u64, before: u64| (now.wrapping_sub(before) as i32).max(0) as u64;
        self.combine(before, u64::saturating_sub, elapsed)
    }

    fn combine(self, other: Self, counts: fn(u64, u64) -> u64, times: fn(u64, u64) -> u64) -> Self {
        let requests =
            |a: Requests, b: Requests| Requests { count: counts(a.count, b.count), millis: times(a.millis, b.millis) };
        Self {
            reads: requests(self.reads, other.reads),
            writes: requests(self.writes, other.writes),
            flushes: self.flushes.zip(other.flushes).map(|(a, b)| requests(a, b)),
            read_bytes: counts(self.read_bytes, other.read_bytes),
            written_bytes: counts(self.written_bytes, other.written_bytes),
            queue_millis: times(self.queue_millis, other.queue_millis),
        }
    }

    /// None of no spans.
    pub fn total(spans: impl IntoIterator<Item = Self>) -> Option<Self> {
        spans.into_iter().reduce(Add::add)
    }

    pub fn requests(&self) -> u64 {
        self.reads.count.saturating_add(self.writes.count)
    }

    pub fn bytes(&self) -> u64 {
        self.read_bytes.saturating_add(self.written_bytes)
    }

    pub fn flush_count(&self) -> Option<u64> {
        self.flushes.map(|flushes| flushes.count)
    }

    pub fn request_times(&self) -> RequestTimes {
        // Under a millisecond in all, the counter has not moved.
        let mean = |requests: Requests| requests.mean_seconds().filter(|seconds| *seconds > 0.0);
        let rounded = |requests| mean(requests).map(|seconds| (seconds * 1e6).ceil() / 1e6);
        RequestTimes {
            read_seconds: rounded(self.reads),
            write_seconds: rounded(self.writes),
            flush_seconds: self.flushes.and_then(rounded),
        }
    }
}

impl Add for Traffic {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.combine(other, u64::saturating_add, u64::saturating_add)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_holds_across_the_wrap_of_one_disk_among_several() {
        let disk = |count, millis| Traffic { writes: Requests { count, millis }, ..Traffic::default() };
        let span = (disk(1100, 704) + disk(60, 90)).since(disk(1000, 4_294_967_000) + disk(50, 80));
        assert_eq!(span.writes, Requests { count: 110, millis: 1010 });
        assert_eq!(disk(5, 5).since(disk(1000, 9000)), Traffic::default());
    }
}
