//! The state folder.
//!
//! `state.json` holds all that must survive a restart, with a `format` number. It is written to a
//! temporary name, synced and renamed, so a crash leaves the old file or the new one. A file that does not
//! parse, or is newer than this binary, is renamed aside and never overwritten. `runs.jsonl` is a log of
//! runs that nothing depends on: it is not synced, and a torn line in it is passed over.

pub mod folder;
pub mod history;

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::host::kmsg::LogLine;
use crate::probe::budget::{BootClock, Ledger};
use crate::probe::placement::Home;
use crate::verdict::memory::Memory;

const FORMAT: u64 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct State {
    format: u64,
    /// By name. A target that leaves the config keeps its entry, in case it comes back.
    pub targets: BTreeMap<String, TargetState>,
    /// The log's ring may have wrapped by the time the daemon restarts.
    pub kernel_log: Vec<LogLine>,
    pub kernel_log_boot_id: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TargetState {
    pub memory: Memory,
    pub ledger: Ledger,
    pub home: Option<Home>,
    pub pause: Option<Pause>,
    /// Within its boot a pause ends by this, which no step of the wall clock moves.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pause_ends: Option<BootClock>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    /// Unix seconds; none for "until resumed".
    pub until: Option<f64>,
}

impl TargetState {
    pub fn pause_for(&mut self, duration: Option<Duration>, now: f64, boot: BootClock) {
        self.pause = Some(Pause { until: duration.map(|duration| now + duration.as_secs_f64()) });
        self.pause_ends = duration.filter(|_| !boot.boot_id.is_empty()).map(|duration| BootClock {
            uptime_seconds: boot.uptime_seconds.saturating_add(duration.as_secs_f64().ceil() as u64),
            ..boot
        });
    }

    pub fn active_pause(&self, now: f64, boot: &BootClock) -> Option<Pause> {
        self.pause.filter(|pause| match &self.pause_ends {
            Some(ends) if ends.boot_id == boot.boot_id => boot.uptime_seconds <= ends.uptime_seconds,
            _ => pause.until.is_none_or(|until| now < until),
        })
    }
}

impl Default for State {
    fn default() -> Self {
        Self { format: FORMAT, targets: BTreeMap::new(), kernel_log: Vec::new(), kernel_log_boot_id: None }
    }
}

impl State {
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u64,
        }
        let corrupt = |error| format!("it is corrupt: {error}");
        match serde_json::from_slice::<Versioned>(bytes).map_err(corrupt)?.format {
            FORMAT => serde_json::from_slice(bytes).map_err(corrupt),
            other => Err(format!("it has format {other}, and this version reads format {FORMAT}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_opens_whole() {
        let sample = include_bytes!("../../tests/data/state-format-1.json");
        let reread = serde_json::to_value(State::parse(sample).unwrap()).unwrap();
        assert_eq!(reread, serde_json::from_slice::<serde_json::Value>(sample).unwrap());
    }
}
