//! The workloads that a config can name: the built-in ones and its own.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::file;
use super::yaml::{Invalid, invalid, suggest};
use crate::probe::workload::{self, Pattern, SyncMode, Workload};
use crate::units::{self, MIB};

const MOST_DEFINED: usize = 64;
const MOST_BUFFER_BYTES: u64 = 256 * MIB;
const MINUTE: Duration = Duration::from_secs(60);
pub const SHORTEST_RUN: Duration = Duration::from_millis(1);
/// Of `--duration`.
pub const LONGEST_RUN: Duration = Duration::from_secs(3600);

pub fn within<T: PartialOrd>(
    key: &str,
    value: T,
    range: RangeInclusive<T>,
    show: impl Fn(&T) -> String,
) -> Result<T, Invalid> {
    if range.contains(&value) {
        return Ok(value);
    }
    invalid(key, format!("{} is outside the limits of {} to {}", show(&value), show(range.start()), show(range.end())))
}

pub fn size_within(key: &str, bytes: u64, range: RangeInclusive<u64>) -> Result<u64, Invalid> {
    within(key, bytes, range, |bytes| units::size(*bytes))
}

pub fn duration_within(key: &str, duration: Duration, range: RangeInclusive<Duration>) -> Result<Duration, Invalid> {
    within(key, duration, range, |duration| humantime::format_duration(*duration).to_string())
}

#[derive(Clone, Debug, PartialEq)]
pub struct Library {
    built_in: Vec<Workload>,
    own: Vec<Workload>,
}

impl Library {
    /// `key` is where the definitions stand in their file.
    pub fn with(defined: Vec<file::Workload>, key: &str) -> Result<Self, Invalid> {
        within(key, defined.len(), 0..=MOST_DEFINED, |count| format!("{count} workloads"))?;
        let built_in = workload::built_in();
        let mut own: Vec<Workload> = Vec::new();
        for (index, definition) in defined.into_iter().enumerate() {
            let workload = define(definition)
                .map_err(|error| Invalid { key: format!("{key}[{index}].{}", error.key), ..error })?;
            if built_in.iter().chain(&own).any(|known| known.name == workload.name) {
                return invalid(
                    format!("{key}[{index}].name"),
                    format!("there is already a workload named `{}`", workload.name),
                );
            }
            own.push(workload);
        }
        Ok(Self { built_in, own })
    }

    fn all(&self) -> impl Iterator<Item = &Workload> {
        self.built_in.iter().chain(&self.own)
    }

    pub fn select(&self, names: &[String], key: &str) -> Result<Vec<Workload>, Invalid> {
        let mut selected: Vec<Workload> = Vec::new();
        for (index, name) in names.iter().enumerate() {
            let (key, name) = (format!("{key}[{index}]"), name.trim().to_lowercase());
            match self.all().find(|workload| workload.name == name) {
                None => {
                    return invalid(
                        key,
                        format!("unknown workload `{name}`; {}", suggest(&name, self.all().map(|known| &*known.name))),
                    );
                }
                Some(workload) if selected.contains(workload) => {
                    return invalid(key, format!("`{name}` is listed twice"));
                }
                Some(workload) => selected.push(workload.clone()),
            }
        }
        if selected.is_empty() {
            invalid(key, "name at least one workload, or leave the key out")
        } else {
            Ok(selected)
        }
    }
}

fn check_metadata_keys(given: &file::Workload) -> Result<(), Invalid> {
    let unfit = [
        ("block_size", given.block_size.is_some(), "writes no data"),
        ("direct", given.direct == Some(true), "writes no data"),
        ("threads", given.threads.is_some_and(|threads| threads != 1), "has one thread"),
        ("sync_every", given.sync_every.is_some(), "syncs by count, with `sync_every_writes`"),
    ];
    if let Some((key, _, why)) = unfit.into_iter().find(|(_, is_given, _)| *is_given) {
        return invalid(key, format!("`pattern: metadata` {why}; leave this key out"));
    }
    if given.sync.is_some_and(|sync| !matches!(sync.0, SyncMode::None | SyncMode::Fsync)) {
        return invalid("sync", "`pattern: metadata` syncs a folder; use `fsync` or `none`");
    }
    Ok(())
}

fn define(given: file::Workload) -> Result<Workload, Invalid> {
    let name = given.name.trim().to_lowercase();
    if given.pattern.0 == Pattern::Metadata {
        check_metadata_keys(&given)?;
    }
    let base = Workload::new(&name, given.pattern.0, given.operations.unwrap_or(100));
    let sync = given.sync.map_or(SyncMode::None, |sync| sync.0);
    let calls_sync = matches!(sync, SyncMode::Fsync | SyncMode::Fdatasync);
    let every_writes = given.sync_every_writes.or((calls_sync && given.sync_every.is_none()).then_some(1));
    let workload = Workload {
        block_size: given.block_size.map_or(base.block_size, |size| size.0),
        threads: given.threads.unwrap_or(1),
        direct: given.direct.unwrap_or(false),
        read_percent: given.read_percent.unwrap_or(base.read_percent),
        sync,
        sync_every_writes: every_writes,
        sync_every: given.sync_every.map(|span| span.0),
        max_duration: given.max_duration.map_or(base.max_duration, |span| span.0),
        ..base
    };
    check_limits(&workload, MINUTE)?;
    if !calls_sync && every_writes.is_some() {
        return invalid("sync_every_writes", "needs `sync: fsync` or `sync: fdatasync`");
    }
    if !calls_sync && given.sync_every.is_some() {
        return invalid("sync_every", "needs `sync: fsync` or `sync: fdatasync`");
    }
    if sync != SyncMode::None && !workload.writes() {
        return invalid("sync", "a workload that only reads has nothing to sync");
    }
    if given.read_percent.is_some() && workload.pattern != Pattern::RandomMixed {
        return invalid("read_percent", "needs `pattern: random_mixed`");
    }
    Ok(workload)
}

/// A definition can also come from a report, whose runs may have been as long as `--duration` allows.
pub fn check_limits(workload: &Workload, longest: Duration) -> Result<(), Invalid> {
    let (name, block) = (&workload.name, workload.block_size);
    if !(1..=64).contains(&name.len()) || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        return invalid("name", "use 1 to 64 letters, digits and underscores");
    }
    within("operations", workload.operations.unwrap_or(1), 1..=1_000_000, u64::to_string)?;
    size_within("block_size", block, 1..=16 * MIB)?;
    within("threads", workload.threads, 1..=256, u32::to_string)?;
    within("read_percent", workload.read_percent, 1..=99, u8::to_string)?;
    within("sync_every_writes", workload.sync_every_writes.unwrap_or(1), 1..=1_000_000, u64::to_string)?;
    duration_within("sync_every", workload.sync_every.unwrap_or(MINUTE), SHORTEST_RUN..=MINUTE)?;
    duration_within("max_duration", workload.max_duration, SHORTEST_RUN..=longest)?;
    if workload.direct && !block.is_multiple_of(512) {
        return invalid("block_size", format!("direct I/O needs a multiple of 512 bytes, and this is {block}"));
    }
    if block * u64::from(workload.threads) > MOST_BUFFER_BYTES {
        let limit = units::size(MOST_BUFFER_BYTES);
        return invalid("threads", format!("threads times block size is over the limit of {limit}"));
    }
    Ok(())
}
