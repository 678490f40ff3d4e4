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

    /// The longest that it can make any request wait, and be sound.
    pub fn time_for_a_flush(&self) -> f64 {
        let Traffic { writes, written_bytes, .. } = self.traffic;
        let cached = writes.count as f64 * CACHED_WRITE_SECONDS + written_bytes as f64 / BYTES_PER_SECOND;
        let flushes = self.traffic.flush_count().filter(|flushes| *flushes > 0);
        self.time_for_a_request() + flushes.map_or(0.0, |flushes| cached / flushes as f64)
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
