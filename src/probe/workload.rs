//! What a run does, and the workloads that are built in.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::units::{self, KIB, MIB};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Pattern {
    RandomRead,
    SequentialRead,
    RandomWrite,
    /// Rewrites the scratch file in order.
    SequentialWrite,
    RandomMixed,
    /// Grows a file from empty.
    Append,
    /// Creates, renames and unlinks an empty file. Each of the three is an operation.
    Metadata,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum SyncMode {
    /// One fsync, when the run ends.
    #[default]
    None,
    Fsync,
    Fdatasync,
    OSync,
    ODsync,
}

impl SyncMode {
    /// Every write is its own sync.
    pub fn is_open_flag(self) -> bool {
        matches!(self, Self::OSync | Self::ODsync)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Workload {
    pub name: String,
    pub pattern: Pattern,
    pub block_size: u64,
    pub threads: u32,
    pub direct: bool,
    /// For `RandomMixed`.
    pub read_percent: u8,
    pub sync: SyncMode,
    /// Counted across threads.
    pub sync_every_writes: Option<u64>,
    pub sync_every: Option<Duration>,
    /// None when only `max_duration` ends the run.
    pub operations: Option<u64>,
    pub max_duration: Duration,
}

impl Workload {
    pub const DEFAULT_BLOCK: u64 = 16 * KIB;
    const DEFAULT_DURATION: Duration = Duration::from_secs(2);
    const BRIEF: Duration = Duration::from_millis(100);
    /// What a create, a rename or an unlink counts as, so that kB/s reads as operations a second.
    pub const METADATA_BYTES: u64 = 1000;

    /// Buffered, one thread, no sync until the end.
    pub fn new(name: &str, pattern: Pattern, operations: u64) -> Self {
        Self {
            name: name.into(),
            pattern,
            block_size: if pattern == Pattern::Metadata { Self::METADATA_BYTES } else { Self::DEFAULT_BLOCK },
            threads: 1,
            direct: false,
            read_percent: 60,
            sync: SyncMode::None,
            sync_every_writes: None,
            sync_every: None,
            operations: Some(operations),
            max_duration: Self::DEFAULT_DURATION,
        }
    }

    pub fn syncing(self, sync: SyncMode, every_writes: u64) -> Self {
        Self { sync, sync_every_writes: Some(every_writes), ..self }
    }

    /// A built-in workload as the daemon runs it, so that a round takes about 2 s of a disk that does 100 operations a
    /// second. Its number does not depend on its length. A user's own workload keeps the limits that it was given.
    pub fn in_brief(&self) -> Option<Self> {
        built_in().contains(self).then(|| Self { max_duration: Self::BRIEF, ..self.clone() })
    }

    /// Lifts the cap on operations.
    pub fn lasting(self, duration: Duration) -> Self {
        Self { operations: None, max_duration: duration, ..self }
    }

    pub fn reads(&self) -> bool {
        matches!(self.pattern, Pattern::RandomRead | Pattern::SequentialRead | Pattern::RandomMixed)
    }

    /// Whether it runs on a scratch file that was written in full beforehand.
    pub fn needs_filled_file(&self) -> bool {
        !matches!(self.pattern, Pattern::Append | Pattern::Metadata)
    }

    pub fn writes(&self) -> bool {
        !matches!(self.pattern, Pattern::RandomRead | Pattern::SequentialRead)
    }

    /// The most that one capped run can write.
    pub fn bytes_written_at_most(&self) -> u64 {
        if self.writes() { self.operations.unwrap_or(0) * self.block_size } else { 0 }
    }

    pub fn speed(&self) -> Speed {
        if self.pattern == Pattern::Metadata { Speed::Operations } else { Speed::Bytes }
    }

    /// Where no spec was recorded, a baseline or a result is known by these words, so they must not change.
    pub fn describe(&self) -> String {
        if self.pattern == Pattern::Metadata {
            let every = self.sync_every_writes.map(|count| format!(", fsync of the folder after every {count}"));
            return format!("create, rename and unlink{}", every.unwrap_or_default());
        }
        let mut parts = vec![
            self.pattern.to_string().replace('_', " "),
            units::size(self.block_size),
            if self.direct { "O_DIRECT" } else { "buffered" }.into(),
            format!("{} thread{}", self.threads, if self.threads == 1 { "" } else { "s" }),
        ];
        if self.pattern == Pattern::RandomMixed {
            parts.push(format!("{}% reads", self.read_percent));
        }
        let writes = self.sync_every_writes.map(|n| if n == 1 { "write".into() } else { format!("{n} writes") });
        let period = self.sync_every.map(|period| humantime::format_duration(period).to_string());
        let every = writes.into_iter().chain(period).collect::<Vec<_>>().join(" or ");
        match self.sync {
            SyncMode::None => {}
            SyncMode::Fsync | SyncMode::Fdatasync => parts.push(format!("{} every {every}", self.sync)),
            SyncMode::OSync | SyncMode::ODsync => parts.push(self.sync.to_string().to_uppercase()),
        }
        parts.join(", ")
    }
}

/// All that must be the same for two runs to be comparable.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkloadSpec {
    #[serde(flatten)]
    pub workload: Workload,
    /// A larger file hits fewer caches. None for a workload that makes its own.
    pub file_size: Option<u64>,
}

impl WorkloadSpec {
    pub fn new(workload: &Workload, file_size: u64) -> Self {
        Self { workload: workload.clone(), file_size: workload.needs_filled_file().then_some(file_size) }
    }

    /// What `Workload::describe` leaves out.
    pub fn describe_extent(&self) -> String {
        let operations = self.workload.operations.map(|count| format!("{count} operations or ")).unwrap_or_default();
        let file = self.file_size.map(|size| format!(" on {}", units::size(size))).unwrap_or_default();
        format!("{operations}{}{file}", humantime::format_duration(self.workload.max_duration))
    }
}

/// How a person reads a workload's bytes a second.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Speed {
    #[default]
    Bytes,
    /// It moves no data, and its bytes only count its operations.
    Operations,
}

impl Speed {
    pub fn of_name(name: &str, spec: Option<&WorkloadSpec>) -> Self {
        let built_in = || built_in().iter().find(|workload| workload.name == name).map(Workload::speed);
        spec.map(|spec| spec.workload.speed()).or_else(built_in).unwrap_or_default()
    }

    pub fn format(self) -> fn(f64) -> String {
        match self {
            Self::Bytes => units::rate,
            Self::Operations => |rate| units::operations(rate / Workload::METADATA_BYTES as f64),
        }
    }

    pub fn show(self, bytes_per_second: f64) -> String {
        self.format()(bytes_per_second)
    }
}

/// Where a built-in workload runs unasked. Each takes in those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Set {
    /// The six tests of sysbench's fileio, in which reports of slow disks are commonly given.
    Sysbench,
    Default,
    OnRequest,
}

/// A workload that syncs every 100 writes gets whole hundreds, so that a short run has the mix of a
/// long one. Syncing every write gives a sample of the flush with each write, so it needs the fewest.
/// A new default goes last: baselines were learnt with only the earlier ones before them in a round.
fn up_to(widest: Set) -> Vec<Workload> {
    use Pattern::*;
    use Set::*;
    let direct = |name, pattern, threads, operations| Workload {
        direct: true,
        threads,
        ..Workload::new(name, pattern, operations)
    };
    let every_100 = |workload: Workload| workload.syncing(SyncMode::Fsync, 100);
    // A slow disk still has up to 32 reads to finish when the time is up.
    let brief = |workload| Workload { max_duration: Duration::from_millis(500), ..workload };
    let commits = Workload { threads: 4, ..Workload::new("buffered_fsync_4", RandomWrite, 64) };
    let log = Workload { block_size: 2300, ..Workload::new("wal_fdatasync_1", Append, 200) };
    let table = [
        (Sysbench, direct("direct_read_1", RandomRead, 1, 256)),
        (Sysbench, direct("direct_read_4", RandomRead, 4, 512)),
        (Sysbench, every_100(direct("direct_write_1", RandomWrite, 1, 200))),
        (Sysbench, every_100(direct("direct_write_4", RandomWrite, 4, 200))),
        (Sysbench, commits.syncing(SyncMode::Fsync, 1)),
        (Sysbench, every_100(Workload::new("sequential_write_1", SequentialWrite, 100))),
        (Default, brief(direct("direct_read_32", RandomRead, 32, 256))),
        (Default, brief(Workload { block_size: MIB, ..direct("large_read_1", RandomRead, 1, 8) })),
        // A sync for each operation would hide a filesystem that has begun to sync each one itself.
        (Default, brief(Workload::new("metadata_1", Metadata, 60).syncing(SyncMode::Fsync, 30))),
        (OnRequest, every_100(direct("direct_sequential_1", SequentialWrite, 1, 100))),
        (OnRequest, every_100(direct("direct_mixed_1", RandomMixed, 1, 250))),
        (OnRequest, every_100(direct("direct_mixed_4", RandomMixed, 4, 250))),
        (OnRequest, log.syncing(SyncMode::Fdatasync, 1)),
    ];
    table.into_iter().filter(|(set, _)| *set <= widest).map(|(_, workload)| workload).collect()
}

pub fn sysbench() -> Vec<Workload> {
    up_to(Set::Sysbench)
}

pub fn defaults() -> Vec<Workload> {
    up_to(Set::Default)
}

pub fn built_in() -> Vec<Workload> {
    up_to(Set::OnRequest)
}
