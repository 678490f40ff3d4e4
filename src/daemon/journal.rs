//! What is waiting to be stored.

use super::tracked::Tracked;
use crate::judge::monitor::event::{Event, Time};
use crate::store::folder::{Changes, HOST};
use crate::store::format3::{FORMAT, HostFile, TargetFile};
use crate::store::history::{Entry, Line};
use crate::units::{KIB, MIB};

/// For each target. While the state folder does not answer, later events are left out of the history.
const MOST_WAITING_BYTES: usize = 256 * KIB as usize;
/// Of each of the history's two files, for each target.
const HISTORY_BYTES: u64 = 4 * MIB;
/// The first limit is never under that of this many targets, and the second never over.
const TYPICAL_TARGETS: usize = 8;

#[derive(Default)]
pub struct Journal {
    lines: String,
    pub set_aside: Vec<String>,
    pub stored_host: Option<HostFile>,
    history_bytes: u64,
    /// Of the lines that began the history's current file.
    head_bytes: u64,
}

/// What a save holds, so that it can be struck off, or be asked for again.
pub struct Pending {
    line_bytes: usize,
    target_files: Vec<String>,
    /// The files of the targets that it brings back in step.
    restored: Vec<String>,
    /// The places of those that it stores.
    pub incidents: Vec<usize>,
    host: HostFile,
    head_bytes: Option<u64>,
}

fn restored(target: &Tracked, now: Time, repeats: bool) -> String {
    Line::new(target.name(), now, Entry::restored(target.judge.memory.clone(), repeats)).text()
}

fn json(file: &impl serde::Serialize) -> String {
    serde_json::to_string(file).expect("the state has only text keys")
}

impl Journal {
    /// Gives the target's later events a state to begin from, if the history has none.
    pub fn bring_in_step(&mut self, target: &mut Tracked, now: Time) {
        if !target.is_in_step {
            self.lines.push_str(&restored(target, now, false));
            (target.is_in_step, target.needs_file) = (true, true);
        }
    }

    pub fn record(&mut self, target: &mut Tracked, now: Time, event: &Event, target_count: usize) {
        target.is_in_step &= self.lines.len() < MOST_WAITING_BYTES * target_count.max(TYPICAL_TARGETS);
        if target.is_in_step {
            self.lines.push_str(&Line::new(target.name(), now, Entry::Event(event.clone())).text());
        }
    }

    pub fn prepare(&mut self, targets: &mut [Tracked], host: HostFile, now: Time) -> (Changes, Pending) {
        let running = targets.iter().filter(|target| target.config.is_some()).count();
        let is_full = self.history_bytes >= self.head_bytes + HISTORY_BYTES * running.clamp(1, TYPICAL_TARGETS) as u64;
        let mut changes = Changes {
            set_aside: self.set_aside.clone(),
            lines: self.lines.clone(),
            new_history: is_full.then(String::new),
            ..Changes::default()
        };
        let (mut target_files, mut brought_in_step) = (Vec::new(), Vec::new());
        for target in targets {
            let is_running = target.config.is_some();
            if is_running && !target.is_in_step {
                changes.lines.push_str(&restored(target, now, false));
                brought_in_step.push(target.file.clone());
            }
            if let Some(head) = changes.new_history.as_mut().filter(|_| is_running) {
                head.push_str(&restored(target, now, true));
            }
            let is_due = is_full || !target.is_in_step || target.is_due_for_file();
            if target.needs_file || (is_running && is_due) {
                let mark = fastrand::u32(..);
                let file = TargetFile { format: FORMAT, mark, target: &target.judge.memory };
                changes.files.push((target.file.clone(), json(&file)));
                target_files.push(target.file.clone());
                // Another target may have its name by now.
                if is_running {
                    changes.lines.push_str(&Line::new(target.name(), now, Entry::Saved { mark }).text());
                }
                target.is_in_step = is_running;
                (target.needs_file, target.events_since_file) = (false, 0);
            }
        }
        if self.stored_host.as_ref() != Some(&host) {
            changes.files.push((HOST.into(), json(&host)));
        }
        let head_bytes = changes.new_history.as_ref().map(|head| head.len() as u64);
        (
            changes,
            Pending {
                line_bytes: self.lines.len(),
                target_files,
                restored: brought_in_step,
                incidents: Vec::new(),
                host,
                head_bytes,
            },
        )
    }

    pub fn saved(&mut self, pending: Pending, history_bytes: u64) {
        self.lines = self.lines.split_off(pending.line_bytes);
        self.set_aside.clear();
        (self.stored_host, self.history_bytes) = (Some(pending.host), history_bytes);
        self.head_bytes = pending.head_bytes.unwrap_or(self.head_bytes);
    }
}

impl Pending {
    pub fn failed(&self, targets: &mut [Tracked]) {
        for target in targets.iter_mut().filter(|target| self.target_files.contains(&target.file)) {
            target.needs_file = true;
            target.is_in_step &= !self.restored.contains(&target.file);
        }
    }
}
