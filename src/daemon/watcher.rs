//! One target's life: wait, check where it is, take the disk's turn, run a child. Being one task, it
//! never has two children.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::time::{sleep_until, timeout};

use super::Daemon;
use super::schedule::{self, Aftermath, Kind};
use crate::config::Target;
use crate::host::storage::Storage;
use crate::probe::budget::Purpose;
use crate::probe::job::Allowance;
use crate::probe::placement::{self, Expectation, Placement};
use crate::probe::round::{self, Interruption, Progress, Stuck};
use crate::probe::run::{Failure, Reason, Run};
use crate::probe::workload::Workload;
use crate::units;

/// One probe on each disk at a time, first come first served.
#[derive(Default)]
pub struct Turns(RefCell<HashMap<String, Arc<Mutex<()>>>>);

impl Turns {
    async fn take(&self, storage: &Storage) -> Vec<OwnedMutexGuard<()>> {
        // Two paths to one disk share its id. Taking the locks in order cannot deadlock.
        let mut disks: BTreeSet<_> = storage.disks.iter().map(|disk| disk.id.as_ref().unwrap_or(&disk.name)).collect();
        if disks.is_empty() {
            disks.extend(&storage.source);
        }
        let mut turns = Vec::new();
        for disk in disks {
            let lock = self.0.borrow_mut().entry(disk.clone()).or_default().clone();
            turns.push(lock.lock_owned().await);
        }
        turns
    }
}

struct Watcher {
    daemon: Rc<Daemon>,
    name: String,
    /// What has been recorded of another process's hold on the target, which is retried far more often than a round.
    held: Option<Reason>,
}

pub async fn watch(daemon: Rc<Daemon>, name: String) {
    daemon.keeper.consulted().await;
    let mut watcher = Watcher { daemon, name, held: None };
    let (mut ended, mut aftermath) = (watcher.daemon.started.elapsed(), Aftermath::Settled);
    loop {
        let Watcher { daemon, name, .. } = &watcher;
        let (interval, wake) = (daemon.model().config.interval, daemon.model().live[name].wake.clone());
        if daemon.model().live[name].removed {
            daemon.update(|model| model.live.remove(name));
            return;
        }
        let (due, mut kind) = schedule::next(ended, aftermath, interval, daemon.phase);
        if daemon.update(|model| std::mem::take(&mut model.target(name).0.round_requested)) {
            kind = Kind::Routine;
        } else if daemon.started.elapsed() < due {
            tokio::select! {
                () = sleep_until(daemon.started + due) => {}
                () = wake.notified() => continue,
            }
        }
        aftermath = watcher.round(kind).await;
        ended = watcher.daemon.started.elapsed();
    }
}

impl Watcher {
    async fn round(&mut self, kind: Kind) -> Aftermath {
        let daemon = self.daemon.clone();
        let target = daemon.model().live[&self.name].config.clone();
        let mut pending = daemon.model().live[&self.name].workloads();
        let in_progress = daemon.keeper.round_in_progress();
        let ended = self.attempt(&target, kind, &mut pending).await;
        let held = self.held.take();
        // A stall lasts until a round ends some other way: a child that could be killed proves nothing of the storage.
        if !matches!(ended, Err(Interruption::Stuck(_) | Interruption::Blocked(_))) {
            self.end_stall();
        }
        match ended {
            Ok(()) => daemon.update(|model| {
                let (live, state) = model.target(&self.name);
                state.memory.end_round(&live.workloads());
                if live.doubtful(state).is_empty() { Aftermath::Settled } else { Aftermath::InDoubt }
            }),
            Err(Interruption::Refused(failure)) => {
                self.record_all(&pending, &failure);
                if matches!(failure.reason, Reason::NotMounted | Reason::MissingPath) {
                    Aftermath::Refused
                } else {
                    Aftermath::Settled
                }
            }
            Err(hold @ (Interruption::Busy | Interruption::Blocked(_))) => {
                let failure = hold.failure();
                self.held = Some(failure.reason);
                if self.held != held {
                    self.record_all(&pending, &failure);
                }
                let Interruption::Blocked(stuck_for) = hold else { return Aftermath::Busy };
                self.begin_stall(Instant::now() - stuck_for);
                Aftermath::Blocked
            }
            Err(Interruption::Stuck(stuck)) => {
                self.record_all(&pending, &stuck.failure());
                drop(in_progress);
                let Stuck { mut child, since } = *stuck;
                self.begin_stall(since);
                child.kill();
                child.gone().await;
                Aftermath::Unstuck
            }
        }
    }

    /// Leaves in `pending` the workloads that got no run.
    async fn attempt(&self, target: &Target, kind: Kind, pending: &mut Vec<Workload>) -> Result<(), Interruption> {
        let (daemon, name) = (&self.daemon, &*self.name);
        self.check_not_paused()?;
        let placement = self.place(target, pending).await?;
        if let Some(failure) = &placement.refusal {
            return Err(Interruption::Refused(failure.clone()));
        }
        if placement.storage.is_memory() {
            return Err(Interruption::Refused(
                Reason::ServedFromMemory.because("the filesystem is in memory, so it is not probed"),
            ));
        }
        let _turn = daemon.turns.take(&placement.storage).await;
        self.check_not_paused()?;
        let boot_id = daemon.model().host.kernel.boot_id.clone();
        let allowance = daemon.update(|model| {
            let (live, state) = model.target(name);
            let doubtful = live.doubtful(state);
            let purpose = if doubtful.iter().any(Workload::writes) { Purpose::Urgent } else { Purpose::Routine };
            *pending = if kind == Kind::Confirming { doubtful } else { live.workloads() };
            Allowance { budget: target.write_budget, purpose, ledger: state.ledger.clone(), boot_id }
        });
        let plan = round::plan(
            &target.path,
            &placement,
            pending.clone(),
            &target.limits,
            Some(allowance),
            &daemon.options.roots,
        );
        round::run(plan, target.limits.stall_after, |progress| {
            daemon.update(|model| match progress {
                Progress::Charged(ledger) => model.target(name).1.ledger = ledger,
                Progress::Wrote(bytes) => model.target(name).0.written_bytes += bytes,
                Progress::Finished(run) => {
                    pending.retain(|workload| workload.name != run.workload);
                    model.record(name, *run);
                }
            });
        })
        .await
    }

    async fn place(&self, target: &Target, pending: &[Workload]) -> Result<Placement, Interruption> {
        let (daemon, name) = (&self.daemon, &*self.name);
        let located = match round::locate(&target.path, &daemon.options.roots, target.limits.stall_after).await {
            Err(Interruption::Refused(failure)) => Err(failure),
            located => Ok(located?),
        };
        let home = daemon.update(|model| model.target(name).1.home.clone());
        let (path, expected) = (target.path.clone(), Expectation { mountpoint: target.mountpoint.clone(), home });
        let since = Instant::now();
        let mut survey = std::pin::pin!(daemon.surveyor.ask(move |snapshot| {
            (placement::place(&path, located, &expected, snapshot), snapshot.kernel.clone(), snapshot.sources.clone())
        }));
        let (placement, kernel, sources) = match timeout(target.limits.stall_after, &mut survey).await {
            Ok(answer) => answer,
            Err(_) => {
                self.record_all(pending, &Reason::Deadline.because("proc or sysfs does not answer"));
                self.begin_stall(since);
                survey.await
            }
        };
        daemon.update(|model| {
            model.host.sources.0.extend(sources.0);
            model.place(name, placement.clone(), kernel);
        });
        Ok(placement)
    }

    fn check_not_paused(&self) -> Result<(), Interruption> {
        let boot = self.daemon.model().boot_clock();
        match self.daemon.update(|model| model.target(&self.name).1.active_pause(units::unix_now(), &boot)) {
            Some(_) => Err(Interruption::Refused(Reason::Paused.because("an operator paused the target"))),
            None => Ok(()),
        }
    }

    fn record_all(&self, workloads: &[Workload], failure: &Failure) {
        for workload in workloads {
            self.daemon.update(|model| model.record(&self.name, Run::without_number(&workload.name, failure.clone())));
        }
    }

    fn begin_stall(&self, since: Instant) {
        self.daemon.update(|model| {
            let (live, _) = model.target(&self.name);
            live.stalled_since.get_or_insert(since);
            // The numbers from before the stall do not come back with the disk.
            live.workloads.values_mut().for_each(|workload| workload.number = None);
        });
    }

    fn end_stall(&self) {
        self.daemon.update(|model| model.target(&self.name).0.stalled_since = None);
    }
}
