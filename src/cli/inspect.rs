use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};

use super::flags::{ReportFormat, RootFlags};
use super::output::{self, Text};
use super::report::Report;
use super::{Ending, block_on};
use crate::config::{Source, Target};
use crate::host::kmsg::KernelLog;
use crate::host::snapshot::Snapshot;
use crate::host::sources::Availability;
use crate::host::storage::Storage;
use crate::probe::once;
use crate::probe::placement::{Expectation, Placement};
use crate::probe::run::Reason;
use crate::verdict::findings::Kind;

/// Show the settings and findings of paths, with no probe I/O
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  diskprobe inspect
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
    roots: RootFlags,
}

/// A path that does not exist is the user's mistake, unless a missing mount explains it.
pub async fn place(target: &Target, snapshot: &mut Snapshot) -> Result<Placement> {
    let expected = Expectation { mountpoint: target.mountpoint.clone(), home: None };
    let placement = once::place(&target.path, &expected, target.limits.stall_after, snapshot).await;
    match &placement.refusal {
        Some(failure) if failure.reason == Reason::MissingPath => {
            bail!("{failure}\n  help: name an existing folder; diskprobe never creates a target")
        }
        _ => Ok(placement),
    }
}

impl Args {
    pub fn run(self) -> Result<Ending> {
        let targets = Source { paths: self.paths, ..Source::default() }.load()?.targets;
        let mut snapshot = Snapshot::take(&self.roots.roots()?, &mut KernelLog::default());
        ensure!(
            snapshot.mounts.iter().next().is_some(),
            "there is no readable mount table under {}",
            snapshot.roots.proc.display()
        );
        let mut report = Report::new(&snapshot);
        if targets.is_empty() {
            add_every_mount(&mut report, &mut snapshot);
        }
        let mut stalled = false;
        block_on(async {
            for target in &targets {
                let placement = place(target, &mut snapshot).await?;
                if let Some(failure) = placement.refusal.as_ref().filter(|failure| failure.reason != Reason::NotMounted)
                {
                    output::note(&format!(
                        "warning: {}: {failure}; its facts come from the mount table alone",
                        target.name
                    ));
                    stalled |= failure.reason == Reason::Deadline;
                }
                report.add_target(target, placement, &[]);
            }
            Ok(())
        })?;
        report.sources = snapshot.sources;
        match self.format {
            ReportFormat::Table => table(&report).print()?,
            ReportFormat::Json => output::print_json(&report)?,
            ReportFormat::Prometheus => output::print(report.prometheus())?,
        }
        Ok(Ending::trouble_if(stalled))
    }
}

/// From the mount table alone, so that a hung filesystem does not hold up the report.
fn add_every_mount(report: &mut Report, snapshot: &mut Snapshot) {
    let on_device =
        snapshot.mounts.iter().filter(|mount| !mount.device.starts_with("0:") || mount.source.starts_with("/dev/"));
    let mountpoints: BTreeSet<_> = on_device.map(|mount| &mount.mountpoint).collect();
    let visible: Vec<_> = mountpoints
        .into_iter()
        .filter_map(|path| snapshot.mounts.find(path).filter(|mount| mount.mountpoint == *path))
        .cloned()
        .collect();
    for mount in visible {
        let storage = Storage::of_mount(&mount, snapshot);
        if storage.disks.is_empty() && mount.device.starts_with("0:") && mount.fstype != "btrfs" {
            continue;
        }
        // Nobody named this mount as one to write to, so read-only is wrong only against fstab.
        let should_write = storage.fstab_options.as_ref().is_some_and(|options| !options.contains(&"ro".into()));
        let earlier = report.findings.len();
        report.add(&mount.mountpoint, mount.mountpoint.clone(), Placement { storage, ..Placement::default() }, &[]);
        report.findings.extract_if(earlier.., |finding| finding.kind == Kind::ReadOnly && !should_write).for_each(drop);
    }
}

fn table(report: &Report) -> Text {
    let mut text = Text::default();
    report.write_kernel(&mut text);
    let kernel = &report.kernel;
    let pairs = |map: Vec<(&String, &String)>| {
        map.into_iter()
            .map(|(name, value)| format!("{name}={value}").trim_end_matches('=').to_owned())
            .collect::<Vec<_>>()
            .join(" ")
    };
    let unread = report.sources.0.iter().filter(|(_, source)| {
        matches!(source.state, Availability::Denied | Availability::Failed) || source.bad_lines > 0
    });
    let unread = unread.map(|(name, source)| match source.bad_lines {
        0 => format!("{name} ({})", source.state),
        count => format!("{count} lines of {name}"),
    });
    for (label, value) in [
        ("governor", kernel.cpu_governor.clone().unwrap_or_default()),
        ("boot", pairs(kernel.boot_parameters.iter().flatten().collect())),
        ("vm", pairs(kernel.writeback.iter().filter(|(_, value)| *value != "0").collect())),
        ("unread", unread.collect::<Vec<_>>().join(", ")),
    ] {
        if !value.is_empty() {
            text.line(format!("  {label:<8} {value}"));
        }
    }
    for target in &report.targets {
        text.line("");
        super::probe_table::write_storage(&mut text, target);
        if !target.storage.options.is_empty() {
            text.line(format!("  options  {}", target.storage.options.join(",")));
        }
        target.storage.fstab_options.iter().for_each(|options| text.line(format!("  fstab    {}", options.join(","))));
        for (index, (depth, line)) in target.storage.stack_lines().enumerate() {
            text.line(format!("  {:<8} {}{line}", if index == 0 { "stack" } else { "" }, "  ".repeat(depth)));
        }
        text.findings(report.findings_of(target));
    }
    text
}
