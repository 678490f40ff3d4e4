//! The command line: arguments in, a table or JSON out.

mod check_config;
mod compare;
mod durability;
mod flags;
mod history;
mod inspect;
mod manual;
mod matrix;
mod matrix_compare;
mod matrix_preview;
mod matrix_table;
mod operate;
mod output;
mod probe;
mod probe_table;
mod replay;
mod report;
mod run;
mod status;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::probe::{child, job, worker};
use crate::store::folder;

/// Is the storage as fast as it was, what changed, and is a sync still a real sync?
#[derive(Parser)]
#[command(
    name = "diskprobe",
    version,
    max_term_width = 110,
    after_help = "\
Examples:
  diskprobe run /data/probe      probe every 5 minutes, and serve metrics on :10390
  diskprobe probe /data/probe    measure now
  diskprobe inspect              settings and findings of every disk-backed mount
  diskprobe status               what the local daemon thinks

Exit codes: 0 fine; 1 a collapse, or a run that did not measure; 2 bad usage or input."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Args),
    Probe(probe::Args),
    Inspect(inspect::Args),
    Compare(compare::Args),
    Status(status::Args),
    History(history::Args),
    /// Move or forget the local daemon's baselines
    #[command(subcommand)]
    Baseline(operate::Baseline),
    Pause(operate::Pause),
    Resume(operate::Resume),
    Replay(replay::Args),
    Matrix(matrix::Args),
    CheckConfig(check_config::Args),
    Completions(manual::Completions),
    Man(manual::Man),
}

/// How a command that understood its input ends.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    Fine,
    /// A collapse, or a run that did not measure.
    Trouble,
}

impl Ending {
    fn trouble_if(trouble: bool) -> Self {
        if trouble { Self::Trouble } else { Self::Fine }
    }
}

pub fn main() -> ExitCode {
    match std::env::args_os().nth(1).as_deref().and_then(|role| role.to_str()) {
        Some(job::ROLE) => return child::serve(worker::work),
        Some(folder::ROLE) => return child::serve(folder::work),
        _ => {}
    }
    let ended = match Cli::parse().command {
        Command::Run(args) => args.run(),
        Command::Probe(args) => args.run(),
        Command::Inspect(args) => args.run(),
        Command::Compare(args) => args.run(),
        Command::Status(args) => args.run(),
        Command::History(args) => args.run(),
        Command::Baseline(args) => args.run(),
        Command::Pause(args) => args.run(),
        Command::Resume(args) => args.run(),
        Command::Replay(args) => args.run(),
        Command::Matrix(args) => args.run(),
        Command::CheckConfig(args) => args.run(),
        Command::Completions(args) => args.run(),
        Command::Man(args) => args.run(),
    };
    match ended {
        Ok(Ending::Fine) => ExitCode::SUCCESS,
        Ok(Ending::Trouble) => ExitCode::FAILURE,
        Err(error) => {
            output::note(&format!("error: {error:#}"));
            ExitCode::from(2)
        }
    }
}

/// Returns without waiting for anything that is still blocked.
fn block_on<T>(future: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(future);
    runtime.shutdown_background();
    result
}
