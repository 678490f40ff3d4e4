use std::path::PathBuf;

use anyhow::Result;

use super::ending::{Ending, block_on};
use super::flags::{ReportFormat, RootFlags};
use super::gate::GateFlag;
use super::output;
use crate::config::Source;
use crate::host::kmsg::KernelLog;
use crate::host::snapshot::Snapshot;
use crate::judge::watch::filesystem::Condition;
use crate::oneoff::inspect::inspect;
use crate::probe::run::Reason;
use crate::render;

/// Show the settings and findings of paths, with no probe I/O
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  diskprobe inspect
  diskprobe inspect /data --fail-on durability
  diskprobe inspect /data --format json > before.json
  diskprobe inspect --root ./captured-host /data")]
pub struct Args {
    /// Folders or block devices [default: every mount on a block device]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// How to print the report
    #[arg(long, default_value = "table", ignore_case = true)]
    format: ReportFormat,
    #[command(flatten)]
    gate: GateFlag,
    #[command(flatten)]
    roots: RootFlags,
}

impl Args {
    pub fn run(self) -> Result<Ending> {
        let config = Source { paths: self.paths, ..Source::default() }.load()?;
        let snapshot = Snapshot::take(&self.roots.roots()?, &mut KernelLog::default());
        let (report, unopened) = block_on(inspect(&config, snapshot))?;
        for (name, failure) in &unopened {
            output::note(&format!("warning: {name}: {failure}; its facts come from the mount table alone"));
        }
        output::print_report(self.format, &report, render::report::inspect)?;
        let has_stalled = unopened.iter().any(|(_, failure)| failure.reason == Reason::Deadline)
            || report.filesystems.iter().flatten().any(|filesystem| filesystem.state == Condition::Stalled);
        Ok(self.gate.end(has_stalled, report.objections()))
    }
}
