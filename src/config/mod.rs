//! YAML and flags to one validated value.

mod discover;
pub mod file;
mod heartbeat;
pub mod tls;
pub mod values;
pub mod web;
pub mod workloads;
pub mod yaml;

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};

use self::values::OrOff;
use self::workloads::{Library, duration_within, size_within, within};
use self::yaml::{Document, Invalid, invalid, suggest};
use crate::host::inventory::Scope;
use crate::host::text;
use crate::judge::monitor::schedule;
use crate::judge::monitor::spec::{HeartbeatSpec, TargetSpec};
use crate::judge::verdict::Thresholds;
use crate::probe::round::Limits;
use crate::probe::workload::{self, Workload, WorkloadSpec};
use crate::units::{self, DAY, GIB, MIB};

const MOST_TARGETS: usize = 256;
pub const FILE_SIZES: RangeInclusive<u64> = MIB..=64 * GIB;
const INTERVALS: RangeInclusive<Duration> = Duration::from_millis(10)..=DAY;

#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    pub interval: Duration,
    pub thresholds: Thresholds,
    pub stall_after: Duration,
    /// None for `off`.
    pub discover: Option<Discover>,
    /// The daemon adds those that it discovers, after the named ones.
    pub targets: Vec<Target>,
    pub library: Library,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Discover {
    pub scope: Scope,
    /// What each discovered target is made from. None unless `probe` is set.
    pub pattern: Option<Target>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub name: String,
    pub path: PathBuf,
    pub mountpoint: Option<String>,
    /// It shares `write_budget` with the others that are.
    pub is_discovered: bool,
    pub interval: Duration,
    pub workloads: Vec<Workload>,
    /// False when they are the defaults, of which a block device quietly gets only the reads.
    pub workloads_named: bool,
    pub floors: BTreeMap<String, u64>,
    pub heartbeat: Option<HeartbeatSpec>,
    pub cgroup: Option<String>,
    pub write_budget: u64,
    pub limits: Limits,
}

impl Config {
    /// What the judge needs to know of each target.
    pub fn specs(&self) -> Vec<TargetSpec> {
        let spec = |target: &Target| TargetSpec {
            name: target.name.clone(),
            path: text::from_path(&target.path),
            workloads: target.workloads.iter().map(|each| WorkloadSpec::new(each, target.limits.file_size)).collect(),
            workloads_named: target.workloads_named,
            floors: target.floors.clone(),
            heartbeat: target.heartbeat,
            cgroup: target.cgroup.clone(),
            write_budget: target.write_budget,
            interval: target.interval,
            starts_quickly: schedule::can_start_quickly(target.interval),
            thresholds: self.thresholds,
        };
        self.targets.iter().map(spec).collect()
    }
}

impl Target {
    pub fn workloads_for(&self, is_block_device: bool) -> Vec<Workload> {
        let reads_only = is_block_device && !self.workloads_named;
        self.workloads.iter().filter(|workload| !(reads_only && workload.writes())).cloned().collect()
    }

    pub fn bytes_per_round(&self) -> u64 {
        self.workloads.iter().map(Workload::bytes_written_at_most).sum()
    }

    pub fn scratch_bytes(&self) -> u64 {
        let filled = self.workloads.iter().filter(|workload| workload.needs_filled_file());
        filled.map(|workload| workload.direct).collect::<BTreeSet<_>>().len() as u64 * self.limits.file_size
    }
}

/// Where a config comes from. A reload reads it again.
#[derive(Clone, Debug, Default)]
pub struct Source {
    pub file: Option<PathBuf>,
    /// Targets beside the file's.
    pub paths: Vec<PathBuf>,
    pub interval: Option<Duration>,
    /// Sets `discover.probe`.
    pub discovers: bool,
}

impl Source {
    pub fn load(&self) -> Result<Config> {
        self.resolve(self.file.as_deref().map(Document::read).transpose()?.as_ref())
    }

    fn resolve(&self, document: Option<&Document>) -> Result<Config> {
        let mut file: file::File = document.map(Document::parse).transpose()?.unwrap_or_default();
        let from_flags = |error: Invalid| anyhow!("{}", error.message);
        if let Some(interval) = self.interval {
            file.interval =
                Some(values::Span(duration_within("", interval, INTERVALS).map_err(from_flags).context("--interval")?));
        }
        if self.discovers {
            file.discover.get_or_insert(OrOff(None)).0.get_or_insert_default().probe = Some(true);
        }
        let targets = file.targets.get_or_insert_default();
        for path in &self.paths {
            let path =
                normal(&std::path::absolute(path).with_context(|| format!("`{}` is not a path", path.display()))?);
            if !targets.iter().any(|target| normal(&target.path) == path) {
                targets.push(file::Target { path, ..file::Target::default() });
            }
        }
        validate(file).map_err(|error| match document {
            Some(document) => document.explain(error),
            None => from_flags(error),
        })
    }
}

fn normal(path: &Path) -> PathBuf {
    path.components().collect()
}

fn validate(mut file: file::File) -> Result<Config, Invalid> {
    let interval =
        duration_within("interval", file.interval.map_or(TargetSpec::DEFAULT_INTERVAL, |span| span.0), INTERVALS)?;
    let stall_after = file.stall_after.map_or(Duration::from_secs(20), |span| span.0);
    let limits = Limits {
        file_size: size_within("file_size", file.file_size.map_or(64 * MIB, |size| size.0), FILE_SIZES)?,
        min_free: file.min_free.map(|floor| floor.0).unwrap_or_default(),
        stall_after: duration_within("stall_after", stall_after, Duration::from_secs(1)..=Duration::from_secs(3600))?,
        is_unasked: false,
    };
    let write_budget = file.write_budget.map_or(4 * GIB, |size| size.0);
    let inherited = Inherited { interval, limits, write_budget, heartbeat: heartbeat::Inherited::of(&file)? };
    let library = Library::with(file.workloads.take().unwrap_or_default(), "workloads")?;
    let given = file.targets.unwrap_or_default();
    within("targets", given.len(), 0..=MOST_TARGETS, |count| format!("{count} targets"))?;
    let mut targets: Vec<Target> = Vec::new();
    for (index, given) in given.into_iter().enumerate() {
        let own_budget = given.write_budget.is_some();
        let target = target(given, &library, &inherited, &targets).map_err(|error| match error.key.as_str() {
            "write_budget" if !own_budget => error,
            key => Invalid { key: format!("targets[{index}].{key}"), ..error },
        })?;
        targets.push(target);
    }
    let discover = file.discover.map_or(Some(file::Discover::default()), |given| given.0);
    let discover = discover.map(|given| discover_of(&given, &library, &inherited)).transpose()?;
    let thresholds = thresholds(file.detector.unwrap_or_default())?;
    Ok(Config { interval, thresholds, stall_after, discover, targets, library })
}

/// What the top level gives each target.
struct Inherited {
    interval: Duration,
    limits: Limits,
    write_budget: u64,
    heartbeat: heartbeat::Inherited,
}

fn scope(given: &file::Discover) -> Result<Scope, Invalid> {
    let paths = |key: &str, paths: &Option<Vec<PathBuf>>| {
        let path = |(index, path): (usize, &PathBuf)| {
            let trimmed = path.to_str().map_or(path.as_path(), |text| text.trim().as_ref());
            Ok(text::from_path(&absolute(&format!("discover.{key}[{index}]"), trimmed)?))
        };
        paths.iter().flatten().enumerate().map(path).collect::<Result<Vec<_>, Invalid>>()
    };
    Ok(Scope { include: paths("include", &given.include)?, exclude: paths("exclude", &given.exclude)? })
}

fn discover_of(given: &file::Discover, library: &Library, inherited: &Inherited) -> Result<Discover, Invalid> {
    let mut discover = Discover { scope: scope(given)?, pattern: None };
    if given.probe == Some(true) {
        let any = file::Target { path: "/".into(), name: Some("a discovered target".into()), ..Default::default() };
        discover.pattern = Some(Target { is_discovered: true, ..target(any, library, inherited, &[])? });
    }
    Ok(discover)
}

fn thresholds(given: file::Detector) -> Result<Thresholds, Invalid> {
    let default = Thresholds::default();
    let collapsed_below = within(
        "detector.collapsed_below",
        given.collapsed_below.unwrap_or(default.collapsed_below),
        0.01..=0.95,
        f64::to_string,
    )?;
    let degraded_below = given.degraded_below.unwrap_or(default.degraded_below.max(collapsed_below));
    Ok(Thresholds {
        collapsed_below,
        degraded_below: within("detector.degraded_below", degraded_below, collapsed_below..=0.99, f64::to_string)?,
        faster_above: within(
            "detector.faster_above",
            given.faster_above.unwrap_or(default.faster_above),
            1.3..=1000.0,
            f64::to_string,
        )?,
        learning_runs: within(
            "detector.learning_runs",
            given.learning_runs.unwrap_or(default.learning_runs),
            5..=96,
            usize::to_string,
        )?,
        refine_for: duration_within(
            "detector.refine_for",
            given.refine_for.map_or(default.refine_for, |span| span.0),
            Duration::ZERO..=7 * DAY,
        )?,
        adopt_after: duration_within(
            "detector.adopt_after",
            given.adopt_after.map_or(default.adopt_after, |span| span.0),
            Duration::ZERO..=365 * DAY,
        )?,
    })
}

fn absolute(key: &str, path: &Path) -> Result<PathBuf, Invalid> {
    match path.as_os_str().as_encoded_bytes() {
        bytes if bytes.len() > 4095 || bytes.contains(&0) => invalid(key, "this is not a possible path"),
        _ if path.is_absolute() => Ok(normal(path)),
        _ => invalid(key, format!("`{}` must start with /", path.display())),
    }
}

fn target(
    given: file::Target,
    library: &Library,
    inherited: &Inherited,
    earlier: &[Target],
) -> Result<Target, Invalid> {
    let limits = &inherited.limits;
    let path = absolute("path", &given.path)?;
    let name = given.name.as_ref().map_or_else(|| text::from_path(&path), |name| name.trim().to_owned());
    if !(1..=4096).contains(&name.len()) {
        return invalid("name", "a name has 1 to 4096 bytes");
    }
    if earlier.iter().any(|other| other.path == path) {
        return invalid("path", format!("{} is a target twice", path.display()));
    }
    if earlier.iter().any(|other| other.name == name) {
        return invalid("name", format!("two targets are named `{name}`"));
    }
    let workloads = given
        .workloads
        .as_ref()
        .map_or_else(|| Ok(workload::defaults()), |names| library.select(names, "workloads"))?;
    let heartbeat = inherited.heartbeat.for_target(&given, workloads.iter().any(Workload::writes))?;
    let floors: BTreeMap<_, _> = given.floors.into_iter().flatten().map(|(name, floor)| (name, floor.0)).collect();
    if let Some(name) = floors.keys().find(|name| !workloads.iter().any(|workload| workload.name == **name)) {
        let help = suggest(name, workloads.iter().map(|workload| &*workload.name));
        return invalid(format!("floors.{name}"), format!("the target has no workload `{name}`; {help}"));
    }
    let target = Target {
        name,
        path,
        is_discovered: false,
        interval: inherited.interval,
        heartbeat,
        cgroup: given.cgroup.as_deref().map(cgroup).transpose()?,
        mountpoint: given
            .mountpoint
            .map(|path| absolute("mountpoint", &path))
            .transpose()?
            .map(|path| text::from_path(&path)),
        workloads,
        workloads_named: given.workloads.is_some(),
        floors,
        write_budget: given.write_budget.map_or(inherited.write_budget, |size| size.0),
        limits: Limits {
            file_size: size_within("file_size", given.file_size.map_or(limits.file_size, |size| size.0), FILE_SIZES)?,
            min_free: given.min_free.map_or(limits.min_free, |floor| floor.0),
            ..*limits
        },
    };
    check_blocks_fit(&target.workloads, target.limits.file_size).or_else(|message| invalid("file_size", message))?;
    // A routine round must fit in the part of the budget that is not kept for confirming runs.
    let least = target.scratch_bytes() + target.bytes_per_round();
    let least = least + least.div_ceil(3);
    if target.write_budget < least {
        // Rounded up, or the size that it names would be refused too.
        let (budget, least) = (units::size(target.write_budget), least.div_ceil(MIB));
        let message = format!(
            "{budget} cannot cover the scratch files and one round of {}; give at least {least} MiB, or lower file_size",
            target.name
        );
        return invalid("write_budget", message);
    }
    Ok(target)
}

/// As `/proc/PID/cgroup` gives it. People also copy the folder's whole path, or leave out the first slash.
fn cgroup(given: &str) -> Result<String, Invalid> {
    let path = Path::new("/").join(given.trim());
    let name = ["/sys/fs/cgroup/blkio", "/sys/fs/cgroup", "/"].iter().find_map(|root| path.strip_prefix(root).ok());
    let is_plain = |name: &&Path| name.components().all(|part| matches!(part, Component::Normal(_)));
    match name.filter(is_plain).filter(|_| (1..=4095).contains(&given.trim().len()) && !given.contains('\0')) {
        Some(name) => Ok(text::from_path(&normal(&Path::new("/").join(name)))),
        None => {
            invalid("cgroup", "write the path that /proc/PID/cgroup gives, such as /system.slice/postgresql.service")
        }
    }
}

pub fn check_blocks_fit(workloads: &[Workload], file_size: u64) -> Result<(), String> {
    workloads.iter().find(|workload| workload.block_size > file_size).map_or(Ok(()), |workload| {
        Err(format!("a file of {} cannot hold one block of {}", units::size(file_size), workload.name))
    })
}
