use anyhow::{Context, Result, anyhow};

use super::Ending;
use super::flags::{DaemonFlags, Format};
use super::output::{self, Text, cell};
use crate::daemon::control::{Action, NoDaemon};
use crate::store::{folder, history};
use crate::units;

/// Print the recorded runs, oldest first, in the form that `replay` reads
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  diskprobe history > runs.jsonl
  diskprobe history --workload buffered_fsync_4 --format table
  diskprobe history --changes --format table

It reads the state folder, so it also works when the daemon is stopped.")]
pub struct Args {
    /// One workload [default: all]
    #[arg(long, value_name = "NAME")]
    workload: Option<String>,
    /// Boots, changed settings, verdicts and operators' commands, in place of runs
    #[arg(long, conflicts_with = "workload")]
    changes: bool,
    /// json is one object a line
    #[arg(long, default_value = "json", ignore_case = true)]
    format: Format,
    #[command(flatten)]
    daemon: DaemonFlags,
}

impl Args {
    pub fn run(self) -> Result<Ending> {
        let folder = self.daemon.state.folder()?;
        let cannot_read = || format!("cannot read the state folder {}", folder.display());
        let target = match self.daemon.ask(Action::Flush) {
            Ok(status) => self.daemon.target.as_ref().and(status.targets.first().map(|target| target.name.clone())),
            Err(error) if error.is::<NoDaemon>() => self.daemon.target.clone(),
            Err(error) => return Err(error),
        };
        folder.read_dir().with_context(cannot_read)?;
        let wanted = |name: &String| target.as_ref().is_none_or(|target| target == name);
        let (mut lines, mut rows) = (String::new(), Vec::new());
        let mut add = |json: serde_json::Result<String>, row: Vec<String>| match self.format {
            Format::Json => lines.extend([&json.unwrap_or_default(), "\n"]),
            Format::Table => rows.push(row),
        };
        let header: &[&str] = if self.changes {
            let state = folder::read(&folder)
                .with_context(cannot_read)?
                .transpose()
                .map_err(|why| anyhow!("the state file is unusable: {why}"))?;
            for (name, state) in state.unwrap_or_default().targets.iter().filter(|(name, _)| wanted(name)) {
                for event in &state.memory.events {
                    let json = serde_json::json!({"target": name, "time": event.time, "kind": event.kind, "message": event.message});
                    add(
                        serde_json::to_string(&json),
                        vec![units::timestamp(event.time), name.clone(), event.kind.to_string(), event.message.clone()],
                    );
                }
            }
            &["time", "target", "kind", "event"]
        } else {
            for recorded in
                history::read(&folder).with_context(cannot_read)?.filter(|recorded| wanted(&recorded.target))
            {
                let run = &recorded.run;
                if self.workload.as_ref().is_none_or(|workload| workload.eq_ignore_ascii_case(&run.workload)) {
                    let row = [
                        cell(run.time, units::timestamp),
                        recorded.target.clone(),
                        run.workload.clone(),
                        cell(run.bytes_per_second, units::rate),
                        run.outcome.to_string(),
                        run.reason.to_string(),
                    ];
                    add(serde_json::to_string(&recorded), row.into());
                }
            }
            &["time", "target", "workload", ">throughput", "outcome", "reason"]
        };
        if self.format == Format::Json {
            output::print(lines)?;
        } else {
            let mut text = Text::default();
            text.table(header, rows);
            text.print()?;
        }
        Ok(Ending::Fine)
    }
}
