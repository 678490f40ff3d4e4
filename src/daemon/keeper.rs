//! Loading and saving the state through one child at a time.

use std::cell::Cell;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};

use super::Daemon;
use crate::probe::child::{Child, Next};
use crate::store::folder::{Answer, Job, ROLE};
use crate::units::MIB;

/// After this the state counts as not stored, though the child is still waited for.
const PATIENCE: Duration = Duration::from_secs(10);
/// A save syncs, which would show in a run on the same disk, so it waits this long for rounds to end.
const WAIT_FOR_ROUNDS: Duration = Duration::from_secs(5);
const LEAST_GAP: Duration = Duration::from_millis(200);
const HISTORY_BYTES_PER_TARGET: u64 = 4 * MIB;

#[derive(Default)]
pub struct Keeper {
    changed: Notify,
    /// Saves asked for so far, and how many of those have been tried.
    requested: Cell<u64>,
    tried: watch::Sender<u64>,
    rounds: watch::Sender<usize>,
    /// Until the stored state has been read, saving could overwrite baselines that we have not seen.
    loaded: Cell<bool>,
    pub resolved_folder: watch::Sender<Option<PathBuf>>,
}

pub struct RoundInProgress<'a>(&'a Keeper);

impl Drop for RoundInProgress<'_> {
    fn drop(&mut self) {
        self.0.rounds.send_modify(|rounds| *rounds -= 1);
        self.0.request_save();
    }
}

impl Keeper {
    pub fn round_in_progress(&self) -> RoundInProgress<'_> {
        self.rounds.send_modify(|rounds| *rounds += 1);
        RoundInProgress(self)
    }

    pub fn request_save(&self) -> u64 {
        self.changed.notify_one();
        self.requested.replace(self.requested.get() + 1) + 1
    }

    /// False if no save was tried in time.
    pub async fn flush(&self, within: Duration) -> bool {
        let request = self.request_save();
        timeout(within, self.tried.subscribe().wait_for(|tried| *tried >= request)).await.is_ok()
    }
}

pub async fn keep(daemon: Rc<Daemon>) {
    let keeper = &daemon.keeper;
    load(&daemon).await;
    loop {
        keeper.changed.notified().await;
        let _ = timeout(WAIT_FOR_ROUNDS, keeper.rounds.subscribe().wait_for(|rounds| *rounds == 0)).await.map(drop);
        let request = keeper.requested.get();
        if !keeper.loaded.get() {
            load(&daemon).await;
        }
        if keeper.loaded.get() {
            save(&daemon).await;
        }
        keeper.tried.send_replace(request);
        sleep(LEAST_GAP).await;
    }
}

async fn load(daemon: &Daemon) {
    let Some(answer) = ask(daemon, &Job::Load { folder: daemon.options.state_folder.clone().into() }).await else {
        return;
    };
    if let Some(why) = answer.unusable {
        tracing::error!("the state file will be set aside, and baselines learnt again: {why}");
    }
    let state = answer.state.unwrap_or_default();
    daemon.surveyor.recall(state.kernel_log_boot_id.clone(), state.kernel_log.clone());
    daemon.update(|model| model.restore(state, answer.charts));
    daemon.keeper.loaded.set(true);
}

async fn save(daemon: &Daemon) {
    let job = daemon.update(|model| Job::Save {
        folder: daemon.options.state_folder.clone().into(),
        state: serde_json::to_string(&model.stored).expect("the state has only text keys"),
        runs: std::mem::take(&mut model.unsaved_runs),
        history_limit: HISTORY_BYTES_PER_TARGET * model.config.targets.len().clamp(1, 8) as u64,
    });
    ask(daemon, &job).await;
}

/// None, with the error reported, unless the job was done.
async fn ask(daemon: &Daemon, job: &Job) -> Option<Answer> {
    let failed = |error: String| Answer { error: Some(error), ..Answer::default() };
    let answer = match Child::spawn(ROLE, job).await {
        Err(error) => failed(format!("cannot start a child process: {error}")),
        Ok(mut child) => loop {
            let answer = match child.next(PATIENCE).await {
                Next::TimedOut => {
                    report(daemon, Some(format!("{} does not answer", daemon.options.state_folder.display())));
                    continue;
                }
                Next::Event(answer) => answer,
                Next::Ended => failed("the child process that stores it ended without an answer".into()),
            };
            child.gone().await;
            break answer;
        },
    };
    if !answer.resolved_folder.is_empty() {
        daemon.update(|model| model.state_set_aside = answer.set_aside.clone());
        daemon.keeper.resolved_folder.send_replace(Some(answer.resolved_folder.clone().into()));
    }
    report(daemon, answer.error.clone());
    answer.error.is_none().then_some(answer)
}

fn report(daemon: &Daemon, error: Option<String>) {
    let previous = daemon.update(|model| std::mem::replace(&mut model.state_error, error.clone()));
    match error {
        Some(error) if previous.as_ref() != Some(&error) => tracing::error!("the state is not being stored: {error}"),
        None if previous.is_some() => tracing::info!("the state is being stored again"),
        _ => {}
    }
}
