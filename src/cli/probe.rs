use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};

use super::against::Against;
use super::ending::{Ending, block_on};
use super::flags::{ReportFormat, RootFlags};
use super::gate::GateFlag;
use super::output;
use crate::config::workloads::{LONGEST_RUN, SHORTEST_RUN, duration_within, size_within};
use crate::config::{self, Config, Source, Target};
use crate::host::kmsg::KernelLog;
use crate::host::snapshot::Snapshot;
use crate::judge::compare::effort::{DEFAULT_PRECISION_PERCENT, Effort};
use crate::oneoff::measure::measure;
use crate::probe::suites::Suite;
use crate::render;
use crate::units::{parse_duration, parse_size};

const DEFAULT_RUNS: u32 = 9;
const LONG_RUNS: u32 = 3;

/// Measure now, and leave no file behind
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  diskprobe probe /data/probe
  diskprobe probe /data/probe --workload wal_fdatasync_1 --duration 10s --runs 3
  diskprobe probe /data/probe --suite durability --fail-on degraded,durability
  diskprobe probe /data/probe --suite upgrade --format json > before.json
  diskprobe probe /data/probe --against before.json

At the default file size, `--suite upgrade` takes at most 30 s and writes at most 1 GiB for each target. With \
--duration or another suite, writes go as fast as the disk takes them.

It exits 1 if a run has no number, or if a config's floor or max_sync_p99 is missed, which is a collapse. With --against \
it exits 0 for passed, 1 for failed and 3 for undecided.")]
pub struct Args {
    /// Folders to probe. A block device is only read
    #[arg(value_name = "PATH", required_unless_present_any = ["config", "against"])]
    paths: Vec<PathBuf>,
    /// The gate: measure as this earlier report did, until the runs decide whether the storage got worse
    #[arg(long, value_name = "BEFORE.json", conflicts_with_all = ["workloads", "suite", "runs", "precision", "duration"])]
    against: Option<PathBuf>,
    /// A workload to run; repeat for more [default: the nine default workloads]
    #[arg(long = "workload", value_name = "NAME", value_delimiter = ',')]
    workloads: Vec<String>,
    /// A set of workloads that answers one question
    #[arg(long, value_name = "NAME", conflicts_with = "workloads", ignore_case = true)]
    suite: Option<Suite>,
    /// Runs of each workload, interleaved [default: 9; 3 with --duration and in the shorter suites]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1000))]
    runs: Option<u32>,
    /// With `--suite upgrade`, how closely `compare` should know each ratio. Half of it may take four times as long
    /// [default: 5%]
    #[arg(long, value_name = "PERCENT", value_parser = parse_precision, conflicts_with_all = ["runs", "duration"])]
    precision: Option<f64>,
    /// Length of each run; lifts the cap on operations
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    duration: Option<Duration>,
    /// Size of each scratch file [default: 64MiB]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    file_size: Option<u64>,
    /// A config, for its own workloads and limits; with no PATH, for its targets too
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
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
        let source = Source { file: self.config.clone(), paths: self.paths.clone(), ..Source::default() };
        let roots = self.roots.roots()?;
        ensure!(!roots.captured, "a captured tree has no disks to probe\n  help: `inspect --root` reads its settings");
        if let Some(file) = &self.against {
            let (file_size, format, fail_on) = (self.file_size, self.format, &self.gate.fail_on);
            return Against { file, source, file_size, format, fail_on, roots }.run();
        }
        let config = source.load()?;
        let (targets, effort) = (self.targets(&config)?, self.effort()?);
        if self.suite.is_some() {
            output::note(&render::report::forecast(&targets, effort));
        }
        let is_brief = self.suite == Some(Suite::Upgrade);
        let mut report =
            block_on(measure(&targets, effort, is_brief, Snapshot::take(&roots, &mut KernelLog::default())))?;
        if self.config.is_some() {
            report.take_policies(&config.specs(), config.thresholds);
        }
        report.check_limits();
        output::warn(&report.warnings);
        if self.suite == Some(Suite::Durability) {
            report.add_ladders();
        }
        output::print_report(self.format, &report, render::report::probe)?;
        Ok(self.gate.end(report.is_trouble(), report.objections()))
    }

    fn effort(&self) -> Result<Effort> {
        let is_upgrade = self.suite == Some(Suite::Upgrade);
        ensure!(is_upgrade || self.precision.is_none(), "--precision is for `--suite upgrade`");
        if is_upgrade && self.runs.is_none() && self.duration.is_none() {
            return Ok(Effort::Precision(self.precision.unwrap_or(DEFAULT_PRECISION_PERCENT)));
        }
        let are_runs_long = !is_upgrade && (self.suite.is_some() || self.duration.is_some());
        Ok(Effort::Rounds(self.runs.unwrap_or(if are_runs_long { LONG_RUNS } else { DEFAULT_RUNS })))
    }

    fn targets(&self, config: &Config) -> Result<Vec<Target>> {
        let flag = |error: config::yaml::Invalid| {
            anyhow!("{}: {}", error.key.split('[').next().unwrap_or_default(), error.message)
        };
        let named = (!self.workloads.is_empty())
            .then(|| config.library.select(&self.workloads, "--workload"))
            .transpose()
            .map_err(flag)?;
        let duration = self
            .duration
            .map(|duration| duration_within("--duration", duration, SHORTEST_RUN..=LONGEST_RUN))
            .transpose()
            .map_err(flag)?;
        let file_size = self
            .file_size
            .map(|size| size_within("--file-size", size, config::FILE_SIZES))
            .transpose()
            .map_err(flag)?;
        let wanted: Vec<_> = self.paths.iter().map(std::path::absolute).collect::<Result<_, _>>()?;
        let mut targets = config.targets.clone();
        targets.retain(|target| wanted.is_empty() || wanted.contains(&target.path));
        ensure!(!targets.is_empty(), "the config has no targets, and no PATH was given");
        for target in &mut targets {
            if let Some(workloads) = named.clone().or(self.suite.map(Suite::workloads)) {
                (target.workloads, target.workloads_named) = (workloads, self.suite != Some(Suite::Upgrade));
            }
            if let Some(duration) = duration {
                target.workloads = target.workloads.drain(..).map(|workload| workload.lasting(duration)).collect();
            }
            target.limits.file_size = file_size.unwrap_or(target.limits.file_size);
            config::check_blocks_fit(&target.workloads, target.limits.file_size).map_err(anyhow::Error::msg)?;
        }
        Ok(targets)
    }
}

/// Finer than 1.5%, a report would have more runs than `compare` reads.
fn parse_precision(text: &str) -> Result<f64, String> {
    let percent = text.trim().trim_end_matches('%').trim().parse().ok().filter(|it| (1.5..=20.0).contains(it));
    percent.ok_or("give a percentage from 1.5 to 20, such as 2%".into())
}
