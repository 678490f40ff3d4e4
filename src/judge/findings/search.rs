//! Where findings come from: the mount, the disks, the runs and the changed settings.

use super::finding::{Finding, Kind, Problem, is_partly_from_memory};
use crate::host::Switch;
use crate::host::disk::{Disk, WriteCache};
use crate::host::stack::Layer;
use crate::host::storage::Storage;
use crate::judge::explain::changes::Change;
use crate::judge::explain::settings::ActsOn;
use crate::probe::placement::Placement;
use crate::probe::run::{Reason, Run};

/// Allows for timer error in a run of a few milliseconds.
const LINK_TOLERANCE: f64 = 1.05;

/// Mount options with which a sync returns at once, each with its filesystem.
const SYNCLESS_OPTIONS: [(&str, &str); 4] =
    [("overlay", "volatile"), ("overlay", "fsync=volatile"), ("cifs", "nostrictsync"), ("smb3", "nostrictsync")];
/// With these, ZFS's log and its transactions stay in the disks' caches.
const SYNCLESS_ZFS_PARAMETERS: [&str; 2] = ["zfs_nocacheflush", "zil_nocacheflush"];

/// `runs` are the latest of each workload; `changes` are from the accepted settings to today's.
pub fn find(placement: &Placement, runs: &[&Run], changes: &[Change]) -> Vec<Finding> {
    if let Some((mountpoint, refusal)) = placement.missing_mount.as_ref().zip(placement.refusal.as_ref()) {
        let (why, has_left_home) = (refusal.message.clone(), placement.has_left_home);
        return vec![about(mountpoint, Problem::NotMounted { why, has_left_home })];
    }
    let storage = &placement.storage;
    let of_runs = runs
        .iter()
        .flat_map(|run| [refusal_of(run, placement), above_link(run, storage), unwritten(run, storage)])
        .flatten();
    let mountpoint = storage.mountpoint.as_deref().unwrap_or_default();
    let ignored = storage.ignored_options.iter().map(|each| about(&each.option, Problem::OptionIgnored(each.clone())));
    let all = (in_mount(storage).chain(of_runs).map(|problem| about(mountpoint, problem)))
        .chain(ignored)
        .chain(in_caches(storage))
        .chain(in_devices(storage))
        .chain(runs.iter().flat_map(|run| unflushed(run, storage)))
        .chain(changes.iter().flat_map(|change| in_change(change, storage)));
    let mut found: Vec<Finding> = Vec::new();
    for finding in all {
        if !found.iter().any(|earlier| earlier.kind() == finding.kind() && earlier.subject == finding.subject) {
            found.push(finding);
        }
    }
    found.sort_by_key(Finding::kind);
    found
}

/// Nobody named this mount as one to write to, so read-only is wrong only against fstab or its own past.
pub fn of_unnamed_mount(storage: &Storage, was_writable: bool) -> Vec<Finding> {
    let is_asked_to_be = storage.fstab_options.as_ref().is_some_and(|options| !options.contains(&"ro".into()));
    let should_be_writable = was_writable || is_asked_to_be || storage.has_option("emergency_ro");
    let mut found = find(&Placement { storage: storage.clone(), ..Placement::default() }, &[], &[]);
    found.retain(|finding| should_be_writable || finding.kind() != Kind::ReadOnly);
    found
}

fn about(subject: &str, problem: Problem) -> Finding {
    Finding { subject: subject.into(), problem }
}

pub fn is_read_only(storage: &Storage) -> bool {
    storage.has_option("ro") || storage.has_option("emergency_ro")
}

fn in_mount(storage: &Storage) -> impl Iterator<Item = Problem> {
    let is_through = |disk: &Disk| disk.write_cache == Some(WriteCache::Through);
    let needs_flushes = storage.disks.is_empty() || !storage.disks.iter().all(is_through);
    // A mapping such as verity's is made so, and an error does not make one so.
    let is_read_only_by_design = storage.is_fstype(&["erofs", "squashfs"])
        || storage.layers.first().is_some_and(|top| top.is_read_only && ["crypt", "dm"].contains(&&*top.kind));
    let problems = [
        (is_read_only(storage) && !is_read_only_by_design).then_some(Problem::ReadOnly),
        storage.filesystem_errors.filter(|count| *count > 0).map(|count| Problem::FilesystemErrors { count }),
        (storage.barriers == Switch::Off && needs_flushes).then_some(Problem::BarriersOff),
        syncless_switch(storage).map(Problem::SyncsDisabled),
        (storage.is_memory() || storage.disks.iter().any(|disk| disk.is_memory())).then_some(Problem::InMemory),
        storage.has_option("data=journal").then_some(Problem::JournalledData),
        storage.degraded_pool.clone().map(|why| Problem::PoolDegraded { why }),
    ];
    problems.into_iter().flatten()
}

fn syncless_switch(storage: &Storage) -> Option<&'static str> {
    let option =
        SYNCLESS_OPTIONS.iter().find(|(fstype, option)| storage.is_fstype(&[fstype]) && storage.has_option(option));
    let of_zfs = storage.module_parameters.get("zfs");
    let is_set = |name: &&str| of_zfs.and_then(|all| all.get(*name)).is_some_and(|value| value == "1");
    option.map(|(_, option)| *option).or(SYNCLESS_ZFS_PARAMETERS.into_iter().find(is_set))
}

/// What is never written needs no flush.
fn in_caches(storage: &Storage) -> Vec<Finding> {
    if is_read_only(storage) || storage.layers.first().is_some_and(|top| top.is_read_only) {
        return Vec::new();
    }
    let drops_flushes = |layer: &&Layer| {
        layer.write_cache == Some(WriteCache::Through)
            && !layer.is_read_only
            && storage.disks_under(layer).any(|disk| disk.write_cache == Some(WriteCache::Back))
    };
    let is_misjudged =
        |disk: &&Disk| (disk.write_cache, disk.device_cache) == (Some(WriteCache::Through), Some(WriteCache::Back));
    let layers =
        storage.layers.iter().filter(drops_flushes).map(|layer| about(&layer.name, Problem::LayerDropsFlushes));
    let disks = storage.disks.iter().filter(is_misjudged).map(|disk| about(&disk.name, Problem::CacheGetsNoFlushes));
    layers.chain(disks).collect()
}

fn in_devices(storage: &Storage) -> impl Iterator<Item = Finding> {
    let links = storage.disks.iter().filter_map(|disk| {
        let link = disk.link.clone()?;
        Some(about(&disk.name, Problem::LinkDegraded { maximum: link.shortfall()?, link }))
    });
    let arrays = storage.layers.iter().filter_map(|layer| {
        let missing = layer.md_missing_disks.filter(|count| *count > 0)?;
        let is_rebuilding = matches!(layer.md_sync.as_deref(), Some("recover" | "reshape"));
        Some(about(&layer.name, Problem::ArrayDegraded { level: layer.kind.clone(), missing, is_rebuilding }))
    });
    let errors =
        storage.device_errors.iter().map(|errors| about(&errors.device, Problem::DeviceErrors(errors.clone())));
    links.chain(arrays).chain(errors)
}

fn refusal_of(run: &Run, placement: &Placement) -> Option<Problem> {
    let storage = &placement.storage;
    // The page cache is meant to serve buffered reads.
    let is_buffered = run.evidence.as_ref().is_some_and(|evidence| !evidence.direct);
    let kind = match run.reason {
        Reason::ReadOnly if placement.is_sandboxed => {
            return Some(Problem::Sandboxed { path: placement.location.path.clone() });
        }
        Reason::ReadOnly => Kind::ReadOnly,
        Reason::LowSpace | Reason::NoSpace => Kind::LowSpace,
        Reason::DirectRefused | Reason::ServedFromMemory if !storage.is_memory() && !is_buffered => Kind::NotDirect,
        _ => return None,
    };
    Some(Problem::RunRefused { kind, workload: run.workload.clone(), why: run.message.clone().unwrap_or_default() })
}

/// Only explicit syncs count: O_DSYNC may go out as FUA, which is safe with no flush.
fn unflushed(run: &Run, storage: &Storage) -> Vec<Finding> {
    let syncs = run.timing.as_ref().and_then(|timing| timing.sync.as_ref());
    let Some((syncs, evidence)) = syncs.zip(run.evidence.as_ref()) else { return Vec::new() };
    // A log's flushes say nothing of the data's disks, and it may do without them by FUA.
    let data_disks = storage.data_disks();
    let is_write_back = |name: &str| {
        data_disks.iter().any(|disk| disk.counted_as() == name && disk.write_cache == Some(WriteCache::Back))
    };
    let written = || evidence.disks.iter().filter(|disk| disk.written_bytes > 0 && is_write_back(&disk.name));
    if written().any(|disk| disk.flushes != Some(0)) {
        return Vec::new();
    }
    let problem = Problem::SyncWithoutFlush { workload: run.workload.clone(), syncs: syncs.count };
    written().map(|disk| about(&disk.name, problem.clone())).collect()
}

/// As under a filter of system calls. Only where every device that a write can go to is known, and counts it.
fn unwritten(run: &Run, storage: &Storage) -> Option<Problem> {
    let (timing, evidence) = (run.timing.as_ref()?, run.evidence.as_ref()?);
    let counts = |disk: &Disk| {
        let iostats =
            storage.layer(disk.counted_as()).and_then(|layer| layer.attributes.get("queue.iostats")?.as_deref());
        iostats == Some("1")
    };
    let is_all_counted = matches!(storage.fstype.as_deref(), Some("ext4" | "xfs" | "btrfs"))
        && storage.disks.iter().all(counts)
        && !storage.options.iter().any(|option| option.starts_with("dax"));
    let is_unwritten = !evidence.disks.is_empty() && evidence.disks.iter().all(|disk| disk.written_bytes == 0);
    let syncs = timing.sync.as_ref().filter(|_| timing.written_bytes > 0 && is_all_counted && is_unwritten)?.count;
    Some(Problem::SyncWritesNothing { workload: run.workload.clone(), syncs })
}

fn above_link(run: &Run, storage: &Storage) -> Option<Problem> {
    let (ceiling, timing) = (storage.link_ceiling_bytes_per_second?, run.timing.as_ref()?);
    let (application, device) = (timing.bytes_per_second(), run.device_bytes_per_second());
    // SAS and PCIe carry both directions at once, but a mixed run's sum is still worth explaining
    // when the disks did not move it.
    let one_way = timing.read_bytes.max(timing.written_bytes) as f64 / timing.seconds;
    let claimed =
        if device.is_some_and(|device| is_partly_from_memory(application, device)) { application } else { one_way };
    (claimed > ceiling * LINK_TOLERANCE).then(|| Problem::AboveLinkSpeed {
        workload: run.workload.clone(),
        application,
        device,
        ceiling,
    })
}

pub fn in_change(change: &Change, storage: &Storage) -> Vec<Finding> {
    match change.acts_on() {
        ActsOn::Identity => vec![about(&change.setting, Problem::StorageReplaced(change.clone()))],
        ActsOn::WriteCache => {
            let changed = storage.disks.iter().filter(|disk| change.devices.contains(&disk.name));
            changed.map(|disk| about(&disk.name, Problem::CacheModeChanged(change.clone()))).collect()
        }
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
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
        find(placement, &[run], &[]).iter().map(Finding::kind).collect()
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
        let found = find(&on(Disk::default(), Switch::On), &[&one_second(522, 362, None, Some(900))], &[]);
        assert_eq!(found[0].kind(), Kind::AboveLinkSpeed);
        assert_eq!(
            found[0].message(),
            "clients saw 884 MB/s over links that carry 600 MB/s: the disks moved 362 MB/s, so 59% never crossed the link and came from memory"
        );
        assert_eq!(kinds(&on(Disk::default(), Switch::On), &one_second(0, 590, None, Some(900))), []);
    }
}
