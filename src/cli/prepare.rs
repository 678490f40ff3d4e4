use std::path::PathBuf;

use anyhow::{Result, ensure};
use nix::unistd::geteuid;

use super::ending::{Ending, block_on};
use super::flags::{RootFlags, StateFlag};
use super::output;
use crate::config::Source;
use crate::host::accounts::{self, Owner};
use crate::host::kmsg::KernelLog;
use crate::host::snapshot::Snapshot;
use crate::host::text;
use crate::oneoff::prepare::{Preparer, Step};
use crate::probe::survey::{Prepared, SCRATCH_FOLDER};
use crate::render::text::Text;

/// As root, make the folders that a daemon without root needs
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  diskprobe prepare --owner diskprobe --config /etc/diskprobe/diskprobe.yaml
  diskprobe prepare --owner diskprobe --dry-run

Give it what `run` gets. With no config and no path it prepares for --discover. A folder that it cannot safely make is \
a warning, and it still exits 0, so that the daemon starts and reports it.")]
pub struct Args {
    /// Folders to probe, beside those in the config
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Who the daemon runs as, by name or number
    #[arg(long, value_name = "USER[:GROUP]", value_parser = accounts::owner)]
    owner: Owner,
    /// A YAML config
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Also the folders of the targets that `run --discover` makes
    #[arg(long)]
    discover: bool,
    /// Say what would be made, and make nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    state: StateFlag,
    #[command(flatten)]
    roots: RootFlags,
}

impl Args {
    pub fn run(self) -> Result<Ending> {
        let discovers = self.discover || (self.config.is_none() && self.paths.is_empty());
        let config = Source { file: self.config, paths: self.paths, discovers, ..Source::default() }.load()?;
        ensure!(self.dry_run || geteuid().is_root(), "only root can make folders for another user\n  help: use sudo");
        let snapshot = Snapshot::take(&self.roots.roots()?, &mut KernelLog::default());
        let mut preparer = Preparer { owner: self.owner, is_dry_run: self.dry_run, snapshot };
        let state_folder = self.state.folder()?;
        let steps = block_on(async { Ok(preparer.prepare(&config, &state_folder).await) })?;
        let (made, gave) = if self.dry_run { ("would make", "would give") } else { ("made", "gave") };
        let (mut report, user) = (Text::default(), self.owner.uid);
        for step in steps {
            match step {
                Step::NotProbed { mountpoint, why } => report.line(format!("{mountpoint} is not probed: {why}")),
                Step::Folder(folder, prepared) => {
                    let (path, scratch) = (text::from_path(&folder), text::from_path(&folder.join(SCRATCH_FOLDER)));
                    match prepared {
                        Prepared::IsReady => report.line(format!("{path} is ready")),
                        Prepared::Made => report.line(format!("{made} {path} for user {user}")),
                        Prepared::MadeScratch => report.line(format!("{made} {scratch} for user {user}")),
                        Prepared::Given => report.line(format!("{gave} {path} to user {user}")),
                        Prepared::LeftAlone(why) => output::note(&format!("warning: left {path} alone: {why}")),
                    }
                }
            }
        }
        output::print_text(report)?;
        Ok(Ending::Fine)
    }
}
