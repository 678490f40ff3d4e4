//! The targets that `discover.probe` makes, and how they share one budget.

use std::time::Duration;

use super::{Config, MOST_TARGETS, Target};
use crate::judge::discover::{Choice, Terms};
use crate::judge::monitor::spec::{HeartbeatSpec, TargetSpec};
use crate::probe::budget::{PAGE_BYTES, ROUTINE_SHARE};
use crate::units::DAY;

impl Config {
    pub fn pattern(&self) -> Option<&Target> {
        self.discover.as_ref()?.pattern.as_ref()
    }

    pub fn named_targets(&self) -> impl Iterator<Item = &Target> {
        self.targets.iter().filter(|target| !target.is_discovered)
    }

    /// What a new target writes until its first verdict.
    fn first_bytes(&self, target: &Target) -> u64 {
        target.scratch_bytes() + self.thresholds.learning_runs as u64 * target.bytes_per_round()
    }

    /// None unless `discover.probe` is set. Each target must have half of its share left once it has a verdict.
    pub fn discovery_terms(&self, user: u32) -> Option<Terms> {
        let pattern = self.pattern()?;
        let affordable = (pattern.write_budget / (2 * self.first_bytes(pattern))).max(1) as usize;
        Some(Terms {
            user,
            file_size: pattern.limits.file_size,
            min_free: pattern.limits.min_free,
            most_targets: affordable.min(MOST_TARGETS - self.named_targets().count()),
            may_begin: true,
        })
    }

    /// How many times rarer rounds and beats must be for so many targets to last the day on one budget. A shorter
    /// interval than the default is the user's own doing.
    fn spacing(&self, pattern: &Target, targets: usize) -> u32 {
        if self.interval < TargetSpec::DEFAULT_INTERVAL {
            return 1;
        }
        let beats = pattern.heartbeat.map_or(0.0, |heartbeat| DAY.div_duration_f64(heartbeat.period));
        let daily = DAY.div_duration_f64(self.interval) * pattern.bytes_per_round() as f64 + beats * PAGE_BYTES as f64;
        let share = ROUTINE_SHARE * pattern.write_budget as f64 / targets as f64;
        let left = (share - self.first_bytes(pattern) as f64).max(share / 3.0);
        ((daily / left).ceil() as u32).clamp(1, DAY.div_duration_f64(self.interval) as u32)
    }

    /// The targets that it names, and then these.
    pub fn targets_with(&self, choices: &[&Choice]) -> Vec<Target> {
        let mut targets = Vec::from_iter(self.named_targets().cloned());
        let Some(pattern) = self.pattern() else { return targets };
        let spacing = self.spacing(pattern, choices.len().max(1));
        let spaced = |period: Duration| period.saturating_mul(spacing);
        for choice in choices {
            let mut target = pattern.clone();
            (target.name, target.path) = (choice.mountpoint.clone(), choice.path.clone().into());
            target.mountpoint = (!choice.is_state_folder).then(|| choice.mountpoint.clone());
            (target.interval, target.limits.file_size) = (spaced(pattern.interval), choice.file_size);
            target.limits.is_unasked = !choice.is_state_folder;
            target.heartbeat = pattern.heartbeat.map(|beats| HeartbeatSpec { period: spaced(beats.period), ..beats });
            targets.push(target);
        }
        targets
    }
}
