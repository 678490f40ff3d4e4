//! Loading and saving the state through one child at a time.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};

use super::Daemon;
use super::pace::Pace;
use crate::host::text;
use crate::probe::child::{Child, Next};
use crate::probe::placement;
use crate::store::folder::{Answer, Filesystem, Job, ROLE};
use crate::units::MIB;

/// After this the state counts as not stored, though the child is still waited for.
const PATIENCE: Duration = Duration::from_secs(10);
/// A child that waits for a mount which has since been replaced would never answer.
const KILL_AFTER: Duration = Duration::from_secs(60);
const RETRY_GAP: Duration = Duration::from_secs(5);
/// A save syncs, which would show in a run on the same disk, so it waits this long for rounds to end.
const WAIT_FOR_ROUNDS: Duration = Duration::from_secs(5);
const LEAST_GAP: Duration = Duration::from_millis(200);
const HISTORY_BYTES_PER_TARGET: u64 = 4 * MIB;

#[derive(Default)]
pub struct Keeper {
    changed: Notify,
    /// Flushes asked for so far, and how many of those have been tried.
    requested: watch::Sender<u64>,
    tried: watch::Sender<u64>,
    rounds: watch::Sender<usize>,
    consulted: watch::Sender<bool>,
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

    pub fn request_save(&self) {
        self.changed.notify_one();
    }

    /// Saves whatever the pace. False if no save was tried in time.
    pub async fn flush(&self, within: Duration) -> bool {
        self.requested.send_modify(|requested| *requested += 1);
        self.request_save();
        let request = *self.requested.borrow();
        timeout(within, self.tried.subscribe().wait_for(|tried| *tried >= request)).await.is_ok()
    }

    /// Waits until the stored state has been read or has failed to be: it may forbid a probe.
    pub async fn consulted(&self) {
        let _ = self.consulted.subscribe().wait_for(|consulted| *consulted).await.map(drop);
    }
}

struct Keeping {
    daemon: Rc<Daemon>,
    read_from: Option<Filesystem>,
    /// Until the folder that is there now has been read, saving could overwrite baselines that we have not seen.
    loaded: bool,
    pace: Pace,
}

pub async fn keep(daemon: Rc<Daemon>) {
    let keeper = &daemon.keeper;
    let mut keeping = Keeping { daemon: daemon.clone(), read_from: None, loaded: false, pace: Pace::default() };
    let loaded = keeping.load().await;
    keeping.report(loaded.err());
    let mut is_behind = false;
    loop {
        let is_failing = daemon.model().state_error.is_some();
        let retry_in = if is_behind || is_failing { RETRY_GAP } else { Duration::MAX };
        let _ = timeout(retry_in, keeper.changed.notified()).await;
        let _ = timeout(WAIT_FOR_ROUNDS, keeper.rounds.subscribe().wait_for(|rounds| *rounds == 0)).await.map(drop);
        let request = *keeper.requested.borrow();
        is_behind = request == *keeper.tried.borrow() && !keeping.pace.permits(daemon.started.elapsed());
        // Only a whole save can show that a fault has ended.
        if !is_behind || !(is_failing || daemon.model().unsaved_runs.is_empty()) {
            let stored = keeping.store(!is_behind).await;
            keeping.report(stored.err());
        }
        keeper.tried.send_replace(request);
        sleep(LEAST_GAP).await;
    }
}

impl Keeping {
    fn folder(&self) -> &Path {
        &self.daemon.options.state_folder
    }

    async fn store(&mut self, with_state: bool) -> Result<(), String> {
        if !self.loaded {
            self.load().await?;
        }
        let daemon = self.daemon.clone();
        let state =
            with_state.then(|| serde_json::to_string(&daemon.model().stored).expect("the state has only text keys"));
        self.pace.charge(state.as_ref().map_or(0, String::len), daemon.started.elapsed());
        let runs = daemon.model().unsaved_runs.clone();
        let saved_length = runs.len();
        let job = Job::Save {
            folder: self.folder().into(),
            filesystem: self.read_from.clone().unwrap_or_default(),
            state,
            runs,
            history_limit: HISTORY_BYTES_PER_TARGET * daemon.model().config.targets.len().clamp(1, 8) as u64,
        };
        self.ask(&job).await?;
        daemon.update(|model| model.unsaved_runs = model.unsaved_runs.split_off(saved_length));
        Ok(())
    }

    async fn load(&mut self) -> Result<(), String> {
        let answer = self.ask(&Job::Load { folder: self.folder().into() }).await?;
        if let Some(mountpoint) = self.missing_mount(&answer).await {
            return Err(format!("{} belongs on {mountpoint}, which is not mounted", self.folder().display()));
        }
        self.loaded = true;
        if self.read_from.replace(answer.filesystem.clone()) == Some(answer.filesystem) {
            return Ok(());
        }
        if let Some(why) = answer.unusable {
            tracing::error!("the state file will be set aside, and baselines learnt again: {why}");
        }
        let state = answer.state.unwrap_or_default();
        self.daemon.surveyor.recall(state.kernel_log_boot_id.clone(), state.kernel_log.clone());
        self.daemon.update(|model| model.restore(state, answer.charts));
        Ok(())
    }

    /// A state folder made in its place would be on the filesystem underneath.
    async fn missing_mount(&self, answer: &Answer) -> Option<String> {
        if let Some(before) = self.read_from.as_ref().filter(|before| answer.filesystem.lies_under(before)) {
            return Some(text::from_path(Path::new(&before.mountpoint)));
        }
        if answer.state.is_some() {
            return None;
        }
        let folder = text::from_path(Path::new(&answer.resolved_folder));
        let configured =
            Vec::from_iter(self.daemon.model().config.targets.iter().filter_map(|each| each.mountpoint.clone()));
        let asked = self.daemon.surveyor.ask(move |snapshot| placement::unmounted_above(&folder, configured, snapshot));
        timeout(PATIENCE, asked).await.ok()?
    }

    async fn ask(&mut self, job: &Job) -> Result<Answer, String> {
        let mut child =
            Child::spawn(ROLE, job).await.map_err(|error| format!("cannot start a child process: {error}"))?;
        let mut next = child.next::<Answer>(PATIENCE).await;
        let silent = format!("{} does not answer", self.folder().display());
        if matches!(next, Next::TimedOut) {
            self.report(Some(silent.clone()));
            next = child.next(KILL_AFTER).await;
        }
        child.kill();
        child.gone().await;
        let answer = match next {
            Next::Event(answer) => answer,
            Next::TimedOut => return Err(silent),
            Next::Ended => return Err("the child process that stores it ended without an answer".into()),
        };
        if self.read_from.as_ref() != Some(&answer.filesystem) {
            self.loaded = false;
        }
        self.daemon.update(|model| model.state_set_aside = answer.set_aside.clone());
        self.daemon.keeper.resolved_folder.send_replace(Some(answer.resolved_folder.clone().into()));
        answer.error.clone().map_or(Ok(answer), Err)
    }

    fn report(&self, error: Option<String>) {
        self.daemon.keeper.consulted.send_replace(true);
        let previous = self.daemon.update(|model| std::mem::replace(&mut model.state_error, error.clone()));
        match error {
            Some(error) if previous.as_ref() != Some(&error) => {
                tracing::error!("the state is not being stored: {error}")
            }
            None if previous.is_some() => tracing::info!("the state is being stored again"),
            _ => {}
        }
    }
}
