use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::ValueEnum;
use tracing::Level;

use super::ending::{Ending, block_on};
use super::flags::{RootFlags, StateFlag};
use crate::config::Source;
use crate::daemon::log;
use crate::daemon::shared::Options;
use crate::daemon::supervisor;
use crate::units::parse_duration;

/// Watch and probe continuously, and serve metrics and a status page
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  diskprobe run --discover
  diskprobe run /data/probe
  diskprobe run --config /etc/diskprobe/diskprobe.yaml --web.listen-address 127.0.0.1:10390
  diskprobe run    (watch every filesystem, and probe none)

SIGHUP reloads the config; a bad file keeps the old one. SIGTERM stops the daemon.")]
pub struct Args {
    /// Folders to probe, beside those in the config. A block device is only read
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// A YAML config
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Make targets of the filesystems where a folder of diskprobe's can hurt nobody
    #[arg(long)]
    discover: bool,
    /// Time between rounds; overrides the config [default: 5m]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    interval: Option<Duration>,
    #[command(flatten)]
    state: StateFlag,
    /// Where to serve; with no host, on every address
    #[arg(long = "web.listen-address", value_name = "ADDRESS", default_value = ":10390")]
    listen_addresses: Vec<String>,
    /// TLS and basic auth, in the Prometheus exporter-toolkit format
    #[arg(long = "web.config.file", value_name = "FILE")]
    web_config: Option<PathBuf>,
    /// Logs go to standard error
    #[arg(long = "log.format", value_name = "FORMAT", default_value = "text", ignore_case = true)]
    log_format: LogFormat,
    /// error, warn, info or debug, which logs every run
    #[arg(long = "log.level", value_name = "LEVEL", default_value = "info")]
    log_level: Level,
    #[command(flatten)]
    roots: RootFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    #[value(alias = "logfmt")]
    Text,
    Json,
}

impl Args {
    pub fn run(self) -> Result<Ending> {
        let [listen_address] = &self.listen_addresses[..] else {
            bail!(
                "more than one --web.listen-address is not supported\n  help: with no host, as in :10390, it means every address"
            );
        };
        let options = Options {
            source: Source { file: self.config, paths: self.paths, interval: self.interval, discovers: self.discover },
            listen_address: listen_address.clone(),
            web_config: self.web_config,
            state_folder: self.state.folder()?,
            roots: self.roots.roots()?,
        };
        let (writer, guard) = log::start();
        let logs = tracing_subscriber::fmt()
            .with_writer(writer)
            .with_target(false)
            .with_max_level(self.log_level)
            .log_internal_errors(false);
        match self.log_format {
            LogFormat::Text => logs.init(),
            LogFormat::Json => logs.json().flatten_event(true).init(),
        }
        let ended = block_on(supervisor::run(options));
        log::finish(guard);
        ended.map(|()| Ending::Fine)
    }
}
