//! The real filesystems of a host, each once however often it is bound. It comes from the mount table alone.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::kubelet::Place;
use super::mounts::Mount;
use super::snapshot::Snapshot;
use super::sources::file_name;
use super::text::is_under;

/// These have disks, and a device number that is not a disk's.
const POOLED: [&str; 3] = ["bcachefs", "btrfs", "zfs"];
#[rustfmt::skip]
const NETWORK: &[&str] = &[
    "9p", "afs", "beegfs", "ceph", "cifs", "gpfs", "lustre", "nfs", "nfs4", "orangefs", "pvfs2", "smb3", "vboxsf",
    "virtiofs", "wekafs", "fuse.ceph-fuse", "fuse.gcsfuse", "fuse.glusterfs", "fuse.juicefs", "fuse.mfs",
    "fuse.rclone", "fuse.s3fs", "fuse.seaweedfs", "fuse.sshfs",
];
const IMAGES: [&str; 6] = ["cramfs", "erofs", "iso9660", "romfs", "squashfs", "udf"];
/// Where runtimes mount layers that are thin volumes or datasets of their own.
const LAYER_FOLDERS: [&str; 6] = [
    "/containers/storage/zfs/",
    "/docker/devicemapper/mnt/",
    "/docker/zfs/graph/",
    "/io.containerd.runtime.",
    "/io.containerd.snapshotter.",
    "/containerd/tmpmounts/",
];

/// The config's `include` and `exclude`: mount points at or under these paths.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scope {
    /// All, if there are none.
    pub include: Vec<String>,
    pub exclude: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Filesystem {
    /// The one that it is known by.
    pub mount: Mount,
    /// Of its block device.
    pub device_name: Option<String>,
    /// Where this process has it, which in a container is another path.
    pub own_mountpoint: Option<String>,
    /// The name of its PersistentVolume.
    pub volume: Option<String>,
    /// A kubelet uses all of it as a volume, named or not.
    pub is_volume: bool,
    /// A kubelet uses it, or some folder of it, as a volume.
    pub has_volumes: bool,
    pub is_automount: bool,
}

impl Scope {
    fn excludes(&self, mount: &Mount) -> bool {
        self.exclude.iter().any(|folder| is_under(&mount.mountpoint, folder))
    }

    pub fn has(&self, mount: &Mount) -> bool {
        let is_included = self.include.iter().any(|folder| is_under(&mount.mountpoint, folder));
        (is_included || self.include.is_empty()) && !self.excludes(mount)
    }
}

impl Filesystem {
    pub fn is_network(&self) -> bool {
        NETWORK.contains(&&*self.mount.fstype)
    }

    pub fn is_nfs(&self) -> bool {
        matches!(&*self.mount.fstype, "nfs" | "nfs4")
    }

    /// A remount leaves it the same.
    pub fn is_same(&self, other: &Self) -> bool {
        (&self.mount.mountpoint, &self.mount.device) == (&other.mount.mountpoint, &other.mount.device)
    }
}

fn is_real(mount: &Mount) -> bool {
    let fstype = &*mount.fstype;
    let has_storage = !mount.has_anonymous_device() || POOLED.contains(&fstype) || NETWORK.contains(&fstype);
    has_storage && !IMAGES.contains(&fstype) && !LAYER_FOLDERS.iter().any(|part| mount.mountpoint.contains(part))
}

/// In the order of their mount points.
pub fn list(snapshot: &Snapshot, scope: &Scope) -> Vec<Filesystem> {
    let mut by_device = BTreeMap::<&str, Vec<&Mount>>::new();
    for mount in snapshot.mounts.iter().filter(|mount| is_real(mount) && snapshot.mounts.is_visible(mount)) {
        by_device.entry(&mount.device).or_default().push(mount);
    }
    let mut own_mountpoints = BTreeMap::new();
    for mount in snapshot.own_mounts().iter() {
        own_mountpoints.entry(&*mount.device).or_insert(&mount.mountpoint);
    }
    let mut found = Vec::new();
    for (device, mut mounts) in by_device {
        // The sort is stable, so of equals the first to be mounted wins.
        mounts.sort_by_cached_key(|mount| rank(mount, snapshot));
        for mut filesystem in of_device(&mounts, scope) {
            let link = snapshot.roots.sys.join("dev/block").join(device).read_link();
            filesystem.device_name = link.ok().map(|folder| file_name(&folder));
            filesystem.own_mountpoint = own_mountpoints.get(device).map(|path| path.to_string());
            filesystem.is_automount = snapshot.mounts.is_automount(&filesystem.mount);
            found.push(filesystem);
        }
    }
    found.sort_by(|a, b| a.mount.mountpoint.cmp(&b.mount.mountpoint));
    found
}

/// The least is the mount that is most likely to be there after a reboot, and to show the whole filesystem.
fn rank(mount: &Mount, snapshot: &Snapshot) -> impl Ord + use<> {
    let in_fstab = snapshot.fstab.iter().any(|entry| entry.mountpoint == mount.mountpoint && !entry.is_bind());
    let place = Place::of(&mount.mountpoint);
    let is_of_a_pod = matches!(place, Some(Place::Published(_) | Place::InPod));
    (mount.mountpoint != "/", !in_fstab, place == Some(Place::InPod), mount.root != "/", is_of_a_pod, place.is_some())
}

fn volume_of(mount: &Mount) -> Option<&str> {
    Place::of(&mount.mountpoint)?.volume()
}

fn is_volume(mount: &Mount) -> bool {
    Place::of(&mount.mountpoint).is_some_and(|place| place != Place::InPod)
}

/// One entry, unless several volumes share a device number, as the exports of one NFS server can.
fn of_device(mounts: &[&Mount], scope: &Scope) -> Vec<Filesystem> {
    let roots = BTreeSet::from_iter(mounts.iter().map(|mount| Path::new(&mount.root)));
    let is_folder = |mount: &Mount| Path::new(&mount.root).ancestors().skip(1).any(|above| roots.contains(above));
    let whole = Vec::from_iter(mounts.iter().copied().filter(|mount| !is_folder(mount)));
    let entry = |mounts: &[&Mount], volume: Option<&str>| {
        // Or a bind mount elsewhere would bring back what was excluded.
        if scope.excludes(mounts.first()?) {
            return None;
        }
        Some(Filesystem {
            mount: (*mounts.iter().find(|mount| scope.has(mount))?).clone(),
            device_name: None,
            own_mountpoint: None,
            volume: volume.map(str::to_owned),
            is_volume: whole.iter().any(|mount| is_volume(mount)),
            has_volumes: mounts.iter().any(|mount| is_volume(mount)),
            is_automount: false,
        })
    };
    let mut volumes = BTreeSet::from_iter(whole.iter().filter_map(|mount| volume_of(mount)));
    if volumes.len() > 1 {
        let of_volume = |name| Vec::from_iter(whole.iter().copied().filter(|mount| volume_of(mount) == Some(name)));
        return volumes.into_iter().filter_map(|name| entry(&of_volume(name), Some(name))).collect();
    }
    // A data disk is as good as the one volume that is a folder on it. The node's root is not.
    if volumes.is_empty() && mounts[0].mountpoint != "/" {
        volumes.extend(mounts.iter().filter_map(|mount| volume_of(mount)));
    }
    let only = if volumes.len() == 1 { volumes.pop_first() } else { None };
    Vec::from_iter(entry(mounts, only))
}
