//! Whether waits are bad on any disk. A queue makes them long on a good one, so only the time counts that an ordinary
//! hard disk would not have needed for the same queue.

use serde::{Deserialize, Serialize};

use crate::host::traffic::{Requests, Traffic};

/// CockroachDB calls a sync slow from here on.
const LIMIT_SECONDS: f64 = 0.1;
/// What a slow but sound disk takes for one request, for its bytes, and to empty its cache of one write.
const REQUEST_SECONDS: f64 = 0.05;
const BYTES_PER_SECOND: f64 = 4e6;
const CACHED_WRITE_SECONDS: f64 = 0.01;
const PAGE_BYTES: f64 = 4096.0;
/// So many reads show how long the queue is. A flush may wait this many times as long as they do.
const READS_THAT_SHOW: u64 = 8;
const TIMES_A_READ: f64 = 3.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Operation {
    Request,
    Flush,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slowness {
    pub operation: Operation,
    /// The mean of them.
    pub seconds: f64,
}

/// What one device completed in some time.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Work {
    pub traffic: Traffic,
    pub seconds: f64,
    pub busy_seconds: f64,
    /// A request was in flight throughout, and none completed.
    pub was_stuck: bool,
}

impl Work {
    /// Of reads and writes, summed.
    pub fn waited_seconds(&self) -> f64 {
        (self.traffic.reads.millis as f64 + self.traffic.writes.millis as f64) / 1e3
    }

    /// Requests in flight while it was busy.
    pub fn depth(&self) -> f64 {
        (self.waited_seconds() / self.busy_seconds.max(1e-3)).max(1.0)
    }

    fn time_for_a_request(&self) -> f64 {
        let bytes = self.traffic.bytes() as f64 / self.traffic.requests().max(1) as f64;
        self.depth() * (REQUEST_SECONDS + bytes / BYTES_PER_SECOND)
    }

    /// Those who wait for a flush count as writes in flight, and must not be the queue that excuses it. They have no
    /// bytes, so only requests that can have had a page are taken to be ahead of it.
    fn time_for_a_flush(&self) -> f64 {
        let Traffic { reads, writes, written_bytes, .. } = self.traffic;
        let flushes = self.traffic.flush_count().unwrap_or(0).max(1) as f64;
        let with_data = (writes.count as f64 - flushes).clamp(0.0, written_bytes as f64 / PAGE_BYTES) / flushes;
        let ahead = self.depth().min(with_data + reads.count as f64 / flushes);
        let by_reads = (reads.count >= READS_THAT_SHOW).then(|| TIMES_A_READ * reads.mean_seconds().unwrap_or(0.0));
        let in_the_queue = (ahead / self.depth() * self.time_for_a_request()).min(by_reads.unwrap_or(f64::MAX));
        let cached = (with_data - in_the_queue / REQUEST_SECONDS).max(0.0);
        REQUEST_SECONDS
            + in_the_queue
            + cached * CACHED_WRITE_SECONDS
            + written_bytes as f64 / flushes / BYTES_PER_SECOND
    }

    /// The longest that it can make anything wait, and be sound.
    pub fn longest_sound_wait(&self) -> f64 {
        let has_flushed = self.traffic.flush_count().is_some_and(|flushes| flushes > 0);
        self.time_for_a_request().max(if has_flushed { self.time_for_a_flush() } else { 0.0 })
    }

    /// The time that its requests fill, on a disk that takes this long for each.
    pub fn filled_seconds(&self, request_seconds: f64) -> f64 {
        self.traffic.requests() as f64 * request_seconds + self.traffic.bytes() as f64 / BYTES_PER_SECOND
    }

    /// `below` is the time that the disks under it can take.
    pub fn slowness(&self, below: f64) -> Option<Slowness> {
        let over = |operation, seconds: Option<f64>, sound: f64| {
            Some(Slowness {
                operation,
                seconds: seconds.filter(|seconds| *seconds >= sound.max(below) + LIMIT_SECONDS)?,
            })
        };
        let requests = self.traffic.requests();
        let of_requests = (requests > 0).then(|| self.waited_seconds() / requests as f64);
        over(Operation::Flush, self.traffic.flushes.and_then(Requests::mean_seconds), self.time_for_a_flush())
            .or_else(|| over(Operation::Request, of_requests, self.time_for_a_request()))
    }
}
