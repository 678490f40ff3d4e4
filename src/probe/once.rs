//! Probing now, for a command: no budget, no memory, and no file left behind.

use std::path::Path;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::job::{Location, Round};
use super::placement::{self, Placement};
use super::round::{self, Interruption, Progress};
use super::run::{Failure, Reason, Run};
use crate::host::snapshot::Snapshot;
use crate::host::text;

const MOST_TRIES: u32 = 3;

pub async fn place(path: &Path, mountpoint: Option<&str>, stall_after: Duration, snapshot: &mut Snapshot) -> Placement {
    let located = if snapshot.roots.captured {
        Ok(Location { path: text::from_path(path), ..Location::default() })
    } else {
        round::locate(path, &snapshot.roots, stall_after, &CancellationToken::new())
            .await
            .map_err(|interruption| interruption.failure())
    };
    // Opening the path has mounted it, if it can be mounted.
    if snapshot
        .mounts
        .find(located.as_ref().map_or("/", |found| &found.path))
        .is_some_and(|mount| mount.fstype == "autofs")
    {
        snapshot.read_mounts();
    }
    placement::place(path, located, mountpoint, None, snapshot)
}

/// One run for each of the plan's workloads, until `is_enough` says so. Those that could not run say why.
/// `failure` is what is already known to stand in the round's way.
pub async fn run(
    mut plan: Round,
    mut failure: Option<Failure>,
    stall_after: Duration,
    mut is_enough: impl FnMut(&Run) -> bool,
) -> Vec<Run> {
    let (mut runs, enough, mut tries) = (Vec::new(), CancellationToken::new(), 0);
    let patience = Instant::now() + stall_after;
    while failure.is_none() && !plan.workloads.is_empty() {
        let (mut was_suspended, count, whole) = (false, runs.len(), plan.clone());
        let ended = round::run(whole, stall_after, &enough, |progress| match progress {
            Progress::Suspended => was_suspended = true,
            // Its time may be ours, and not the disk's. It stays in the plan, to be run again.
            Progress::Finished(run) if std::mem::take(&mut was_suspended) && run.outcome.has_number() => {}
            Progress::Finished(mut run) => {
                let place = plan.workloads.iter().position(|workload| workload.name == run.workload);
                place.into_iter().for_each(|place| drop(plan.workloads.remove(place)));
                run.drop_buckets();
                if is_enough(&run) {
                    enough.cancel();
                }
                runs.push(*run);
            }
            _ => {}
        });
        match ended.await {
            Ok(()) if runs.len() > count || tries < MOST_TRIES => tries += 1,
            Ok(()) => failure = Some(Reason::Paused.because("diskprobe itself was suspended during each try")),
            Err(Interruption::Cancelled) => break,
            // A daemon's round is over in moments.
            Err(Interruption::Busy) if Instant::now() < patience => tokio::time::sleep(Duration::from_millis(50)).await,
            Err(interruption) => failure = Some(interruption.failure()),
        }
    }
    if let Some(failure) = failure {
        runs.extend(plan.workloads.iter().map(|workload| Run::without_number(&workload.name, failure.clone())));
    }
    runs
}
