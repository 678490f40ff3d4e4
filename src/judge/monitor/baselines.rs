//! Replacing a target's baselines, and putting them back.

use super::memory::{Memory, Replaced};
use super::workload::{Definition, WorkloadMemory};
use crate::judge::track::Track;

/// Keeps for `undo` what a command at this time is about to replace.
pub fn set_aside(memory: &mut Memory, time: f64) {
    let baseline = |each: &WorkloadMemory| Some((each.definition.clone(), each.track.baseline.clone()?));
    memory.replaced = Some(Replaced {
        time,
        baselines: memory.workloads.iter().filter_map(baseline).collect(),
        heartbeat: memory.heartbeat.track.baseline.clone(),
        references: memory.references.clone(),
        home: memory.home.clone(),
    });
}

pub fn reset(memory: &mut Memory, time: f64) {
    if memory.has_baseline() {
        set_aside(memory, time);
    }
    for workload in &mut memory.workloads {
        workload.track = Track::default();
    }
    memory.heartbeat.track = Track::default();
    memory.references.accept_current();
    memory.home = None;
}

/// Swaps, so that an undo can be undone.
pub fn undo(memory: &mut Memory, time: f64) {
    let Some(mut earlier) = memory.replaced.take() else { return };
    set_aside(memory, time);
    for WorkloadMemory { definition, track, .. } in &mut memory.workloads {
        let is_its = |other: &Definition| {
            other == definition || matches!(&*definition, Definition::Spec(spec) if other.fits(spec))
        };
        let baseline =
            earlier.baselines.extract_if(.., |(other, _)| is_its(other)).next().map(|(_, baseline)| baseline);
        if baseline != track.baseline {
            *track = Track::with_baseline(baseline);
        }
    }
    for (definition, baseline) in earlier.baselines {
        memory.workloads.push(WorkloadMemory::new(definition, Track::with_baseline(Some(baseline))));
    }
    if earlier.heartbeat != memory.heartbeat.track.baseline {
        memory.heartbeat.track = Track::with_baseline(earlier.heartbeat);
    }
    earlier.references.observe(memory.references.current.clone());
    (memory.references, memory.home) = (earlier.references, earlier.home);
}

/// Of these targets, those whose baselines the latest command replaced. An undo is for them alone.
pub fn last_replaced<'a>(targets: &[&'a Memory]) -> Vec<&'a Memory> {
    let time = |target: &Memory| target.replaced.as_ref().map(|replaced| replaced.time);
    let latest = targets.iter().filter_map(|target| time(target)).reduce(f64::max);
    targets.iter().copied().filter(|target| latest.is_some() && time(target) == latest).collect()
}
