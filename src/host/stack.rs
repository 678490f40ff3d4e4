//! From a device number down through partitions, dm and md to the leaf disks.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Roots;
use super::disk::{Disk, WriteCache};
use super::mounts::Mount;
use super::sources::{Sources, entries, file_name};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Layer {
    pub name: String,
    /// `partition`, `lvm`, `crypt`, `mpath`, `dm`, an md level such as `raid1`, `loop` or `disk`.
    pub kind: String,
    /// 0 for the device that holds the filesystem.
    pub depth: usize,
    /// The dm name, or a loop's backing file.
    pub label: Option<String>,
    /// Of a dm or md device, which passes on no flush if it is write through.
    pub write_cache: Option<WriteCache>,
    pub md_sync: Option<String>,
    pub md_missing_disks: Option<u64>,
}

#[derive(Default)]
pub struct Stack {
    pub layers: Vec<Layer>,
    pub disks: Vec<Disk>,
    seen: HashSet<PathBuf>,
}

/// Sysfs's block devices. Each index is built once, so many targets and disks do not multiply.
pub struct Devices {
    roots: Roots,
    pub names: Vec<String>,
    nvme_paths: HashMap<String, Vec<String>>,
    dm_names: Option<HashMap<String, String>>,
    btrfs_members: Option<HashMap<String, Vec<String>>>,
    disks: HashMap<PathBuf, Disk>,
}

impl Devices {
    pub fn list(roots: &Roots, sources: &mut Sources) -> Self {
        let block = roots.sys.join("block");
        sources.record("sysfs", block.read_dir());
        let names: Vec<_> = entries(block).iter().map(|path| file_name(path)).collect();
        let mut nvme_paths: HashMap<_, Vec<_>> = HashMap::new();
        for name in &names {
            if let Some(head) = multipath_head(name) {
                nvme_paths.entry(head).or_default().push(name.clone());
            }
        }
        Self { roots: roots.clone(), names, nvme_paths, dm_names: None, btrfs_members: None, disks: HashMap::new() }
    }

    fn folder(&self, name: &str) -> Option<PathBuf> {
        ["block", "class/block"].iter().find_map(|place| self.roots.sys.join(place).join(name).canonicalize().ok())
    }

    pub fn disk(&mut self, name: &str, sources: &mut Sources) -> Option<Disk> {
        Some(self.disk_at(&self.folder(name)?, sources))
    }

    fn disk_at(&mut self, folder: &Path, sources: &mut Sources) -> Disk {
        if let Some(disk) = self.disks.get(folder) {
            return disk.clone();
        }
        let names = self.nvme_paths.get(&file_name(folder)).into_iter().flatten();
        let paths: Vec<_> = names.filter_map(|name| Some((name.clone(), self.folder(name)?))).collect();
        self.disks.entry(folder.to_owned()).or_insert(Disk::read(folder, &paths, sources)).clone()
    }

    pub fn md_sync_actions(&self, sources: &mut Sources) -> BTreeMap<String, String> {
        let action = |name: &String| self.roots.sys.join("block").join(name).join("md/sync_action");
        let arrays = self.names.iter().filter(|name| name.starts_with("md"));
        arrays.filter_map(|name| Some((name.clone(), sources.attribute(action(name))?))).collect()
    }

    pub fn under_number(&mut self, number: &str, sources: &mut Sources) -> Stack {
        let mut stack = Stack::default();
        if let Ok(folder) = self.roots.sys.join("dev/block").join(number).canonicalize() {
            self.descend(&folder, 0, &mut stack, sources);
        }
        stack
    }

    pub fn under_mount(&mut self, mount: &Mount, sources: &mut Sources) -> Stack {
        let mut stack = self.under_number(&mount.device, sources);
        // btrfs has an anonymous device number: its source names one member, and sysfs the others.
        if stack.layers.is_empty()
            && let Some(source) = self.name_of_source(&mount.source, sources)
        {
            let members = if mount.fstype == "btrfs" { self.btrfs_members(&source) } else { None };
            for member in members.unwrap_or(vec![source]) {
                if let Some(folder) = self.folder(&member) {
                    self.descend(&folder, 0, &mut stack, sources);
                }
            }
        }
        stack
    }

    fn descend(&mut self, folder: &Path, depth: usize, stack: &mut Stack, sources: &mut Sources) {
        if !stack.seen.insert(folder.to_owned()) {
            return;
        }
        let is_partition = folder.join("partition").exists();
        let below: Vec<_> = if is_partition {
            folder.parent().map(Path::to_owned).into_iter().collect()
        } else {
            let slaves =
                entries(folder.join("slaves")).into_iter().filter(|path| multipath_head(&file_name(path)).is_none());
            slaves.filter_map(|slave| self.folder(&file_name(&slave)).or_else(|| slave.canonicalize().ok())).collect()
        };
        let mut attribute = |name: &str| sources.attribute(folder.join(name));
        let (dm_name, backing_file) = (attribute("dm/name"), attribute("loop/backing_file"));
        let kind = match attribute("md/level") {
            _ if is_partition => "partition".to_owned(),
            Some(level) => level,
            None if dm_name.is_some() => dm_kind(&attribute("dm/uuid").unwrap_or_default()).to_owned(),
            None if backing_file.is_some() => "loop".to_owned(),
            None => "disk".to_owned(),
        };
        stack.layers.push(Layer {
            name: file_name(folder),
            kind,
            depth,
            label: dm_name.or(backing_file),
            write_cache: attribute("queue/write_cache")
                .filter(|_| !below.is_empty())
                .and_then(|mode| WriteCache::parse(&mode)),
            md_sync: attribute("md/sync_action"),
            md_missing_disks: sources.number(folder.join("md/degraded")),
        });
        if below.is_empty() {
            stack.disks.push(self.disk_at(folder, sources));
        }
        for next in below {
            self.descend(&next, depth + 1, stack, sources);
        }
    }

    fn name_of_source(&mut self, source: &str, sources: &mut Sources) -> Option<String> {
        if let Some(mapped) = source.strip_prefix("/dev/mapper/") {
            let block = self.roots.sys.join("block");
            let dm_names = self.dm_names.get_or_insert_with(|| {
                let named = |name: &String| Some((sources.attribute(block.join(name).join("dm/name"))?, name.clone()));
                self.names.iter().filter(|name| name.starts_with("dm-")).filter_map(named).collect()
            });
            if let Some(name) = dm_names.get(mapped) {
                return Some(name.clone());
            }
        }
        let node = self.roots.under_rootfs(Path::new(source));
        source.starts_with("/dev/").then(|| file_name(&node.read_link().unwrap_or(node)))
    }

    fn btrfs_members(&mut self, member: &str) -> Option<Vec<String>> {
        let index = self.btrfs_members.get_or_insert_with(|| {
            let mut index = HashMap::new();
            for filesystem in entries(self.roots.sys.join("fs/btrfs")) {
                let members: Vec<_> = entries(filesystem.join("devices")).iter().map(|path| file_name(path)).collect();
                index.extend(members.iter().map(|member| (member.clone(), members.clone())));
            }
            index
        });
        index.get(member).cloned()
    }
}

fn dm_kind(uuid: &str) -> &'static str {
    let owner = uuid.split('-').next().unwrap_or_default();
    ["lvm", "crypt", "mpath"].into_iter().find(|kind| owner.eq_ignore_ascii_case(kind)).unwrap_or("dm")
}

/// `nvme0c1n2` is a path of `nvme0n2`.
fn multipath_head(name: &str) -> Option<String> {
    let (subsystem, rest) = name.strip_prefix("nvme")?.split_once('c')?;
    Some(format!("nvme{subsystem}n{}", rest.split_once('n')?.1))
}

#[cfg(test)]
mod tests {
    use crate::host::tree::Tree;

    fn disks(tree: &Tree, path: &str) -> Vec<String> {
        tree.storage(path).disks.into_iter().map(|disk| disk.name).collect()
    }

    #[test]
    fn btrfs_members_are_found_through_a_mapper_name() {
        let tree = Tree::new();
        tree.device("sdb", "8:16", &[]).device("sdc", "8:32", &[]).device("dm-1", "253:1", &["sdb"]);
        tree.file("sys/block/dm-1/dm/name", "vg-e");
        tree.link("sys/fs/btrfs/abc/devices/dm-1", "sys/block/dm-1")
            .link("sys/fs/btrfs/abc/devices/sdc", "sys/block/sdc");
        tree.mounts(&["90 20 0:41 /@db /srv/e rw - btrfs /dev/mapper/vg-e rw,subvol=/@db"]);
        assert_eq!(disks(&tree, "/srv/e"), ["sdb", "sdc"]);
    }

    #[test]
    fn a_multipath_head_is_counted_on_its_hidden_paths() {
        let tree = Tree::new();
        tree.device("nvme0n1", "259:0", &[]).device("nvme0c0n1", "0:1", &[]).device("nvme0c1n1", "0:2", &[]);
        tree.device("nvme0c0n2", "0:3", &[]).mounts(&["61 20 259:0 / /data rw - xfs /dev/nvme0n1 rw"]);
        tree.file("sys/block/nvme0c0n1/queue/scheduler", "none [kyber]");
        let disk = &tree.storage("/data").disks[0];
        assert_eq!(disk.counted_on(), ["nvme0c0n1", "nvme0c1n1"]);
        assert_eq!(disk.scheduler.as_deref(), Some("kyber"));
    }

    #[test]
    fn zfs_and_nfs_have_no_known_disks() {
        let tree = Tree::new();
        tree.device("db", "8:16", &[]);
        tree.mounts(&["91 20 0:42 / /srv/f rw - zfs pool/db rw", "92 20 0:43 / /srv/g rw - nfs4 filer:/db rw"]);
        assert!(disks(&tree, "/srv/f").is_empty() && disks(&tree, "/srv/g").is_empty());
    }
}
