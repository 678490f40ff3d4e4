//! The disks' counters over the last half minute.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::time::Duration;

use crate::host::traffic::{OpenCounters, Reading, Span};

const STEP: Duration = Duration::from_secs(5);
const KEPT: Duration = Duration::from_secs(30);

pub struct Counters {
    disks: OpenCounters,
    /// At least `STEP` apart, oldest first.
    steps: VecDeque<Reading>,
}

impl Counters {
    pub fn new(folders: Vec<OsString>) -> Self {
        Self { disks: OpenCounters::in_sysfs(folders), steps: VecDeque::new() }
    }

    pub fn step_if_due(&mut self) {
        if self.steps.back().is_none_or(|step| step.at.elapsed() >= STEP) {
            self.steps.extend(self.disks.read());
        }
        while self.steps.get(1).is_some_and(|step| step.at.elapsed() >= KEPT) {
            self.steps.pop_front();
        }
    }

    /// Up to this moment, oldest first.
    pub fn spans(&self) -> Vec<Span> {
        let mut readings = Vec::from(self.steps.clone());
        readings.extend(self.disks.read());
        readings.windows(2).map(|pair| pair[1].since(pair[0])).collect()
    }
}
