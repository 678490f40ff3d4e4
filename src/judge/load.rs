//! The one step that judges load: what a run might have been on a usual day.
//!
//! It goes by the work that others got done, and by the time that the run waited for a CPU. A collapse lengthens
//! others' queue and lowers our rate, so neither of those is used: a collapse cannot excuse itself.

use serde::{Deserialize, Serialize};

use super::sample::Sample;
use super::verdict::Direction;
use crate::probe::run::{Load, Outcome, Reason, Run};
use crate::probe::workload::Workload;
use crate::stats;

/// No load excuses more than a tenfold drop, so a twentyfold one is always a collapse.
const MOST_ALLOWANCE: f64 = 10.0;
/// Load that may halve a run is another load than the usual one.
const CONTENDED: f64 = 2.0;
/// Steady load is counted no closer than this, so less is no excuse.
pub const USUAL_SWAY: f64 = 1.25;
/// A larger request of another user holds up the queue as several do.
pub const BYTES_PER_REQUEST: f64 = 131_072.0;
/// Others' requests hold flushes, each worth many of our blocks. So a twentieth of our rate is already felt.
const FELT_SHARE: f64 = 0.05;
/// Fewer requests a second than this do not fill even a spinning disk.
const FELT_REQUESTS: f64 = 50.0;
/// One tick of the scheduler, or one cold cache, can be most of a shorter run.
const SHORTEST_RUN_SECONDS: f64 = 0.001;

/// The factors that a run's speed might have had under the baseline's load.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "[f64; 4]", into = "[f64; 4]")]
pub struct Range {
    /// Under 1 if the host was quieter than usual.
    pub least: f64,
    /// What its load has been learnt to cost.
    pub learnt: f64,
    /// Also without the time that is known not to be the storage's.
    pub likely: f64,
    pub most: f64,
}

impl Range {
    pub const AS_MEASURED: Self = Self { least: 1.0, learnt: 1.0, likely: 1.0, most: 1.0 };
    /// Of a run that is known only to have been contended.
    pub const WIDEST: Self = Self { most: MOST_ALLOWANCE, ..Self::AS_MEASURED };

    /// Against one other run.
    pub fn of(run: &Sample, normal: &Sample) -> Self {
        Usual::of(*normal).range(run)
    }

    /// Where a usual run is too short to time, a run is slow only by the time that it takes beyond that.
    pub fn of_length(self, seconds: f64, ratio: f64) -> Self {
        let untimed = (SHORTEST_RUN_SECONDS / seconds).min(1.0) / ratio;
        Self { likely: self.likely.max(untimed), most: self.most.max(untimed), ..self }
    }

    /// Load is no excuse for a move in a direction that a changed setting is expected to bring.
    pub fn expecting(self, directions: &[Direction]) -> Self {
        Self {
            least: if directions.contains(&Direction::Faster) { 1.0 } else { self.least },
            most: if directions.contains(&Direction::Slower) { self.likely } else { self.most },
            ..self
        }
    }

    pub fn is_contended(self) -> bool {
        self.most / self.learnt >= CONTENDED
    }
}

impl From<[f64; 4]> for Range {
    fn from([least, learnt, likely, most]: [f64; 4]) -> Self {
        Self { least, learnt, likely, most }
    }
}

impl From<Range> for [f64; 4] {
    fn from(range: Range) -> Self {
        [range.least, range.learnt, range.likely, range.most]
    }
}

/// What is known of how load bears on one signal.
#[derive(Clone, Copy, Debug)]
pub struct Usual {
    pub normal: Sample,
    /// The normal run of the busy part of a day, if that is slower.
    pub busy: Option<Sample>,
    /// Load that has been seen to cost nothing, and so excuses nothing.
    pub carried: Load,
}

impl Usual {
    pub fn of(normal: Sample) -> Self {
        Self { normal, busy: None, carried: Load::default() }
    }

    /// The normal run under about this load.
    pub fn under(&self, load: &Load) -> Sample {
        self.busy.filter(|busy| !has_far_more_traffic(&busy.load, load, &self.normal)).unwrap_or(self.normal)
    }

    /// What was carried says nothing of a load that is far more of either kind, in requests or in bytes.
    fn load_without_excuse(&self, load: &Load, like: &Sample) -> Load {
        let known = greater(like.load, self.carried);
        let is_known = load.foreign_requests_per_second <= CONTENDED * known.foreign_requests_per_second
            && load.foreign_bytes_per_second <= CONTENDED * known.foreign_bytes_per_second;
        if is_known { known } else { Load { runnable_per_cpu: known.runnable_per_cpu, ..like.load } }
    }

    pub fn range(&self, run: &Sample) -> Range {
        let like = self.under(&run.load);
        let learnt = self.normal.bytes_per_second / like.bytes_per_second;
        let waited = own_wait(&run.load, &like.load).clamp(1.0, MOST_ALLOWANCE);
        let most = allowance(&run.load, &self.load_without_excuse(&run.load, &like), &like).max(waited);
        let least = allowance(&self.normal.load, &run.load, &self.normal).recip();
        Range::from([least, learnt, learnt * waited, learnt * most].map(stats::rounded))
    }
}

/// `load`, with others' traffic and runnable tasks raised to those of `other`.
pub fn greater(load: Load, other: Load) -> Load {
    Load {
        runnable_per_cpu: load.runnable_per_cpu.max(other.runnable_per_cpu),
        foreign_requests_per_second: load.foreign_requests_per_second.max(other.foreign_requests_per_second),
        foreign_bytes_per_second: load.foreign_bytes_per_second.max(other.foreign_bytes_per_second),
        ..load
    }
}

fn requests(load: &Load) -> f64 {
    load.foreign_requests_per_second.max(load.foreign_bytes_per_second / BYTES_PER_REQUEST)
}

/// How many times longer a run took for waiting for a CPU itself.
fn own_wait(now: &Load, usual: &Load) -> f64 {
    let running = |load: &Load| (1.0 - load.runqueue_wait).max(0.01);
    running(usual) / running(now)
}

/// The kernel threads that finish our I/O wait too, and nothing counts that. The powers fit a recorded busy host.
fn for_cpu(now: &Load, usual: &Load) -> f64 {
    let crowding = (1.0 + now.runnable_per_cpu) / (1.0 + usual.runnable_per_cpu);
    // Some kernels do not count our own wait either.
    if now.runqueue_wait == 0.0 {
        return crowding.max(1.0);
    }
    own_wait(now, usual).powf(1.5).max(crowding.sqrt()).max(1.0)
}

/// `normal` is the run when all is well.
fn for_disk(now: &Load, usual: &Load, normal: &Sample) -> f64 {
    let block = Workload::DEFAULT_BLOCK as f64;
    let own_requests = (normal.bytes_per_second / block).max(FELT_REQUESTS / FELT_SHARE);
    // Merged writes make a spinning disk look fast, and its sync shows what one request really costs.
    let half_of_the_disk = normal.sync_seconds.map_or(f64::MAX, |seconds| 0.5 / seconds);
    let felt = (FELT_SHARE * own_requests).min(half_of_the_disk).max(FELT_REQUESTS);
    // Waiting grows faster than the work does, as a disk nears its limit.
    let by_queueing = ((requests(now) + felt) / (requests(usual) + felt) / USUAL_SWAY).powi(2);
    // At a cap, on requests or on bytes, what others gain is what we lose.
    let more_bytes = now.foreign_bytes_per_second - usual.foreign_bytes_per_second;
    let gained = (requests(now) - requests(usual)).max(more_bytes / block) / own_requests;
    let by_sharing = (1.0 - gained).max(1.0 / MOST_ALLOWANCE).recip();
    by_queueing.max(by_sharing).max(1.0)
}

/// How many times slower a run may be under `now` than under `usual`.
fn allowance(now: &Load, usual: &Load, normal: &Sample) -> f64 {
    let factor = for_cpu(now, usual) * for_disk(now, usual, normal);
    if factor < USUAL_SWAY { 1.0 } else { factor.min(MOST_ALLOWANCE) }
}

/// Whether other users were so much busier on the disk that it may have halved the run.
pub fn has_far_more_traffic(load: &Load, than: &Load, normal: &Sample) -> bool {
    for_disk(load, than, normal) >= CONTENDED
}

/// The load that a quarter of these reach. It is never that of the quietest stretch.
pub fn common(mut loads: Vec<Load>) -> Option<Load> {
    let upper_quartile = loads.len().checked_sub(1)? * 3 / 4;
    Some(*loads.select_nth_unstable_by(upper_quartile, |a, b| requests(a).total_cmp(&requests(b))).1)
}

/// Marks a run as contended if the host was far busier than usual, or than idle where there is no usual.
pub fn label(run: &mut Run, usual: Option<Usual>) {
    let (Some(sample), Some(evidence)) = (Sample::of(run), &run.evidence) else { return };
    let idle = Sample { load: Load { runqueue_wait: evidence.idle_runqueue_wait, ..Load::default() }, ..sample };
    let usual = usual.unwrap_or(Usual::of(idle));
    if usual.range(&sample).is_contended() {
        let like = usual.under(&sample.load);
        let known = usual.load_without_excuse(&sample.load, &like);
        let is_the_disk = for_disk(&sample.load, &known, &like) >= for_cpu(&sample.load, &known);
        (run.outcome, run.reason) = (Outcome::Contended, if is_the_disk { Reason::DiskBusy } else { Reason::CpuBusy });
    }
}
