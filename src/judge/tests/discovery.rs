//! Which mounts are filesystems, what they are called, and which of them are probed.

use crate::host::inventory::{self, Scope};
use crate::host::text::is_under;
use crate::host::tree::Tree;
use crate::judge::discover::{Candidate, Named, NotProbed, Terms, choose};
use crate::judge::watch::filesystem::{Facts, Watched};
use crate::probe::job::FreeFloor;
use crate::probe::site::Site;
use crate::probe::survey::{Claim, Survey};
use crate::units::{GIB, MIB};

const PODS: &str = "/var/lib/kubelet/pods";
const TERMS: Terms =
    Terms { user: 990, file_size: 64 * MIB, min_free: FreeFloor::Automatic, most_targets: 8, may_begin: true };

/// Each mount is `DEVICE ROOT MOUNTPOINT FSTYPE`, and may have options after that.
fn tree(mounts: &[&str]) -> Tree {
    let tree = Tree::new();
    tree.device("sda", "8:0", &[]).device("sda/sda1", "8:1", &[]).device("sda/sda2", "8:2", &[]);
    tree.device("sdb", "8:16", &[]).device("sdb/sdb1", "8:17", &[]).device("sdb/sdb2", "8:18", &[]);
    tree.device("sdc", "8:32", &[]).attached("pci0/usb1/1-1/host6/block/sdd", "8:48");
    let line = |(id, mount): (usize, &&str)| {
        let words = Vec::from_iter(mount.split(' ').chain(["rw"]));
        let is_above = |other: &&str| other.split(' ').nth(2).is_some_and(|above| is_under(words[2], above));
        let parent = mounts[..id].iter().rposition(is_above).map_or(20, |above| 21 + above);
        format!("{} {parent} {} {} {} {} - {} source rw", 21 + id, words[0], words[1], words[2], words[4], words[3])
    };
    let lines = Vec::from_iter(mounts.iter().enumerate().map(line));
    tree.mounts(&Vec::from_iter(lines.iter().map(String::as_str)));
    tree
}

/// Each as `MOUNTPOINT` or `MOUNTPOINT=VOLUME`.
fn listed(mounts: &[&str], scope: &Scope) -> Vec<String> {
    let listing = inventory::list(&tree(mounts).snapshot(), scope);
    listing
        .into_iter()
        .map(|each| [each.mount.mountpoint].into_iter().chain(each.volume).collect::<Vec<_>>().join("="))
        .collect()
}

fn safe_root() -> Survey {
    Survey {
        mode: 0o755,
        has_folders: true,
        is_writable: true,
        size_bytes: 100 * GIB,
        free_bytes: 50 * GIB,
        ..Survey::default()
    }
}

struct Host {
    filesystems: Vec<Watched>,
    sites: Vec<Site>,
    learnt: &'static str,
    running: &'static str,
}

impl Host {
    fn new(mounts: &[&str]) -> Self {
        let tree = tree(mounts);
        let snapshot = &mut tree.snapshot();
        let mut host = Self { filesystems: Vec::new(), sites: Vec::new(), learnt: "", running: "" };
        for listed in inventory::list(snapshot, &Scope::default()) {
            let is_state_folder = listed.mount.mountpoint == "/";
            let path = if is_state_folder { "/var/lib/diskprobe".into() } else { listed.mount.mountpoint.clone() };
            let survey = Ok(Survey { has_files: is_state_folder, ..safe_root() });
            host.sites.push(Site { path, is_state_folder, survey });
            let mut filesystem = Watched::new(listed.clone());
            filesystem.take_facts(Facts::read(&listed, false, snapshot));
            host.filesystems.push(filesystem);
        }
        host
    }

    /// For each filesystem, its target's path and file size.
    fn answers(&self, named: &[Named], terms: Terms) -> Vec<Result<(String, u64), NotProbed>> {
        let candidates = Vec::from_iter(self.filesystems.iter().zip(&self.sites).map(|(filesystem, site)| Candidate {
            filesystem,
            holds_state: site.is_state_folder,
            site: Some(site),
            is_learnt: filesystem.mountpoint() == self.learnt,
            is_running: filesystem.mountpoint() == self.running,
        }));
        choose(&candidates, named, terms).into_iter().map(|answer| answer.map(|it| (it.path, it.file_size))).collect()
    }

    fn probed(&self, named: &[Named], terms: Terms) -> Vec<String> {
        self.answers(named, terms).into_iter().flatten().map(|(path, _)| path).collect()
    }
}

#[test]
fn each_real_filesystem_is_listed_once_however_it_is_bound() {
    let mounts = [
        "8:17 /folder /a ext4",
        "8:17 / /srv/data ext4",
        "8:17 / /b ext4",
        "0:40 /@ /pool btrfs",
        "0:40 /@home /home btrfs",
        "0:41 / /filer nfs4",
        "0:42 / /gluster fuse.glusterfs",
        "0:43 / /run tmpfs",
        "0:44 / /proc proc",
        "0:45 / /run/containerd/rootfs overlay",
        "0:46 / /auto autofs",
        "0:47 / /run/user/1000/gvfs fuse.gvfsd-fuse",
        "7:0 / /snap/core/1 squashfs",
        "11:0 / /media/cdrom iso9660",
        "253:9 / /var/lib/docker/devicemapper/mnt/abc xfs",
        "0:48 / /var/lib/docker/zfs/graph/abc zfs",
    ];
    assert_eq!(listed(&mounts, &Scope::default()), ["/", "/filer", "/gluster", "/pool", "/srv/data"]);
}

#[test]
fn include_and_exclude_go_by_whole_folders_and_a_bind_mount_brings_nothing_back() {
    let mounts = ["8:17 / /data ext4", "8:17 / /mnt/again ext4", "8:18 / /data2 ext4", "8:32 / /data/sub ext4"];
    let scope = |include: &[&str], exclude: &[&str]| Scope {
        include: include.iter().map(|path| path.to_string()).collect(),
        exclude: exclude.iter().map(|path| path.to_string()).collect(),
    };
    assert_eq!(listed(&mounts, &scope(&["/data"], &[])), ["/data", "/data/sub"]);
    assert_eq!(listed(&mounts, &scope(&["/data"], &["/data/sub"])), ["/data"]);
    assert_eq!(listed(&mounts, &scope(&[], &["/data"])), ["/", "/data2"]);
    assert_eq!(listed(&mounts, &scope(&[], &["/mnt"])), ["/", "/data", "/data/sub", "/data2"]);
}

#[test]
fn a_volume_has_the_name_that_the_kubelet_gives_it() {
    let staged = "/var/lib/kubelet/plugins/kubernetes.io/csi/ebs.csi.aws.com/9f86/globalmount";
    let mounts = [
        format!("8:17 / {staged} ext4"),
        format!("8:17 / {PODS}/u1/volumes/kubernetes.io~csi/pvc-1/mount ext4"),
        format!("8:17 /pgdata {PODS}/u1/volume-subpaths/pvc-1/postgres/0 ext4"),
        "8:18 / /mnt/disks/ssd1 xfs".into(),
        "8:18 / /var/snap/microk8s/common/var/lib/kubelet/pods/u2/volumes/kubernetes.io~local-volume/local-2 xfs"
            .into(),
        format!("0:41 / {PODS}/u3/volumes/kubernetes.io~nfs/share-a nfs4"),
        format!("0:41 / {PODS}/u4/volumes/kubernetes.io~nfs/share-a nfs4"),
        format!("0:41 / {PODS}/u5/volumes/kubernetes.io~nfs/share-b nfs4"),
        format!(
            "8:1 /var/lib/kubelet/pods/u1/volumes/kubernetes.io~configmap/c/f {PODS}/u1/volume-subpaths/c/app/1 ext4"
        ),
        format!("8:1 /srv/small {PODS}/u6/volumes/kubernetes.io~local-volume/on-the-root ext4"),
        format!("0:49 / {PODS}/u1/volumes/kubernetes.io~projected/token tmpfs"),
    ];
    let expected = [
        "/".to_owned(),
        "/mnt/disks/ssd1=local-2".into(),
        format!("{staged}=pvc-1"),
        format!("{PODS}/u3/volumes/kubernetes.io~nfs/share-a=share-a"),
        format!("{PODS}/u5/volumes/kubernetes.io~nfs/share-b=share-b"),
    ];
    let mounts = mounts.each_ref().map(String::as_str);
    assert_eq!(listed(&mounts, &Scope::default()), expected);
    assert_eq!(Host::new(&mounts).probed(&[], TERMS), ["/var/lib/diskprobe"]);
}

#[test]
fn each_kind_of_mount_that_must_not_be_written_is_left_alone() {
    let unnamed = "8:32 / /var/lib/kubelet/plugins/kubernetes.io/csi/driver/9f86/globalmount ext4";
    for (mount, why) in [
        (unnamed, NotProbed::Volume),
        ("0:41 / /x nfs", NotProbed::Network),
        ("8:32 / /x ext4 ro", NotProbed::ReadOnly),
        ("8:48 / /x ext4", NotProbed::Removable),
        ("8:32 / /x vfat", NotProbed::OtherType),
        ("8:99 / /x ext4", NotProbed::UnknownDisks),
        ("8:32 /mysql /x ext4", NotProbed::BoundFolder),
    ] {
        assert_eq!(Host::new(&[mount]).answers(&[], TERMS)[1], Err(why), "{mount}");
    }
}

#[test]
fn each_kind_of_root_that_may_be_an_applications_is_left_alone() {
    let mut host = Host::new(&["8:32 / /data ext4"]);
    assert_eq!(host.probed(&[], TERMS), ["/var/lib/diskprobe", "/data"]);
    for (survey, why) in [
        (Survey { owner: 999, ..safe_root() }, NotProbed::Claimed(Claim::Owned)),
        (Survey { has_files: true, ..safe_root() }, NotProbed::Claimed(Claim::HoldsFiles)),
        (Survey { has_folders: false, ..safe_root() }, NotProbed::Claimed(Claim::Empty)),
        (Survey { database: Some("etcd".into()), ..safe_root() }, NotProbed::Claimed(Claim::Database("etcd".into()))),
        (Survey { mode: 0o1777, ..safe_root() }, NotProbed::Claimed(Claim::Temporary)),
        (Survey { mode: 0o700, ..safe_root() }, NotProbed::Closed),
        (Survey { free_bytes: 9 * GIB, ..safe_root() }, NotProbed::NearlyFull),
        (Survey { scratch_owner: Some(0), ..safe_root() }, NotProbed::ForeignScratch),
        (Survey { is_writable: false, ..safe_root() }, NotProbed::Unprepared),
    ] {
        host.sites[1].survey = Ok(survey);
        assert_eq!(host.answers(&[], TERMS)[1], Err(why));
    }
}

#[test]
fn a_small_filesystem_gets_small_files() {
    let mut host = Host::new(&["8:32 / /data ext4"]);
    host.sites[1].survey = Ok(Survey { size_bytes: 300 * MIB, free_bytes: 200 * MIB, ..safe_root() });
    assert_eq!(host.answers(&[], TERMS)[1], Ok(("/data".into(), 8 * MIB)));
}

#[test]
fn a_disk_has_one_target_and_keeps_the_one_that_it_had() {
    let mut host = Host::new(&["8:2 / /home ext4", "8:17 / /one ext4", "8:18 / /two ext4", "8:32 / /wal ext4"]);
    assert_eq!(host.probed(&[], TERMS), ["/var/lib/diskprobe", "/one", "/wal"]);
    assert_eq!(host.answers(&[], TERMS)[3], Err(NotProbed::SharesDisk("/one".into())));
    host.learnt = "/two";
    assert_eq!(host.probed(&[], TERMS), ["/var/lib/diskprobe", "/two", "/wal"]);
    assert_eq!(host.probed(&[], Terms { most_targets: 2, ..TERMS }), ["/var/lib/diskprobe", "/two"]);
    let named = [Named { name: "/wal", path: "/one/probe".into(), disks: vec!["sdb".into()] }];
    assert_eq!(host.probed(&named, TERMS), ["/var/lib/diskprobe"]);
}

#[test]
fn a_target_stays_when_its_filesystem_fails_and_goes_when_an_application_takes_the_root() {
    let mut host = Host::new(&["8:32 / /data ext4 ro"]);
    host.running = "/data";
    host.sites[1].survey = Ok(Survey { is_writable: false, scratch_owner: Some(TERMS.user), ..safe_root() });
    assert_eq!(host.probed(&[], Terms { may_begin: false, ..TERMS }), ["/data"]);
    host.sites[1].survey = Ok(Survey { has_files: true, ..safe_root() });
    assert!(host.answers(&[], TERMS)[1].as_ref().is_err_and(NotProbed::wants_no_scratch));
}
