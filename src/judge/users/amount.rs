//! So many requests and bytes, as a disk counts them.

use std::ops::{Add, Sub};

use crate::host::cgroup::Measure;
use crate::host::cgroup_tree::ByDevice;
use crate::host::traffic::Traffic;
use crate::judge::load::BYTES_PER_REQUEST;
use crate::probe::run::Timing;

/// With the journal's. These are on the high side, or what is left of our own I/O would pass for somebody's.
const OF_A_SYNC: Amount = Amount { requests: 4.0, bytes: 65536.0 };
const SMALLEST_PIECE_BYTES: f64 = 65536.0;
/// A small write can be read, written and noted in a bitmap, which is set and cleared.
const MOST_TIMES_ON_A_MEMBER: f64 = 4.0;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Amount {
    pub requests: f64,
    pub bytes: f64,
}

impl Amount {
    pub const OF_A_BEAT: Self = Self { requests: 3.0, bytes: 32768.0 };

    pub fn work(self) -> f64 {
        self.requests.max(self.bytes / BYTES_PER_REQUEST)
    }

    fn times(self, factor: f64) -> Self {
        Self { requests: self.requests * factor, bytes: self.bytes * factor }
    }

    /// What the disks see of so many bytes that we read, or write and sync.
    pub fn of_bytes(bytes: u64) -> Self {
        Self { requests: bytes as f64 / SMALLEST_PIECE_BYTES, bytes: bytes as f64 } + OF_A_SYNC.times(2.0)
    }

    /// Without the bytes that it wrote, which are told as they are written.
    pub fn of_run(timing: &Timing) -> Self {
        let syncs =
            timing.sync.as_ref().map_or(if timing.write.is_some() { timing.operations } else { 0 }, |all| all.count);
        Self::of_bytes(timing.read_bytes)
            + Self { requests: timing.operations as f64, bytes: 0.0 }
            + OF_A_SYNC.times(syncs as f64)
    }

    /// The kernel counts the wait for a flush as a write, and charges it to nobody.
    pub fn of_traffic(traffic: Traffic) -> Self {
        let flushes = traffic.flush_count().unwrap_or(0).min(traffic.writes.count);
        Self { requests: (traffic.requests() - flushes) as f64, bytes: traffic.bytes() as f64 }
    }

    pub fn greatest(all: impl IntoIterator<Item = Self>) -> Self {
        all.into_iter().max_by(|a, b| a.work().total_cmp(&b.work())).unwrap_or_default()
    }

    /// Of an array: what its busiest member did, if that is more than the array's own requests can have made of it.
    pub fn or_member(self, member: Self) -> Self {
        if member.bytes > MOST_TIMES_ON_A_MEMBER * self.bytes { Self::greatest([self, member]) } else { self }
    }

    pub fn on(devices: &[String], counts: &ByDevice) -> Self {
        let sum = |measures: [Measure; 2]| {
            let each = devices.iter().filter_map(|device| counts.get(device));
            each.map(|counts| counts.of(measures[0]) as f64 + counts.of(measures[1]) as f64).sum()
        };
        Self { requests: sum([Measure::Riops, Measure::Wiops]), bytes: sum([Measure::Rbps, Measure::Wbps]) }
    }
}

impl Add for Amount {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { requests: self.requests + other.requests, bytes: self.bytes + other.bytes }
    }
}

/// Never under nothing.
impl Sub for Amount {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { requests: (self.requests - other.requests).max(0.0), bytes: (self.bytes - other.bytes).max(0.0) }
    }
}
