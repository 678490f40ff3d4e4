//! The commands that change the local daemon's state.

use std::time::Duration;

use anyhow::Result;

use super::Ending;
use super::flags::DaemonFlags;
use super::output::{self, Text};
use crate::daemon::control::Action;
use crate::metrics::view::TargetStatus;
use crate::units::{self, parse_duration};
use crate::verdict::detector::State;

#[derive(clap::Subcommand)]
pub enum Baseline {
    /// Make the recent runs and today's settings the new normal
    #[command(after_help = "Example, after turning barriers on for good:\n  diskprobe baseline accept --target mysql")]
    Accept(DaemonFlags),
    /// Forget the baselines and the remembered mount, and learn again
    #[command(
        after_help = "Example, after moving a target to another disk:\n  diskprobe baseline reset --target mysql"
    )]
    Reset(DaemonFlags),
}

/// Stop probing; the pause survives a restart
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  diskprobe pause --for 2h\n  diskprobe pause --target mysql")]
pub struct Pause {
    /// Resume by itself after this long [default: until `resume`]
    #[arg(long = "for", value_name = "DURATION", value_parser = parse_duration)]
    duration: Option<Duration>,
    #[command(flatten)]
    daemon: DaemonFlags,
}

/// Probe again after a pause
#[derive(clap::Args)]
#[command(after_help = "Example:\n  diskprobe resume --target mysql")]
pub struct Resume {
    #[command(flatten)]
    daemon: DaemonFlags,
}

impl Baseline {
    pub fn run(self) -> Result<Ending> {
        match self {
            Self::Accept(daemon) => operate(&daemon, Action::Accept, |target| match target.verdict {
                State::Learning => "some workloads have too few runs to accept, and are still learning".into(),
                _ => "the recent runs are now the baseline".into(),
            }),
            Self::Reset(daemon) => operate(&daemon, Action::Reset, |_| "learning again".into()),
        }
    }
}

impl Pause {
    pub fn run(self) -> Result<Ending> {
        operate(&self.daemon, Action::Pause(self.duration), |target| {
            format!(
                "paused until {}",
                target.pause.and_then(|pause| pause.until).map_or("resumed".into(), units::timestamp)
            )
        })
    }
}

impl Resume {
    pub fn run(self) -> Result<Ending> {
        operate(&self.daemon, Action::Resume, |_| "probing".into())
    }
}

fn operate(daemon: &DaemonFlags, action: Action, describe: impl Fn(&TargetStatus) -> String) -> Result<Ending> {
    let status = daemon.ask(action)?;
    let mut text = Text::default();
    status.targets.iter().for_each(|target| text.line(format!("{}: {}", target.name, describe(target))));
    if status.targets.is_empty() {
        text.line("the daemon has no targets");
    }
    text.print()?;
    if let Some(error) = &status.state_error {
        output::note(&format!("warning: this is in effect, but will not survive a restart: {error}"));
    }
    Ok(Ending::Fine)
}
