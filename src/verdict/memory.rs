//! All that is remembered about one target: its tracks, the settings behind them, and what has happened.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use super::baseline::Sample;
use super::detector::{Context, State, Thresholds, Track};
use super::settings::{Change, Settings};
use super::suspects::{self, Movement};
use crate::probe::workload::Workload;

const EVENTS_KEPT: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum EventKind {
    Boot,
    Change,
    Verdict,
    Operator,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub time: f64,
    pub kind: EventKind,
    pub message: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    tracks: BTreeMap<String, Tracked>,
    pub learnt_under: Settings,
    /// The latest settings under which every workload was healthy.
    healthy_under: Settings,
    current: Settings,
    boot_id: Option<String>,
    pub events: VecDeque<Event>,
    /// Events that the log has not had yet.
    #[serde(skip)]
    pub unlogged: Vec<Event>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Tracked {
    definition: String,
    track: Track,
}

impl Memory {
    pub fn track(&self, workload: &Workload) -> Option<&Track> {
        self.tracks
            .get(&workload.name)
            .filter(|tracked| tracked.definition == workload.describe())
            .map(|tracked| &tracked.track)
    }

    pub fn note(&mut self, time: f64, kind: EventKind, message: String) {
        if self.events.len() >= EVENTS_KEPT {
            self.events.pop_front();
        }
        self.events.push_back(Event { time, kind, message });
        self.unlogged.extend(self.events.back().cloned());
    }

    /// True if the verdicts are for this boot.
    pub fn has_seen_boot(&self, boot_id: Option<&String>) -> bool {
        boot_id.is_none() || self.boot_id.as_ref() == boot_id
    }

    /// Takes in the settings that the next runs will have. True if they, or the boot, are new.
    pub fn observe_settings(&mut self, mut settings: Settings, boot_id: Option<&String>, time: f64) -> bool {
        let rebooted = self.boot_id.is_some() && !self.has_seen_boot(boot_id);
        self.boot_id = boot_id.cloned().or(self.boot_id.take());
        if rebooted {
            self.note(time, EventKind::Boot, format!("booted kernel {}", settings.get("kernel").unwrap_or("unknown")));
        }
        let changes = self.current.changes_to(&settings);
        for Change { setting, before, after } in &changes {
            self.note(time, EventKind::Change, format!("{setting} {before} -> {after}"));
        }
        let is_new = rebooted || !changes.is_empty();
        if is_new {
            self.tracks.values_mut().for_each(|tracked| tracked.track.start_judging(!changes.is_empty()));
        }
        settings.complete_from(&self.current);
        self.current = settings;
        if self.tracks.values().all(|tracked| tracked.track.baseline.is_none()) {
            self.adopt_settings();
        }
        self.learnt_under.complete_from(&self.current);
        is_new
    }

    fn adopt_settings(&mut self) {
        (self.learnt_under, self.healthy_under) = (self.current.clone(), self.current.clone());
    }

    pub fn observe_run(
        &mut self,
        workload: &Workload,
        sample: Sample,
        thresholds: Thresholds,
        floor: Option<f64>,
        time: f64,
    ) {
        if self.track(workload).is_none() {
            let fresh = Tracked { definition: workload.describe(), track: Track::default() };
            if self.tracks.insert(workload.name.clone(), fresh).is_some() {
                self.note(time, EventKind::Operator, format!("{} was redefined, and is learnt again", workload.name));
            }
        }
        let uncleared = self.healthy_under.changes_to(&self.current);
        let cause_known = uncleared.iter().any(|change| suspects::decides_speed(change, workload.writes()));
        let Some(Tracked { track, .. }) = self.tracks.get_mut(&workload.name) else { return };
        let before = track.state;
        track.observe(sample, &Context { thresholds, floor, cause_known });
        if track.state != before {
            let message = format!("{} {before} -> {}", workload.name, track.state);
            self.note(time, EventKind::Verdict, message);
        }
    }

    /// Clears the changes so far if every workload has been judged healthy with them.
    pub fn end_round(&mut self, workloads: &[Workload]) {
        let mut judged =
            workloads.iter().filter_map(|workload| self.track(workload)).filter(|track| track.baseline.is_some());
        if judged.all(|track| track.state == State::Healthy && !track.judging) {
            self.healthy_under = self.current.clone();
        }
    }

    pub fn accept(&mut self, time: f64) {
        self.tracks.values_mut().for_each(|tracked| tracked.track.accept());
        self.adopt_settings();
        self.note(time, EventKind::Operator, "the recent runs were accepted as the baseline".into());
    }

    pub fn reset(&mut self, time: f64) {
        self.tracks.clear();
        self.adopt_settings();
        self.note(time, EventKind::Operator, "the baseline was reset".into());
    }

    /// From the baseline's settings to today's.
    pub fn changes(&self) -> Vec<Change> {
        self.learnt_under.changes_to(&self.current)
    }

    pub fn cleared_changes(&self) -> Vec<Change> {
        self.learnt_under.changes_to(&self.healthy_under)
    }

    pub fn movements(&self, workloads: &[Workload]) -> Vec<Movement> {
        let movement = |workload: &Workload| {
            let track = self.track(workload)?;
            let (before, after) = (track.baseline.as_ref()?.typical, track.recent().or(track.before_judging)?);
            Some(Movement {
                workload: workload.name.clone(),
                writes: workload.writes(),
                state: track.state,
                before,
                after,
            })
        };
        workloads.iter().filter_map(movement).collect()
    }
}
