//! How busy the host was around a run, and how much of a slowdown that can explain.

use serde::{Deserialize, Serialize};

use super::run::Reason;
use crate::stats;

/// A request costs a disk about as much as one of our blocks, however small it is.
const BYTES_PER_REQUEST: f64 = 16384.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Load {
    /// Share of the run that our threads waited for a CPU.
    pub runqueue_wait: f64,
    /// Other runnable tasks for each CPU. They also delay the kernel threads that finish our I/O.
    pub runnable_per_cpu: f64,
    pub foreign_bytes_per_second: f64,
    pub foreign_requests_per_second: f64,
    /// Other users' requests in flight, on average.
    pub foreign_queue_depth: f64,
}

impl Load {
    pub fn median(loads: &[Self]) -> Self {
        let median = |field: fn(&Self) -> f64| stats::median(loads.iter().map(field)).unwrap_or(0.0);
        Self {
            runqueue_wait: median(|load| load.runqueue_wait),
            runnable_per_cpu: median(|load| load.runnable_per_cpu),
            foreign_bytes_per_second: median(|load| load.foreign_bytes_per_second),
            foreign_requests_per_second: median(|load| load.foreign_requests_per_second),
            foreign_queue_depth: median(|load| load.foreign_queue_depth),
        }
    }

    fn foreign_work(&self) -> f64 {
        self.foreign_bytes_per_second.max(self.foreign_requests_per_second * BYTES_PER_REQUEST)
    }

    fn has_more_work_than(&self, usual: &Self) -> bool {
        self.foreign_work() > 3.0 * usual.foreign_work()
    }

    /// Whether this is far more load than `usual`, for a run that moved `own` bytes a second.
    ///
    /// The disk is busier only if others got more work done. A collapse also lengthens their
    /// queue, so queue depth or utilisation alone would let a collapse excuse itself.
    pub fn contention(&self, usual: &Self, own: f64) -> Option<Reason> {
        let matters = self.foreign_queue_depth >= usual.foreign_queue_depth + 0.3 || self.foreign_work() >= 0.25 * own;
        let less_cpu = self.runqueue_wait > usual.runqueue_wait + 0.25
            || self.runnable_per_cpu >= 1.5 * usual.runnable_per_cpu + 1.0;
        (self.has_more_work_than(usual) && matters).then_some(Reason::DiskBusy).or(less_cpu.then_some(Reason::CpuBusy))
    }

    /// The most that the load beyond `usual` could have slowed a run, as a factor. Generous on purpose.
    pub fn explains(&self, usual: &Self, own: f64) -> f64 {
        let cpu_share = (1.0 - self.runqueue_wait).max(0.001) / (1.0 - usual.runqueue_wait).max(0.001);
        let more = |now: f64, usual: f64| 1.0 + (now - usual).max(0.0);
        let by_cpu = more(self.runnable_per_cpu, usual.runnable_per_cpu) / cpu_share.min(1.0);
        let by_disk = more(self.foreign_queue_depth, usual.foreign_queue_depth)
            * more(self.foreign_work() / own, usual.foreign_work() / own);
        if self.has_more_work_than(usual) { by_cpu * by_disk } else { by_cpu }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn database(requests: f64, depth: f64) -> Load {
        Load { foreign_requests_per_second: requests, foreign_queue_depth: depth, ..Load::default() }
    }

    #[test]
    fn a_longer_queue_with_no_more_work_is_not_contention() {
        assert_eq!(database(4000.0, 30.0).contention(&database(5000.0, 1.0), 8e6), None);
    }

    #[test]
    fn a_light_load_matters_on_a_slow_disk_only() {
        let idle = Load::default();
        assert_eq!(database(150.0, 1.0).contention(&idle, 80e6), Some(Reason::DiskBusy));
        assert_eq!(database(150.0, 0.01).contention(&idle, 500e6), None);
    }
}
