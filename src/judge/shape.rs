//! What kind of requests a workload makes, which decides the settings that can move it.

use crate::probe::budget::PAGE_BYTES;
use crate::probe::run::Run;
use crate::probe::workload::{Pattern, Speed, Workload};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Shape {
    pub reads: bool,
    pub writes: bool,
    pub is_direct: bool,
    pub is_sequential: bool,
    pub is_metadata: bool,
    pub syncs_each_write: bool,
    pub block_size: u64,
    pub threads: u32,
    /// What it reaches when nothing holds it back, if that is known.
    pub bytes_per_second: Option<f64>,
}

impl Shape {
    /// A heartbeat's, and a database's commit.
    pub const COMMITS: Self = Self {
        reads: false,
        writes: true,
        is_direct: false,
        is_sequential: false,
        is_metadata: false,
        syncs_each_write: true,
        block_size: PAGE_BYTES,
        threads: 1,
        bytes_per_second: None,
    };

    pub fn of(workload: &Workload) -> Self {
        Self {
            reads: workload.reads(),
            writes: workload.writes(),
            is_direct: workload.direct,
            is_sequential: matches!(
                workload.pattern,
                Pattern::SequentialRead | Pattern::SequentialWrite | Pattern::Append
            ),
            is_metadata: workload.pattern == Pattern::Metadata,
            syncs_each_write: workload.sync.is_open_flag() || workload.sync_every_writes == Some(1),
            block_size: workload.block_size,
            threads: workload.threads,
            bytes_per_second: None,
        }
    }

    /// Of a workload whose definition was not recorded, by what one of its runs did. With no run, it may do anything.
    pub fn of_run(run: Option<&Run>) -> Self {
        let timing = run.and_then(|run| run.timing.as_ref());
        let block_size =
            timing.and_then(|all| all.read_bytes.saturating_add(all.written_bytes).checked_div(all.operations));
        Self {
            reads: timing.is_none_or(|timing| timing.read_bytes > 0),
            writes: timing.is_none_or(|timing| timing.written_bytes > 0),
            is_direct: run.and_then(|run| run.evidence.as_ref()).is_some_and(|evidence| evidence.direct),
            block_size: block_size.unwrap_or(Workload::DEFAULT_BLOCK),
            threads: 1,
            ..Self::default()
        }
    }

    pub fn speed(&self) -> Speed {
        if self.is_metadata { Speed::Operations } else { Speed::Bytes }
    }

    pub fn uses_read_ahead(&self) -> bool {
        self.reads && !self.is_direct
    }

    /// Whether the page cache or the journal turns many of its calls into one request to the disk.
    pub fn is_batched(&self) -> bool {
        self.is_metadata || !(self.is_direct || self.syncs_each_write)
    }
}
