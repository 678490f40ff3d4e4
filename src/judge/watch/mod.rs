//! The state of each filesystem of a host, from the counters of the applications' own I/O.

pub mod filesystem;
pub mod meter;
mod nfs;
pub mod stack;
pub mod waits;

use std::collections::HashMap;
use std::time::Duration;

use self::filesystem::{Condition, Facts, Watched, nfs_meter, stall_limit_seconds};
use self::meter::Meters;
use self::nfs::Unanswered;
use super::monitor::event::Time;
use crate::host::activity::{self, Activity};
use crate::host::inventory::Filesystem;

/// Waits are judged in spans of half of `stall_after`, and of this at most.
const LONGEST_SPAN_SECONDS: f64 = 10.0;

#[derive(Debug, Default)]
pub struct Watch {
    /// In the order of their mount points.
    pub filesystems: Vec<Watched>,
    pub meters: Meters,
    /// By meter.
    nfs: HashMap<String, Unanswered>,
    /// Meters for the targets, which may be on no watched filesystem.
    of_targets: Vec<String>,
    span_began: f64,
}

impl Watch {
    pub fn take_listing(&mut self, listing: Vec<Filesystem>) {
        let mut known = std::mem::take(&mut self.filesystems);
        for listed in listing {
            self.filesystems.push(match known.iter().position(|each| each.listed.is_same(&listed)) {
                Some(index) => Watched { listed, ..known.swap_remove(index) },
                None => Watched::new(listed),
            });
        }
        self.nfs.retain(|meter, _| self.filesystems.iter().any(|each| nfs_meter(&each.listed) == *meter));
        self.want_meters();
    }

    pub fn keep_only(&mut self, is_wanted: impl Fn(&Filesystem) -> bool) {
        self.take_listing(self.filesystems.iter().map(|each| each.listed.clone()).filter(is_wanted).collect());
    }

    pub fn take_facts(&mut self, listed: &Filesystem, facts: Facts) {
        let Some(filesystem) = self.filesystems.iter_mut().find(|each| each.listed.is_same(listed)) else { return };
        let has_other_devices = filesystem.stacks != facts.stacks;
        filesystem.take_facts(facts);
        if has_other_devices {
            self.want_meters();
        }
    }

    fn want_meters(&mut self) {
        let of_filesystems = self.filesystems.iter().flat_map(|each| &each.stacks).flat_map(|stack| &stack.all);
        self.meters.want(of_filesystems.chain(&self.of_targets));
    }

    pub fn count_for_targets(&mut self, names: Vec<String>) {
        self.of_targets = names;
        self.want_meters();
    }

    pub fn has_nfs(&self) -> bool {
        self.filesystems.iter().any(|each| each.listed.is_nfs())
    }

    pub fn count_disks(&mut self, diskstats: &str, uptime: f64) {
        for (name, fields) in activity::devices(diskstats) {
            self.meters.observe(name, uptime, || Activity::parse(fields));
        }
    }

    pub fn count_nfs(&mut self, mountstats: &str, uptime: f64) {
        let by_mountpoint = HashMap::<_, _>::from_iter(crate::host::nfs::parse(mountstats));
        let mut by_meter = HashMap::new();
        for listed in self.filesystems.iter().map(|each| &each.listed).filter(|listed| listed.is_nfs()) {
            let counters = listed.own_mountpoint.as_ref().and_then(|mountpoint| by_mountpoint.get(mountpoint));
            by_meter.extend(counters.map(|counters| (nfs_meter(listed), counters)));
        }
        for (meter, counters) in by_meter {
            let activity = self.nfs.entry(meter.clone()).or_default().activity(counters);
            self.meters.observe(&meter, uptime, || Some(activity));
        }
    }

    /// Returns the places of the filesystems whose condition has changed.
    pub fn judge(&mut self, now: Time, stall_after: Duration) -> Vec<usize> {
        let span_has_ended = now.uptime - self.span_began >= LONGEST_SPAN_SECONDS.min(stall_after.as_secs_f64() / 2.0);
        if span_has_ended {
            self.span_began = now.uptime;
            self.meters.end_spans(now.uptime);
        }
        let is_any_stuck = self.meters.longest_stuck_seconds() >= stall_limit_seconds(stall_after);
        let mut changed = Vec::new();
        for (index, filesystem) in self.filesystems.iter_mut().enumerate() {
            if span_has_ended {
                filesystem.end_span(&self.meters);
            }
            // This runs every second, for hundreds.
            let may_change = span_has_ended || is_any_stuck || filesystem.condition == Condition::Stalled;
            if may_change && filesystem.judge(&self.meters, stall_after, now.unix) {
                changed.push(index);
            }
        }
        changed
    }
}
