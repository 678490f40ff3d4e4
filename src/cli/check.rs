use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Result, anyhow};

use super::ending::Ending;
use super::flags::DaemonFlags;
use super::output;
use crate::daemon::control::Action;
use crate::judge::check::Gravity;
use crate::render::check::{self, Checked};
use crate::render::view::Status;

pub const UNKNOWN: u8 = 3;
/// Half of what NRPE gives a plugin.
const PATIENCE: Duration = Duration::from_secs(5);
/// node-problem-detector's default `max_output_length`.
const DETECTOR_BYTES: usize = 80;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// For Nagios, Icinga and their like
    Plugin,
    /// Exit 1 only if the storage cannot serve, and 2 if the daemon does not answer
    NodeProblemDetector,
}

/// Ask the local daemon for one line, with a monitoring plugin's exit code
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  diskprobe check --target data
  diskprobe check --format node-problem-detector

Exit codes:
  0 OK        healthy
  1 WARNING   degraded, faster, a slow filesystem, or syncs that are not real
  2 CRITICAL  collapsed, stalled, failing, read-only or not mounted
  3 UNKNOWN   no verdict, no daemon, no answer in 5 s, or bad usage

Without --target it covers every target and every watched filesystem.")]
pub struct Args {
    /// Who reads the answer
    #[arg(long, default_value = "plugin", ignore_case = true)]
    format: Format,
    #[command(flatten)]
    daemon: DaemonFlags,
}

impl Args {
    pub fn run(self) -> Result<Ending> {
        let (format, (sender, answered)) = (self.format, mpsc::channel());
        // On a thread, because even finding the daemon looks at its state folder, which may be on the sick disk.
        std::thread::spawn(move || sender.send(format.answer(self.daemon.ask(Action::Status))));
        let silence = |_| format.answer(Err(anyhow!("the daemon or its state folder did not answer in {PATIENCE:?}")));
        let (code, line) = answered.recv_timeout(PATIENCE).unwrap_or_else(silence);
        output::print(line + "\n")?;
        Ok(Ending::Code(code))
    }
}

impl Format {
    /// The exit code and the line.
    fn answer(self, status: Result<Status>) -> (u8, String) {
        let Checked { gravity, line } = match &status {
            Ok(status) => check::worst(status),
            Err(error) => Checked { gravity: Gravity::Unknown, line: format!("{error:#}") },
        };
        match self {
            Self::Plugin => {
                let (code, word) = match gravity {
                    Gravity::Fine => (0, "OK"),
                    Gravity::Suspect => (1, "WARNING"),
                    Gravity::Collapsed | Gravity::Out(_) => (2, "CRITICAL"),
                    Gravity::Unknown => (UNKNOWN, "UNKNOWN"),
                };
                (code, check::for_plugin(word, &line, status.as_ref().ok()))
            }
            Self::NodeProblemDetector => {
                let code = if status.is_err() { 2 } else { u8::from(matches!(gravity, Gravity::Out(_))) };
                (code, check::one_line(&line, DETECTOR_BYTES))
            }
        }
    }
}
