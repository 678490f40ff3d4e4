//! Problems that show without a baseline.

use serde::{Deserialize, Serialize};

use super::settings::Change;
use crate::host::Switch;
use crate::host::disk::WriteCache;
use crate::host::storage::Storage;
use crate::probe::placement::Placement;
use crate::probe::run::{Reason, Run};
use crate::units;

/// Allows for timer error in a run of a few milliseconds.
const LINK_TOLERANCE: f64 = 1.05;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    NotMounted,
    ReadOnly,
    FilesystemErrors,
    OptionIgnored,
    BarriersOff,
    WriteCacheChanged,
    SyncWithoutFlush,
    NotBackedByDisk,
    NotDirect,
    AboveLinkSpeed,
    LinkDegraded,
    LowSpace,
    StorageReplaced,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub kind: Kind,
    pub target: String,
    /// What tells two findings of one kind apart: an option, a device or a mount point.
    pub subject: String,
    pub message: String,
}

struct Findings<'a> {
    target: &'a str,
    storage: &'a Storage,
    found: Vec<Finding>,
}

/// `runs` are the latest of each workload; `changes` are from the baseline's settings to today's.
pub fn find(target: &str, placement: &Placement, runs: &[&Run], changes: &[Change]) -> Vec<Finding> {
    let mut findings = Findings { target, storage: &placement.storage, found: Vec::new() };
    if let Some((mountpoint, refusal)) = placement.missing_mount.as_ref().zip(placement.refusal.as_ref()) {
        findings.add(Kind::NotMounted, mountpoint, refusal.message.clone());
    } else {
        findings.in_mount();
        findings.in_disks();
        runs.iter().for_each(|run| findings.in_run(run));
        changes.iter().for_each(|change| findings.in_change(change));
    }
    findings.found.sort_by_key(|finding| finding.kind);
    findings.found
}

impl Findings<'_> {
    fn add(&mut self, kind: Kind, subject: &str, message: String) {
        if !self.found.iter().any(|finding| finding.kind == kind && finding.subject == subject) {
            self.found.push(Finding { kind, target: self.target.into(), subject: subject.into(), message });
        }
    }

    fn add_for_mount(&mut self, kind: Kind, message: String) {
        self.add(kind, self.storage.mountpoint.as_deref().unwrap_or_default(), message);
    }

    fn in_mount(&mut self) {
        let storage = self.storage;
        if storage.has_option("ro") || storage.has_option("emergency_ro") {
            self.add_for_mount(Kind::ReadOnly, "the filesystem is read-only".into());
        }
        if let Some(count) = storage.filesystem_errors.filter(|count| *count > 0) {
            self.add_for_mount(Kind::FilesystemErrors, format!("ext4 has recorded {count} errors since its last fsck"));
        }
        for ignored in &storage.ignored_options {
            self.add(
                Kind::OptionIgnored,
                &ignored.option,
                format!("{} is not in effect: {}", ignored.option, ignored.why),
            );
        }
        let no_volatile_cache = storage.across_disks(|disk| disk.write_cache) == Some(WriteCache::Through.to_string());
        if storage.barriers == Switch::Off && !no_volatile_cache {
            let message = "barriers are off, so a sync does not flush the disk's cache: a power cut can lose synced writes or corrupt the filesystem";
            self.add_for_mount(Kind::BarriersOff, message.into());
        }
        if storage.is_memory() || storage.disks.iter().any(|disk| disk.is_memory()) {
            self.add_for_mount(
                Kind::NotBackedByDisk,
                "the target is in memory: nothing written to it survives a reboot".into(),
            );
        }
        if storage.has_option("data=journal") {
            self.add_for_mount(Kind::NotDirect, "with data=journal, ext4 serves O_DIRECT from the page cache".into());
        }
    }

    fn in_disks(&mut self) {
        let all_write_back = self.storage.across_disks(|disk| disk.write_cache) == Some(WriteCache::Back.to_string());
        for layer in
            self.storage.layers.iter().filter(|layer| all_write_back && layer.write_cache == Some(WriteCache::Through))
        {
            let message = format!(
                "{} is set to write through and passes no flush to its write-back disks: a power cut can lose synced writes",
                layer.name
            );
            self.add(Kind::WriteCacheChanged, &layer.name, message);
        }
        for disk in &self.storage.disks {
            let name = &disk.name;
            if (disk.write_cache, disk.device_cache) == (Some(WriteCache::Through), Some(WriteCache::Back)) {
                let message = format!(
                    "{name} has its write cache on, but the kernel is set to write through and sends it no flushes: a power cut can lose synced writes"
                );
                self.add(Kind::WriteCacheChanged, name, message);
            }
            if let Some((link, maximum)) = disk.link.as_ref().and_then(|link| Some((link, link.shortfall()?))) {
                let [now, best] = [link.negotiated, maximum]
                    .map(|speed| format!("{} ({})", link.bus.describe(speed), units::rate(link.bus.payload(speed))));
                self.add(
                    Kind::LinkDegraded,
                    name,
                    format!("{name} is linked at {now}, though part of its path can do {best}"),
                );
            }
        }
    }

    fn in_run(&mut self, run: &Run) {
        let message = || format!("{}: {}", run.workload, run.message.as_deref().unwrap_or_default());
        match run.reason {
            Reason::ReadOnly => self.add_for_mount(Kind::ReadOnly, message()),
            Reason::LowSpace | Reason::NoSpace => self.add_for_mount(Kind::LowSpace, message()),
            // The page cache is meant to serve buffered reads.
            Reason::ServedFromMemory if run.evidence.as_ref().is_some_and(|evidence| !evidence.direct) => {}
            Reason::DirectRefused | Reason::ServedFromMemory if !self.storage.is_memory() => {
                self.add_for_mount(Kind::NotDirect, message())
            }
            _ => {}
        }
        self.unflushed(run);
        self.above_link(run);
    }

    /// Only explicit syncs count: O_DSYNC may go out as FUA, which is safe with no flush.
    fn unflushed(&mut self, run: &Run) -> Option<()> {
        let syncs = run.timing.as_ref()?.sync.as_ref()?.count;
        let is_write_back = |name: &str| {
            self.storage.disks.iter().any(|disk| disk.name == name && disk.write_cache == Some(WriteCache::Back))
        };
        let written: Vec<_> = run
            .evidence
            .as_ref()?
            .disks
            .iter()
            .filter(|disk| disk.written_bytes > 0 && is_write_back(&disk.name))
            .collect();
        if written.iter().all(|disk| disk.flushes == Some(0)) {
            for disk in written {
                let message = format!(
                    "{} got no flush for {syncs} syncs of {}, though its cache is write back: a power cut can lose synced writes",
                    disk.name, run.workload
                );
                self.add(Kind::SyncWithoutFlush, &disk.name, message);
            }
        }
        Some(())
    }

    fn above_link(&mut self, run: &Run) -> Option<()> {
        let (ceiling, timing) = (self.storage.link_ceiling_bytes_per_second?, run.timing.as_ref()?);
        // SAS and PCIe carry both directions at once, but a mixed run's sum is still worth explaining
        // when the disks did not move it.
        let (application, device) = (timing.bytes_per_second(), run.device_bytes_per_second());
        let one_way = timing.read_bytes.max(timing.written_bytes) as f64 / timing.seconds;
        let from_cache = device.filter(|device| *device < 0.9 * application);
        if (if from_cache.is_some() { application } else { one_way }) <= ceiling * LINK_TOLERANCE {
            return None;
        }
        let explanation = match (from_cache, device) {
            (Some(device), _) => format!(
                "the disks moved {}, so {:.0}% never crossed the link and came from memory",
                units::rate(device),
                100.0 * (1.0 - device / application)
            ),
            (None, Some(device)) => format!(
                "the disks counted {}, so a cache on the host's side of the link answered, or the link is misreported",
                units::rate(device)
            ),
            (None, None) => "the disks' own counters are unknown".into(),
        };
        let message = format!(
            "{} saw {} over links that carry {}: {explanation}",
            run.workload,
            units::rate(application),
            units::rate(ceiling)
        );
        self.add_for_mount(Kind::AboveLinkSpeed, message);
        Some(())
    }

    fn in_change(&mut self, change: &Change) {
        let Change { setting, before, after } = change;
        let accept = "if that is meant, run `diskprobe baseline accept`";
        match setting.as_str() {
            "write_cache" => {
                let risk = if after.contains("through") {
                    "; the kernel sends no flushes now, which is safe only if the device's cache is off or protected"
                } else {
                    ""
                };
                let message = format!("the write cache was {before} and is {after}{risk}; {accept}");
                let changed = self
                    .storage
                    .disks
                    .iter()
                    .filter(|disk| disk.write_cache.is_some_and(|mode| mode.to_string() != *before));
                changed.for_each(|disk| self.add(Kind::WriteCacheChanged, &disk.name, message.clone()));
            }
            "disks" | "filesystem" => {
                let message = format!(
                    "the baseline was learnt on {setting} {before}, and the target is now on {after}; {accept}"
                );
                self.add(Kind::StorageReplaced, setting, message);
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::disk::Disk;
    use crate::probe::run::{DiskTraffic, Evidence, Latency, Timing};

    fn on(disk: Disk, barriers: Switch) -> Placement {
        let disks = vec![Disk { name: "sda".into(), ..disk }];
        let storage = Storage { disks, barriers, link_ceiling_bytes_per_second: Some(600e6), ..Storage::default() };
        Placement { storage, ..Placement::default() }
    }

    fn cached(write_cache: WriteCache, device_cache: WriteCache) -> Disk {
        Disk { write_cache: Some(write_cache), device_cache: Some(device_cache), ..Disk::default() }
    }

    fn one_second(read_mb: u64, written_mb: u64, syncs: Option<u64>, flushes: Option<u64>) -> Run {
        let (read_bytes, written_bytes) = (read_mb * 1_000_000, written_mb * 1_000_000);
        let sync = syncs.map(|count| Latency { count, ..Latency::default() });
        let disks = vec![DiskTraffic { name: "sda".into(), read_bytes: 0, written_bytes, flushes }];
        Run {
            workload: "clients".into(),
            timing: Some(Timing { seconds: 1.0, read_bytes, written_bytes, sync, ..Timing::default() }),
            evidence: Some(Evidence { disks, ..Evidence::default() }),
            ..Run::default()
        }
    }

    fn kinds(placement: &Placement, run: &Run) -> Vec<Kind> {
        find("t", placement, &[run], &[]).iter().map(|finding| finding.kind).collect()
    }

    #[test]
    fn a_sync_needs_a_flush_only_on_a_write_back_disk_that_counts_them() {
        use WriteCache::*;
        let unflushed = one_second(0, 10, Some(64), Some(0));
        assert_eq!(kinds(&on(cached(Back, Back), Switch::On), &unflushed), [Kind::SyncWithoutFlush]);
        assert_eq!(kinds(&on(cached(Through, Through), Switch::Off), &unflushed), []);
        assert_eq!(kinds(&on(cached(Through, Back), Switch::On), &unflushed), [Kind::WriteCacheChanged]);
        let (old_kernel, fua_writes) = (one_second(0, 10, Some(64), None), one_second(0, 10, None, Some(0)));
        assert_eq!(kinds(&on(cached(Back, Back), Switch::On), &old_kernel), []);
        assert_eq!(kinds(&on(cached(Back, Back), Switch::On), &fua_writes), []);
    }

    #[test]
    fn only_a_direct_read_from_memory_is_not_direct() {
        for (direct, expected) in [(true, &[Kind::NotDirect][..]), (false, &[])] {
            let run = Run {
                reason: Reason::ServedFromMemory,
                evidence: Some(Evidence { direct, ..Evidence::default() }),
                ..Run::default()
            };
            assert_eq!(kinds(&on(Disk::default(), Switch::On), &run), expected);
        }
    }

    #[test]
    fn a_layer_that_swallows_flushes_is_a_finding() {
        let tree = crate::host::tree::Tree::new();
        tree.device("sdb", "8:16", &[])
            .device("dm-0", "253:0", &["sdb"])
            .mounts(&["61 20 253:0 / /db rw - xfs /dev/dm-0 rw"]);
        let found = || kinds(&Placement { storage: tree.storage("/db"), ..Placement::default() }, &Run::default());
        assert_eq!(found(), []);
        tree.file("sys/block/dm-0/queue/write_cache", "write through");
        assert_eq!(found(), [Kind::WriteCacheChanged]);
    }

    #[test]
    fn faster_than_the_cable_is_explained_from_the_devices_bytes() {
        let found = find("t", &on(Disk::default(), Switch::On), &[&one_second(522, 362, None, Some(900))], &[]);
        assert_eq!(found[0].kind, Kind::AboveLinkSpeed);
        assert_eq!(
            found[0].message,
            "clients saw 884 MB/s over links that carry 600 MB/s: the disks moved 362 MB/s, so 59% never crossed the link and came from memory"
        );
        assert_eq!(kinds(&on(Disk::default(), Switch::On), &one_second(0, 590, None, Some(900))), []);
    }
}
