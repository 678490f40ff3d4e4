//! The metrics of the host, its disks and the exporter itself.

use std::collections::{BTreeMap, BTreeSet};

use nix::sys::resource::{Resource, UsageWho, getrlimit, getrusage};
use nix::sys::time::TimeValLike;
use procfs::process::{Process, StatM};
use procfs::{DiskStat, FromRead};

use super::catalogue::*;
use super::exposition::Exposition;
use crate::host::disk::Disk;
use crate::host::diskstats::{SECTOR_BYTES, hidden_by_default};
use crate::host::kernel::Kernel;
use crate::host::sources::Availability;
use crate::render::view::{DaemonView, Status};

fn text<T: ToString>(fact: &Option<T>) -> String {
    fact.as_ref().map(T::to_string).unwrap_or_default()
}

pub fn kernel(out: &mut Exposition, kernel: &Kernel) {
    out.info(KERNEL_INFO, &[kernel.release.as_deref().unwrap_or("unknown"), &kernel.pti.to_string()]);
    out.info(CPU_INFO, &[&kernel.pcid.to_string(), &text(&kernel.cpu_governor)]);
    out.add(BOOT_TIME, &[], kernel.boot_time.map(|time| time as f64));
    kernel.boot_id.iter().for_each(|id| out.info(BOOT_INFO, &[id]));
    for (vulnerability, status) in kernel.mitigations.iter().filter(|(_, status)| *status != "Not affected") {
        out.info(MITIGATION, &[vulnerability, status]);
    }
    kernel.boot_parameters.iter().flatten().for_each(|(name, value)| out.info(BOOT_PARAMETER, &[name, value]));
    kernel.writeback.iter().for_each(|(name, value)| out.info(WRITEBACK_SETTING, &[name, value]));
}

/// A disk under a target is exported even if the default filter hides its kind.
pub fn disks(out: &mut Exposition, status: &Status, daemon: Option<&DaemonView>) {
    let under_targets = || status.assessments().flat_map(|target| &target.storage.disks);
    let on_host = daemon.into_iter().flat_map(|daemon| &daemon.host.disks);
    let by_name: BTreeMap<_, _> = on_host.chain(under_targets()).map(|disk| (&disk.name, disk)).collect();
    by_name.values().for_each(|disk| settings(out, disk));
    let probed: BTreeSet<_> = under_targets().map(|disk| &disk.name).collect();
    for stat in daemon.into_iter().flat_map(|daemon| &daemon.diskstats) {
        if !hidden_by_default(&stat.name) || probed.contains(&stat.name) {
            counters(out, stat);
        }
    }
}

fn settings(out: &mut Exposition, disk: &Disk) {
    let labels = [
        disk.name.clone(),
        text(&disk.model),
        text(&disk.firmware),
        text(&disk.scheduler),
        text(&disk.write_cache),
        text(&disk.fua.map(u8::from)),
        text(&disk.rotational.map(u8::from)),
        text(&disk.read_ahead_kb),
        text(&disk.nr_requests),
        text(&disk.wbt_lat_usec),
        text(&disk.max_sectors_kb),
    ];
    out.info(DISK_INFO, &labels.each_ref().map(String::as_str));
    if let Some(link) = &disk.link {
        let labels = [&*disk.name, &link.bus.to_string()];
        out.add(DISK_LINK, &labels, link.bytes_per_second);
        out.add(DISK_LINK_MAX, &labels, link.maximum.map(|maximum| link.bus.payload(maximum)));
    }
}

fn counters(out: &mut Exposition, stat: &DiskStat) {
    let (count, bytes, seconds) = (1.0, SECTOR_BYTES as f64, 1e-3);
    for (metric, value, unit) in [
        (DISK_READS, Some(stat.reads), count),
        (DISK_READS_MERGED, Some(stat.merged), count),
        (DISK_READ_BYTES, Some(stat.sectors_read), bytes),
        (DISK_READ_TIME, Some(stat.time_reading), seconds),
        (DISK_WRITES, Some(stat.writes), count),
        (DISK_WRITES_MERGED, Some(stat.writes_merged), count),
        (DISK_WRITTEN_BYTES, Some(stat.sectors_written), bytes),
        (DISK_WRITE_TIME, Some(stat.time_writing), seconds),
        (DISK_IO_NOW, Some(stat.in_progress), count),
        (DISK_IO_TIME, Some(stat.time_in_progress), seconds),
        (DISK_IO_TIME_WEIGHTED, Some(stat.weighted_time_in_progress), seconds),
        (DISK_DISCARDS, stat.discards, count),
        (DISK_DISCARDS_MERGED, stat.discards_merged, count),
        (DISK_DISCARDED_SECTORS, stat.sectors_discarded, count),
        (DISK_DISCARD_TIME, stat.time_discarding, seconds),
        (DISK_FLUSHES, stat.flushes, count),
        (DISK_FLUSH_TIME, stat.time_flushing, seconds),
    ] {
        out.add(metric, &[&stat.name], value.map(|value| value as f64 * unit));
    }
}

pub fn host(out: &mut Exposition, daemon: &DaemonView) {
    out.add(IO_PRESSURE, &["some"], daemon.io_pressure.map(|(some, _)| some));
    out.add(IO_PRESSURE, &["full"], daemon.io_pressure.map(|(_, full)| full));
    daemon.host.md_sync.iter().for_each(|(device, action)| out.info(MD_SYNC, &[device, action]));
    for kind in BTreeSet::from_iter(daemon.host.log.iter().map(|line| line.kind)) {
        out.add(
            KERNEL_LOG_LINES,
            &[&kind.to_string()],
            daemon.host.log.iter().filter(|line| line.kind == kind).count() as f64,
        );
    }
    for (name, source) in &daemon.sources.0 {
        out.flag(SOURCE_UP, &[name, &source.state.to_string()], source.state == Availability::Known);
        if source.bad_lines > 0 || ["diskstats", "fstab", "mountinfo"].contains(&name.as_str()) {
            out.add(SOURCE_BAD_LINES, &[name], source.bad_lines as f64);
        }
    }
}

pub fn exporter(out: &mut Exposition, status: &Status, daemon: &DaemonView) {
    out.info(BUILD_INFO, &[&status.version]);
    out.add(INTERVAL, &[], status.interval_seconds);
    out.flag(RELOAD_OK, &[], status.reload_error.is_none());
    out.add(RELOAD_TIME, &[], daemon.config_loaded);
    out.flag(STATE_OK, &[], status.state_error.is_none());
    out.add(STATE_SET_ASIDE, &[], status.state_set_aside.len() as f64);
    let of_children = (CHILD_CPU, UsageWho::RUSAGE_CHILDREN, daemon.live_child_cpu_seconds);
    for (metric, who, uncounted) in [(PROCESS_CPU, UsageWho::RUSAGE_SELF, 0.0), of_children] {
        let microseconds =
            getrusage(who).ok().map(|usage| (usage.user_time() + usage.system_time()).num_microseconds());
        out.add(metric, &[], microseconds.map(|microseconds| microseconds as f64 / 1e6 + uncounted));
    }
    if let Ok(pages) = StatM::from_file("/proc/self/statm") {
        out.add(PROCESS_RESIDENT, &[], (pages.resident * procfs::page_size()) as f64);
        out.add(PROCESS_VIRTUAL, &[], (pages.size * procfs::page_size()) as f64);
    }
    out.add(
        PROCESS_OPEN_FDS,
        &[],
        Process::myself().and_then(|process| process.fd_count()).ok().map(|count| count as f64),
    );
    out.add(PROCESS_MAX_FDS, &[], getrlimit(Resource::RLIMIT_NOFILE).ok().map(|(soft, _)| soft as f64));
    out.add(PROCESS_START, &[], daemon.started);
}
