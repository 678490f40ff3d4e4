//! Reading many hosts' reports, one at a time.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};

use crate::host::text;
use crate::judge::compare::fleet::Fleet;
use crate::judge::compare::policy::Policy;
use crate::judge::compare::report::{FORMAT, VERSION};
use crate::render::fleet::{FleetReport, Skipped};
use crate::store::host_report::HostReport;
use crate::store::reports::ReportFile;

pub fn survey(paths: &[PathBuf], policy: &Policy) -> FleetReport {
    let (mut fleet, mut report) =
        (Fleet::default(), FleetReport { format: FORMAT, version: VERSION, ..FleetReport::default() });
    for (path, listed) in paths.iter().flat_map(|path| files_at(path)) {
        let added = listed.and_then(|()| add(&mut fleet, &path));
        report.reports += usize::from(added.is_ok());
        let why = match added {
            Ok(true) => continue,
            Ok(false) => {
                format!("{} repeats a host, target and kernel, so only the later report counts", path.display())
            }
            Err(error) => format!("{error:#}"),
        };
        report.skipped.push(Skipped { file: text::from_path(&path), why });
    }
    FleetReport { survey: fleet.survey(policy), ..report }
}

/// A folder stands for the JSON files in it.
fn files_at(path: &Path) -> Vec<(PathBuf, Result<()>)> {
    if !path.is_dir() {
        return vec![(path.into(), Ok(()))];
    }
    let listed =
        path.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>, _>>());
    match listed.with_context(|| format!("cannot list {}", path.display())) {
        Ok(mut files) => {
            files.retain(|file| file.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("json")));
            if files.is_empty() {
                return vec![(path.into(), Err(anyhow!("the folder {} has no .json file", path.display())))];
            }
            files.sort();
            files.into_iter().map(|file| (file, Ok(()))).collect()
        }
        Err(error) => vec![(path.into(), Err(error))],
    }
}

/// False if the fleet had one of its targets already.
fn add(fleet: &mut Fleet, path: &Path) -> Result<bool> {
    let report = HostReport::read(&ReportFile::read(path)?)?;
    let unnamed = text::from_path(&path.with_extension(""));
    Ok(report.entries(&unnamed).map(|entry| fleet.add(entry)).min().unwrap_or(true))
}
