//! Today's settings, and the earlier ones that they are held against.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::changes::{Change, Settings};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct References {
    pub current: Settings,
    /// Suspects are the changes from these. They follow a change once it has been healthy for long enough.
    pub normal: Settings,
    /// Findings are the changes from these. Good speed says nothing of durability, so only a command moves them.
    pub accepted: Settings,
    /// By setting, how long the target has been healthy since it changed. Absent until it has been at all.
    pub healthy_seconds: BTreeMap<String, f64>,
}

impl References {
    /// Returns what differs from the last settings.
    pub fn observe(&mut self, mut settings: Settings) -> Vec<Change> {
        let changes = self.current.changes_to(&settings);
        self.healthy_seconds.retain(|name, _| changes.iter().all(|change| change.setting != *name));
        settings.complete_from(&self.current);
        self.normal.complete_from(&settings);
        self.accepted.complete_from(&settings);
        self.current = settings;
        changes
    }

    pub fn accept_current(&mut self) {
        (self.normal, self.accepted) = (self.current.clone(), self.current.clone());
        self.healthy_seconds.clear();
    }

    pub fn changes(&self) -> Vec<Change> {
        self.normal.changes_to(&self.current)
    }

    pub fn unaccepted_changes(&self) -> Vec<Change> {
        self.accepted.changes_to(&self.current)
    }

    /// The changes that the target has not been healthy with for so long.
    pub fn unjudged_changes(&self, seconds: f64) -> Vec<Change> {
        self.changes().into_iter().filter(|change| !self.has_been_healthy_with(change, seconds)).collect()
    }

    pub fn has_been_healthy_with(&self, change: &Change, seconds: f64) -> bool {
        self.healthy_seconds.get(&change.setting).is_some_and(|healthy| *healthy >= seconds)
    }

    /// Counts healthy time, and returns the changes that it has made normal.
    pub fn add_healthy_time(&mut self, seconds: f64, adopt_after_seconds: f64) -> Vec<Change> {
        let mut changes = self.changes();
        changes.dedup_by(|a, b| a.setting == b.setting);
        for change in &changes {
            *self.healthy_seconds.entry(change.setting.clone()).or_default() += seconds;
        }
        changes.retain(|change| self.has_been_healthy_with(change, adopt_after_seconds));
        for change in &changes {
            self.normal.take_from(&self.current, &change.setting);
            self.healthy_seconds.remove(&change.setting);
        }
        changes
    }
}
