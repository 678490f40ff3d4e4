//! The targets that the model makes of its filesystems, and their budget.

use std::collections::HashMap;

use nix::unistd::geteuid;

use super::discovery::Discovery;
use super::model::Model;
use super::tracked::Tracked;
use crate::host::text::{self, printable};
use crate::judge::discover::{self, Candidate, Named, NotProbed};
use crate::judge::monitor::event::Event;
use crate::judge::watch::filesystem::{FilesystemStatus, Watched};
use crate::units::MIB;

impl Model {
    fn named(&self) -> Vec<Named<'_>> {
        let mut named = Vec::new();
        for config in self.config.named_targets() {
            let mut disks = Vec::new();
            // A block device is only read.
            if let Some(target) = self.target(&config.name).filter(|target| !target.judge.memory.is_block_device) {
                let (device, filesystems) = (self.discovery.device_of(target), &self.discovery.watch.filesystems);
                let own = filesystems.iter().find(|each| Some(&*each.listed.mount.device) == device);
                disks.extend(own.iter().flat_map(|own| own.disks()).cloned());
                disks.extend(target.storage().data_disks().iter().map(|disk| disk.counted_as().clone()));
            }
            named.push(Named { name: &config.name, path: text::from_path(&config.path), disks });
        }
        named
    }

    fn candidate<'a>(&'a self, filesystem: &'a Watched) -> Candidate<'a> {
        let site = self.discovery.surveyed(filesystem).map(|surveyed| &surveyed.site);
        let is_there = |target: &&Tracked| site.is_some_and(|site| site.path == target.judge.memory.spec.path);
        let mut targets = self.targets.iter().filter(is_there);
        Candidate {
            filesystem,
            holds_state: self.discovery.holds_state(filesystem),
            site,
            is_learnt: targets.clone().any(|target| target.judge.memory.has_baseline()),
            is_running: targets.any(Tracked::is_discovered),
        }
    }

    /// Puts the discovered targets in the config. True if they are others than it had.
    pub fn choose_targets(&mut self) -> bool {
        self.discovery.not_probed.clear();
        let Some(terms) = self.config.discovery_terms(geteuid().as_raw()) else { return false };
        let filesystems = &self.discovery.watch.filesystems;
        let candidates = Vec::from_iter(filesystems.iter().map(|filesystem| self.candidate(filesystem)));
        let answers = discover::choose(&candidates, &self.named(), terms);
        let targets = self.config.targets_with(&Vec::from_iter(answers.iter().flatten()));
        let refused = filesystems.iter().zip(answers);
        let not_probed = refused.filter_map(|(each, answer)| Some((each.mountpoint().to_owned(), answer.err()?)));
        self.discovery.not_probed = not_probed.collect();
        let has_changed = targets != self.config.targets;
        self.config.targets = targets;
        has_changed
    }

    /// Takes up the targets that `choose_targets` chose.
    pub fn take_up_discovered(&mut self) {
        let (now, before) = ((self.clock)(), Vec::from_iter(self.running().map(|target| target.name().to_owned())));
        // An operator who has paused every target wants no writes on this host.
        let are_all_paused = self.running().all(Tracked::is_paused);
        let pause = self.running().next().and_then(|target| target.judge.memory.holds.pause_command(now));
        self.take_up_targets();
        for name in before.iter().filter(|name| self.target(name).is_none()) {
            let why = self.discovery.not_probed.get(name).map_or("it is not mounted".into(), NotProbed::to_string);
            tracing::warn!(target = name, "no longer probed: {}", printable(&why));
        }
        let mut new = Vec::from_iter(self.running().map(|target| target.name().to_owned()));
        new.retain(|name| !before.contains(name));
        for name in &new {
            tracing::info!(target = name, "discovered");
        }
        if let Some(pause) = pause
            && are_all_paused
        {
            let _ = self.command(new, pause);
        }
    }

    /// Gives each discovered target what it has spent and an equal part of the rest, so that together they keep to
    /// one budget while targets come and go.
    pub fn allot_budget(&mut self) {
        let now = (self.clock)();
        let spent =
            |target: &Tracked| target.judge.memory.ledgers(now).iter().map(|ledger| ledger.spent()).sum::<u64>();
        let has_left =
            |target: &Tracked| target.config.is_none() && target.judge.memory.sharing.allotted_bytes.is_some();
        let by_all: u64 = self.targets.iter().filter(|each| each.is_discovered() || has_left(each)).map(spent).sum();
        let sharers = self.running().filter(|target| target.is_discovered()).count().max(1) as u64;
        for index in 0..self.running().count() {
            let target = &self.targets[index];
            let budget = target.judge.memory.spec.write_budget;
            let part = spent(target) + budget.saturating_sub(by_all) / sharers;
            // In whole MiB, so that it is seldom news.
            let part = if part < budget { part - part % MIB } else { budget };
            self.apply(index, now, Event::Allotted { bytes: target.is_discovered().then_some(part) });
        }
    }

    pub fn filesystems(&self) -> Vec<FilesystemStatus> {
        let Discovery { watch, not_probed, .. } = &self.discovery;
        let mut targets = HashMap::new();
        for target in self.running() {
            if let Some(device) = self.discovery.device_of(target) {
                targets.entry(device).or_insert(target.name());
            }
        }
        let user = geteuid().as_raw();
        let status = |filesystem: &Watched| {
            let target = targets.get(&*filesystem.listed.mount.device).map(|name| name.to_string());
            let why = match self.config.pattern() {
                Some(_) => not_probed.get(filesystem.mountpoint()).cloned().unwrap_or(NotProbed::NoAnswer),
                None => discover::ruled_out(filesystem, false).unwrap_or(NotProbed::Off),
            };
            let not_probed = target.is_none().then(|| why.advice(user));
            FilesystemStatus { target, not_probed, ..filesystem.status(&watch.meters) }
        };
        watch.filesystems.iter().map(status).collect()
    }
}
