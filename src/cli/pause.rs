use std::time::Duration;

use anyhow::{Result, ensure};

use super::ending::Ending;
use super::flags::DaemonFlags;
use super::output;
use crate::daemon::control::Action;
use crate::judge::monitor::event::Command;
use crate::render;
use crate::units::{DAY, parse_duration};

const LONGEST_HOLD: Duration = Duration::from_secs(30 * DAY.as_secs());
/// A reason becomes a label.
const LONGEST_REASON: usize = 200;

/// Stop probing, and return once the probe's I/O has ended; the pause survives a restart
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  diskprobe pause --for 2h\n  diskprobe pause --target mysql\n\nExits 1 if the storage still holds some of that I/O after 8 seconds."
)]
pub struct Pause {
    /// Resume by itself after this long [default: until `resume`]
    #[arg(long = "for", value_name = "DURATION", value_parser = parse_duration)]
    duration: Option<Duration>,
    #[command(flatten)]
    daemon: DaemonFlags,
}

/// Go on measuring, but judge and learn no speed, as during a backup; stalls and errors still get through
#[derive(clap::Args)]
#[command(after_help = "Example:\n  diskprobe hold --for 2h --reason 'nightly backup' --target mysql")]
pub struct Hold {
    /// How long, up to 30 days. A longer hold that stands is kept, and `resume` ends it sooner
    #[arg(long = "for", value_name = "DURATION", value_parser = parse_duration)]
    duration: Duration,
    /// Shown in the status and the metrics
    #[arg(long, value_name = "TEXT", default_value = "no reason given")]
    reason: String,
    #[command(flatten)]
    daemon: DaemonFlags,
}

/// End both a pause and a hold
#[derive(clap::Args)]
#[command(after_help = "Example:\n  diskprobe resume --target mysql")]
pub struct Resume {
    #[command(flatten)]
    daemon: DaemonFlags,
}

impl Pause {
    pub fn run(self) -> Result<Ending> {
        obey(&self.daemon, Command::Pause(self.duration))
    }
}

impl Hold {
    pub fn run(self) -> Result<Ending> {
        ensure!(
            !self.duration.is_zero() && self.duration <= LONGEST_HOLD,
            "--for: a hold lasts more than 0 s, and 30 days at most"
        );
        ensure!(self.reason.chars().count() <= LONGEST_REASON, "--reason has more than {LONGEST_REASON} characters");
        obey(&self.daemon, Command::Hold { duration: self.duration, reason: self.reason })
    }
}

impl Resume {
    pub fn run(self) -> Result<Ending> {
        obey(&self.daemon, Command::Resume)
    }
}

fn obey(daemon: &DaemonFlags, command: Command) -> Result<Ending> {
    let status = daemon.ask(Action::Command(command))?;
    output::print_outcome(render::status::pauses(&status), &status)?;
    let stuck = Vec::from_iter(status.targets.iter().filter(|target| target.has_io_in_flight));
    for target in &stuck {
        output::note(&format!(
            "error: {} is paused, but its storage has not ended the probe's last I/O",
            target.assessment.name
        ));
    }
    Ok(Ending::trouble_if(!stuck.is_empty()))
}
