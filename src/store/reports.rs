//! Reading a saved report, within limits.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::input::{read_standard_input, read_text};
use crate::judge::compare::report::{FORMAT, Report, ReportTarget};
use crate::units::MIB;

const MOST_BYTES: u64 = 32 * MIB;
/// An empty object is two bytes in the file and hundreds in memory.
const MOST_OBJECTS: usize = 400_000;
/// Of a report with results, in which each target is matched with each result.
const MOST_TARGETS: usize = 4096;
const MOST_RESULTS: usize = 20_000;

pub struct ReportFile {
    path: PathBuf,
    text: String,
}

impl std::fmt::Display for ReportFile {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.path.display().fmt(formatter)
    }
}

impl ReportFile {
    /// `-` is standard input.
    pub fn read(path: &Path) -> Result<Self> {
        let text = if path == "-" { read_standard_input(MOST_BYTES)? } else { read_text(path, MOST_BYTES)? };
        let file = Self { path: path.into(), text };
        file.limit(file.text.matches('{').count(), MOST_OBJECTS, "objects")?;
        Ok(file)
    }

    pub fn is_matrix(&self) -> Result<bool> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u64,
            cells: Option<IgnoredAny>,
            interval_seconds: Option<IgnoredAny>,
        }
        let Versioned { format, cells, interval_seconds } = self.parse()?;
        ensure!(
            interval_seconds.is_none(),
            "{self} is a report of `status`, which is judged already\n  help: gate on `status --wait`, or compare two reports of `probe`"
        );
        self.check_format(format).map(|()| cells.is_some())
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        self.text == other.text
    }

    pub fn check_format(&self, format: u64) -> Result<()> {
        ensure!(format == FORMAT, "{self} has format {format}, and this version reads format {FORMAT}");
        Ok(())
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.text).with_context(|| format!("{self} is not a report made with `--format json`"))
    }

    pub fn limit(&self, count: usize, most: usize, what: &str) -> Result<()> {
        ensure!(count <= most, "{self} has {count} {what}, over the limit of {most}");
        Ok(())
    }

    /// Of `probe` or `inspect`.
    pub fn report(&self) -> Result<Report> {
        let report: Report = self.parse()?;
        if let Some(results) = report.results.as_ref().filter(|results| !results.is_empty()) {
            self.limit(results.len(), MOST_RESULTS, "results")?;
            self.limit(report.targets.len(), MOST_TARGETS, "targets")?;
            let names: HashSet<_> = report.targets.iter().map(ReportTarget::name).collect();
            ensure!(names.len() == report.targets.len(), "{self} names a target twice");
        }
        Ok(report)
    }
}
