//! A plan file, checked and multiplied out.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use serde::Deserialize;

use super::options::{self, Filesystem};
use super::setup::Setup;
use crate::config::values::{Keyword, Size, Span};
use crate::config::workloads::{Library, duration_within, size_within, within};
use crate::config::yaml::{Document, Invalid, invalid};
use crate::config::{self, file};
use crate::host::disk::WriteCache;
use crate::host::text;
use crate::probe::job::FreeFloor;
use crate::probe::round::Limits;
use crate::probe::workload::{self, Workload};
use crate::units::{GIB, MIB};

pub const MOST_SETUPS: usize = 256;
/// Keeps the JSON report within what `compare` reads.
pub const MOST_RUNS: usize = 10_000;
/// mkfs.xfs refuses less than 300 MB.
const LEAST_DEVICE_SIZE: u64 = 320 * MIB;
/// A guess at mkfs, mount, the scratch files and umount.
const STEP_OVERHEAD: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "lines of `key: value`")]
struct PlanFile {
    title: Option<String>,
    filesystems: Vec<FilesystemAxes>,
    write_cache: Option<Vec<Keyword<WriteCache>>>,
    workloads: Option<Vec<String>>,
    define: Option<Vec<file::Workload>>,
    repeats: Option<u32>,
    duration: Option<Span>,
    run_size: Option<Size>,
    file_size: Option<Size>,
    image_size: Option<Size>,
    stall_after: Option<Span>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a filesystem such as `type: ext4`")]
struct FilesystemAxes {
    r#type: Keyword<Filesystem>,
    mkfs: Option<Vec<String>>,
    mount: Option<Vec<String>>,
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub title: String,
    pub setups: Vec<Setup>,
    pub workloads: Vec<Workload>,
    pub repeats: u32,
    pub limits: Limits,
    pub image_size: u64,
}

impl Plan {
    pub fn read(path: &Path, repeats: Option<u32>) -> Result<Self> {
        let document = Document::read(path)?;
        let mut file: PlanFile = document.parse()?;
        file.repeats = repeats.or(file.repeats);
        file.title.get_or_insert_with(|| text::from_path(Path::new(path.file_stem().unwrap_or_default())));
        validate(file).map_err(|error| document.explain(error))
    }

    pub fn cells(&self) -> usize {
        self.setups.len() * self.workloads.len()
    }

    /// Each repeat visits every setup, in another order, so that a slow minute falls on all alike.
    pub fn steps(&self) -> Vec<(u32, usize)> {
        let mut random = fastrand::Rng::with_seed(1);
        let mut order = Vec::from_iter(0..self.setups.len());
        let visit = |repeat| {
            random.shuffle(&mut order);
            Vec::from_iter(order.iter().map(|setup| (repeat, *setup)))
        };
        (0..self.repeats).flat_map(visit).collect()
    }

    /// If every run lasts as long as it may.
    pub fn time_per_step(&self) -> Duration {
        self.workloads.iter().map(|workload| workload.max_duration).sum::<Duration>() + STEP_OVERHEAD
    }

    /// Scratch files and runs, without what the filesystem adds.
    pub fn most_bytes_per_step(&self) -> u64 {
        let fills = |direct| self.workloads.iter().any(|each| each.needs_filled_file() && each.direct == direct);
        let files = (u64::from(fills(true)) + u64::from(fills(false))).max(1);
        files * self.limits.file_size + self.workloads.iter().map(Workload::bytes_written_at_most).sum::<u64>()
    }
}

fn validate(file: PlanFile) -> Result<Plan, Invalid> {
    let size = |key, given: Option<Size>, default, range| size_within(key, given.map_or(default, |size| size.0), range);
    let span = |key, given: Option<Span>, default, least| {
        duration_within(key, given.map_or(Duration::from_secs(default), |span| span.0), least..=Duration::from_hours(1))
    };
    let file_size = size("file_size", file.file_size, 64 * MIB, config::FILE_SIZES)?;
    let run_size = size("run_size", file.run_size, 256 * MIB, MIB..=1024 * GIB)?;
    let duration = span("duration", file.duration, 1, Duration::from_millis(1))?;
    let stall_after = span("stall_after", file.stall_after, 60, Duration::from_secs(1))?;
    let library = Library::with(file.define.unwrap_or_default(), "define")?;
    let names = file.workloads.unwrap_or_else(|| workload::sysbench().into_iter().map(|each| each.name).collect());
    let capped = |workload: Workload| Workload {
        operations: Some((run_size / workload.block_size).max(1)),
        max_duration: duration,
        ..workload
    };
    let workloads = Vec::from_iter(library.select(&names, "workloads")?.into_iter().map(capped));
    config::check_blocks_fit(&workloads, file_size).or_else(|message| invalid("file_size", message))?;

    let setups = multiply(file.filesystems, file.write_cache)?;
    let repeats = within("repeats", file.repeats.unwrap_or(3), 1..=100, u32::to_string)?;
    let runs = setups.len() * workloads.len() * repeats as usize;
    within("repeats", runs, 1..=MOST_RUNS, |count| format!("{count} runs"))?;
    // Three scratch files; btrfs also needs room for all that a run rewrites.
    let rewritten = if setups.iter().any(|setup| setup.filesystem == Filesystem::Btrfs) { 2 * run_size } else { 0 };
    let roomy = (LEAST_DEVICE_SIZE + 3 * file_size + rewritten).next_multiple_of(MIB);
    Ok(Plan {
        title: file.title.unwrap_or_default(),
        image_size: size("image_size", file.image_size, roomy, file_size.max(32 * MIB)..=4096 * GIB)?,
        limits: Limits { file_size, min_free: FreeFloor::Bytes(0), stall_after, is_unasked: false },
        setups,
        workloads,
        repeats,
    })
}

/// The values of one axis; `[defaults]` if it was left out.
fn axis<T>(
    key: String,
    given: Option<Vec<String>>,
    parse: impl Fn(&str) -> Result<T, String>,
) -> Result<Vec<T>, Invalid> {
    let given = given.unwrap_or(vec!["defaults".into()]);
    within(&key, given.len(), 1..=MOST_SETUPS, |count| format!("{count} entries"))?;
    let parsed = |(index, text): (usize, &String)| parse(text).or_else(|why| invalid(format!("{key}[{index}]"), why));
    given.iter().enumerate().map(parsed).collect()
}

fn multiply(filesystems: Vec<FilesystemAxes>, modes: Option<Vec<Keyword<WriteCache>>>) -> Result<Vec<Setup>, Invalid> {
    let modes = modes.map_or(vec![None], |modes| modes.into_iter().map(|mode| Some(mode.0)).collect());
    if modes.is_empty() || (1..modes.len()).any(|index| modes[..index].contains(&modes[index])) {
        return invalid("write_cache", "name `write back`, `write through` or each once, or leave the key out");
    }
    if filesystems.is_empty() {
        return invalid("filesystems", "name at least one, such as `- type: ext4`");
    }
    let mut setups = Vec::new();
    for (index, axes) in filesystems.into_iter().enumerate() {
        let (key, filesystem) = (format!("filesystems[{index}]"), axes.r#type.0);
        if filesystem == Filesystem::None && (axes.mkfs.is_some() || axes.mount.is_some()) {
            return invalid(key, "the raw device has no mkfs or mount options");
        }
        let mkfs = axis(format!("{key}.mkfs"), axes.mkfs, |text| options::parse_mkfs(filesystem, text))?;
        let mounts = axis(format!("{key}.mount"), axes.mount, options::parse_mount)?;
        for (mkfs, mount) in mkfs.iter().flat_map(|mkfs| mounts.iter().map(move |mount| (mkfs, mount))) {
            for write_cache in modes.iter().copied() {
                let setup = Setup { filesystem, mkfs: mkfs.clone(), mount: mount.clone(), write_cache };
                if setups.contains(&setup) {
                    return invalid(key, format!("`{}` is in the plan twice", setup.name()));
                }
                setups.push(setup);
                within(&key, setups.len(), 1..=MOST_SETUPS, |count| format!("{count} setups"))?;
            }
        }
    }
    Ok(setups)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shipped(name: &str) -> Plan {
        Plan::read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("config/matrix").join(name), None).unwrap()
    }

    #[test]
    fn the_shipped_plans_have_their_published_cells() {
        assert_eq!(shipped("options-and-cache.yaml").cells(), 72);
        assert_eq!(shipped("durability.yaml").cells(), 12);
        assert_eq!(shipped("sync-clients.yaml").cells(), 8);
    }

    #[test]
    fn every_setup_is_visited_before_any_is_repeated() {
        let plan = shipped("options-and-cache.yaml");
        let visits = Vec::from_iter(plan.steps().chunks(12).map(|steps| Vec::from_iter(steps.iter().map(|s| s.1))));
        assert_eq!(visits.len(), plan.repeats as usize);
        assert_ne!(visits[0], visits[1]);
        assert!(visits.iter().all(|visit| (0..12).all(|setup| visit.contains(&setup))));
    }
}
