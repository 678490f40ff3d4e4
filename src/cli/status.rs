use std::time::{Duration, Instant};

use anyhow::Result;

use super::Ending;
use super::flags::{DaemonFlags, Format};
use super::output::{self, Text, cell};
use crate::daemon::control::{Action, NoDaemon};
use crate::metrics::view::{Status, TargetStatus, WorkloadStatus};
use crate::probe::run::Reason;
use crate::units::{self, parse_duration};
use crate::verdict::detector::State;

/// Asking more often takes CPU from the runs that are being waited for.
const POLL: Duration = Duration::from_secs(1);
/// At boot, `--wait` may start before the daemon does.
const DAEMON_START: Duration = Duration::from_secs(30);

/// Show the local daemon's verdicts, suspects and findings
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  diskprobe status
  diskprobe status --wait --timeout 10m && echo 'safe to go on with the rollout'

Exits 1 if a workload is collapsed or cannot be measured, or if --wait gave up.")]
pub struct Args {
    /// Block until every target has a verdict from runs since this boot and its last changed setting
    #[arg(long)]
    wait: bool,
    /// Give up waiting after this long
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, requires = "wait")]
    timeout: Option<Duration>,
    /// How to print the report
    #[arg(long, default_value = "table", ignore_case = true)]
    format: Format,
    #[command(flatten)]
    daemon: DaemonFlags,
}

/// A target that cannot be measured will get no verdict, so it is an answer too.
fn has_answer(target: &TargetStatus, waited: Duration) -> bool {
    let is_final = |workload: &WorkloadStatus| {
        workload.is_failing() && (workload.reason != Some(Reason::NotMounted) || waited > DAEMON_START)
    };
    target.judged || target.pause.is_some() || target.workloads.iter().any(is_final)
}

impl Args {
    pub fn run(self) -> Result<Ending> {
        let started = Instant::now();
        let status = loop {
            let waited = started.elapsed();
            let patient = self.wait && self.timeout.is_none_or(|timeout| waited < timeout);
            match self.daemon.ask(Action::Status) {
                Err(error) if patient && error.is::<NoDaemon>() && waited < DAEMON_START => {}
                Ok(status) if patient && !status.targets.iter().all(|target| has_answer(target, waited)) => {}
                status => break status?,
            }
            std::thread::sleep(POLL);
        };
        match self.format {
            Format::Table => table(&status).print()?,
            Format::Json => output::print_json(&status)?,
        }
        let gave_up = self.wait && !status.targets.iter().all(|target| target.judged);
        if gave_up {
            output::note("error: not every target has a verdict for this boot");
        }
        let in_trouble = |target: &TargetStatus| {
            target.verdict == State::Collapsed || target.workloads.iter().any(WorkloadStatus::is_failing)
        };
        Ok(Ending::trouble_if(gave_up || status.targets.iter().any(in_trouble)))
    }
}

fn row(workload: &WorkloadStatus) -> Vec<String> {
    vec![
        workload.workload.clone(),
        workload.state.to_string(),
        cell(workload.bytes_per_second, units::rate),
        cell(workload.baseline_bytes_per_second, units::rate),
        cell(workload.ratio, units::ratio),
        cell(workload.flushes_per_sync, |flushes| format!("{flushes:.2}")),
        cell(workload.reason, |reason| {
            if reason == Reason::Ok { reason.outcome().to_string() } else { format!("{} ({reason})", reason.outcome()) }
        }),
    ]
}

fn table(status: &Status) -> Text {
    let mut text = Text::default();
    for target in &status.targets {
        text.line(format!("{}  {}  {}", target.name, target.verdict.to_string().to_uppercase(), target.summary));
        text.suspects(&target.suspects);
        for change in target.changes.iter().filter(|_| target.suspects.is_empty()) {
            text.line(format!("  changed  {} {} -> {}", change.setting, change.before, change.after));
        }
        text.findings(&target.findings);
        text.line("");
        text.table(
            &["workload", "state", ">latest", ">baseline", ">ratio", ">flushes/sync", "last run"],
            target.workloads.iter().map(row),
        );
        let [spent, budget] = [target.budget.spent_bytes, target.budget.bytes].map(units::size);
        text.line(format!(
            "  wrote {spent} of {budget} in the last day{}",
            if target.budget.limited { ", so writes run less often" } else { "" }
        ));
        text.line("");
    }
    if status.targets.is_empty() {
        text.line("the daemon has no targets, and exports host facts only");
    }
    status.warnings().iter().for_each(|warning| text.line(format!("warning: {warning}")));
    text
}
