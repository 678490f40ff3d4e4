//! One reading of a host.

use std::collections::BTreeMap;
use std::path::Path;

use super::disk::Disk;
use super::diskstats::hidden_by_default;
use super::kernel::Kernel;
use super::kmsg::{KernelLog, LogLine};
use super::mounts::{Mount, MountTable};
use super::sources::{Availability, Sources};
use super::stack::Devices;
use super::{Roots, fstab};

pub struct Snapshot {
    pub roots: Roots,
    pub kernel: Kernel,
    /// The host's table: a sandbox changes mount points and flags.
    pub mounts: MountTable,
    /// This process's table, where it differs from the host's.
    own_mounts: Option<MountTable>,
    pub fstab: Vec<fstab::Entry>,
    pub log: Vec<LogLine>,
    pub devices: Devices,
    pub sources: Sources,
}

/// What is reported about the host as a whole, whatever the targets.
#[derive(Clone, Debug, Default)]
pub struct HostFacts {
    pub kernel: Kernel,
    pub disks: Vec<Disk>,
    pub md_sync: BTreeMap<String, String>,
    pub log: Vec<LogLine>,
    pub sources: Sources,
}

impl Snapshot {
    pub fn take(roots: &Roots, log: &mut KernelLog) -> Self {
        let mut sources = Sources::default();
        sources.set("sysfs_attributes", Availability::Known, 0);
        let log = log.refresh(&roots.under_rootfs(Path::new("/dev/kmsg")), &mut sources);
        let mut table = |path: &Path| sources.lines("mountinfo", path, Mount::parse);
        let own = if roots.captured { None } else { table(Path::new("/proc/self/mountinfo")) };
        let host = ["1/mountinfo", "self/mountinfo"].iter().find_map(|file| table(&roots.proc.join(file)));
        let own_mounts = own.filter(|own| Some(own) != host.as_ref()).map(MountTable::new);
        let fstab = sources.lines("fstab", &roots.under_rootfs(Path::new("/etc/fstab")), fstab::Entry::parse);
        Self {
            roots: roots.clone(),
            kernel: Kernel::read(roots, &log, &mut sources),
            mounts: MountTable::new(host.unwrap_or_default()),
            own_mounts,
            fstab: fstab.unwrap_or_default(),
            devices: Devices::list(roots, &mut sources),
            log,
            sources,
        }
    }

    pub fn own_mounts(&self) -> &MountTable {
        self.own_mounts.as_ref().unwrap_or(&self.mounts)
    }

    pub fn host_facts(&mut self) -> HostFacts {
        let names: Vec<_> = self.devices.names.iter().filter(|name| !hidden_by_default(name)).cloned().collect();
        HostFacts {
            kernel: self.kernel.clone(),
            disks: names.iter().filter_map(|name| self.devices.disk(name, &mut self.sources)).collect(),
            md_sync: self.devices.md_sync_actions(&mut self.sources),
            log: self.log.clone(),
            sources: self.sources.clone(),
        }
    }
}
