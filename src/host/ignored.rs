//! Mount options that were asked for and are not in effect.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::kmsg::{LogLine, Meaning};
use super::snapshot::Snapshot;
use super::text::option_name;

type Version = (u32, u32);
/// Filesystem, option and mainline versions.
type Rule = (&'static str, &'static str, Range<Version>);

const EVER: Version = (u32::MAX, 0);

/// Mainline kernels that accept an option and do nothing.
const IGNORED_IN: [Rule; 8] = [
    ("xfs", "nobarrier", (4, 10)..(4, 19)),
    ("ext4", "nobh", (3, 0)..EVER),
    ("ext4", "bh", (3, 0)..EVER),
    ("ext4", "oldalloc", (3, 2)..EVER),
    ("ext4", "nomblk_io_submit", (3, 9)..EVER),
    ("btrfs", "alloc_start", (4, 13)..EVER),
    ("btrfs", "inode_cache", (5, 11)..EVER),
    ("btrfs", "subvolrootid", (3, 10)..EVER),
];

/// Mainline kernels that refuse to mount with an option.
const REJECTED_IN: [Rule; 3] =
    [("xfs", "nobarrier", (4, 19)..EVER), ("xfs", "barrier", (4, 19)..EVER), ("xfs", "delaylog", (4, 0)..EVER)];

/// Options that the kernel always lists while they are in effect. For others, absence proves nothing.
const ALWAYS_LISTED: &[&str] = &[
    "autodefrag",
    "dirsync",
    "discard",
    "flushoncommit",
    "journal_async_commit",
    "largeio",
    "lazytime",
    "noatime",
    "nobarrier",
    "nodatacow",
    "nodelalloc",
    "sync",
    "wsync",
];

/// Options whose value is listed as it was given, where it is listed at all.
const VALUED: [&str; 4] = ["commit", "data", "errors", "logbufs"];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ignored {
    pub option: String,
    pub why: String,
}

/// One spelling for each meaning.
pub fn canonical(option: &str) -> &str {
    match option {
        "barrier=0" => "nobarrier",
        "barrier=1" => "barrier",
        "nodioread_nolock" => "dioread_lock",
        other => other,
    }
}

/// What the log or else the version says of an option: vendors backport.
fn said_of(
    option: &str,
    fstype: &str,
    lines: &[&LogLine],
    rules: &[Rule],
    verb: &str,
    snapshot: &Snapshot,
) -> Option<String> {
    let name = option_name(canonical(option));
    if let Some(line) = lines.iter().rfind(|line| line.option.as_deref().map(option_name) == Some(name)) {
        return Some(format!("the kernel log says \"{}\"", line.text));
    }
    let version = snapshot.kernel.version()?;
    let (_, _, versions) = rules.iter().find(|rule| (rule.0, rule.1) == (fstype, name) && rule.2.contains(&version))?;
    Some(format!("{fstype} {verb} it from Linux {}.{}", versions.start.0, versions.start.1))
}

/// Why a mount with this option fails, if it is known to.
pub fn rejection(option: &str, fstype: &str, snapshot: &Snapshot) -> Option<String> {
    let rejects = |line: &&LogLine| line.kind == Meaning::OptionRejected && line.fstype.as_deref() == Some(fstype);
    said_of(option, fstype, &Vec::from_iter(snapshot.log.iter().filter(rejects)), &REJECTED_IN, "refuses", snapshot)
}

/// `listed` is what the kernel prints for the mount, which may include an option that it ignores.
pub fn find(
    asked: &[String],
    listed: &[String],
    fstype: &str,
    device: Option<&str>,
    snapshot: &Snapshot,
) -> Vec<Ignored> {
    let ignores = |line: &&LogLine| line.kind == Meaning::OptionIgnored && line.concerns(fstype, device);
    let lines: Vec<_> = snapshot.log.iter().filter(ignores).collect();
    let mut found: Vec<Ignored> = Vec::new();
    for (position, option) in asked.iter().chain(listed).enumerate() {
        let option = canonical(option);
        let later = asked.get(position + 1..).unwrap_or_default();
        if found.iter().any(|known| known.option == option)
            || later.iter().any(|next| overrides(canonical(next), option))
        {
            continue;
        }
        // A kernel that ignores `barrier` has barriers on all the same.
        if option == "barrier" && !listed.iter().any(|each| canonical(each) == "nobarrier") {
            continue;
        }
        let why = said_of(option, fstype, &lines, &IGNORED_IN, "ignores", snapshot).or_else(|| {
            let absent = !listed.iter().any(|each| canonical(each) == option);
            absent.then(|| rejection(option, fstype, snapshot).or_else(|| missing(option, listed, fstype)))?
        });
        found.extend(why.map(|why| Ignored { option: option.to_owned(), why }));
    }
    found
}

fn overrides(later: &str, earlier: &str) -> bool {
    fn subject(option: &str) -> &str {
        match option_name(option).trim_start_matches("no") {
            "async" => "sync",
            "relatime" | "strictatime" => "atime",
            "dioread_nolock" => "dioread_lock",
            name => name,
        }
    }
    subject(later) == subject(earlier)
}

fn missing(option: &str, listed: &[String], fstype: &str) -> Option<String> {
    if !matches!(fstype, "ext3" | "ext4" | "xfs" | "btrfs") {
        return None;
    }
    let name = option_name(option);
    let same_subject = listed.iter().find(|each| overrides(canonical(each), option));
    let contradicted = match same_subject.map(|each| canonical(each)) {
        // `commit=0` asks for the default, which is then listed.
        Some(_) if VALUED.contains(&name) => option != "commit=0",
        // `discard` is listed as `discard=async` or `discard=sync` on btrfs.
        Some(other) => {
            option_name(other) != name && (ALWAYS_LISTED.contains(&name) || matches!(name, "barrier" | "dioread_lock"))
        }
        None => ALWAYS_LISTED.contains(&name),
    };
    contradicted.then(|| match same_subject {
        Some(other) => format!("fstab asks for it, but the mount has {other}"),
        None => "fstab asks for it, but the mount does not have it".to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use crate::host::Switch;
    use crate::host::tree::Tree;

    fn host(release: &str, fstype: &str, asked: &str, listed: &str) -> Tree {
        let tree = Tree::new();
        tree.device("sdb", "8:16", &[]).file("proc/sys/kernel/osrelease", release);
        tree.file("etc/fstab", &format!("\u{feff}/dev/sdb /data {fstype} {asked} 0 2\r\n"));
        tree.mounts(&[&format!("61 20 8:16 / /data rw - {fstype} /dev/sdb {listed}")]);
        tree
    }

    fn ignored(tree: &Tree) -> Vec<String> {
        tree.storage("/data").ignored_options.into_iter().map(|ignored| ignored.option).collect()
    }

    #[test]
    fn xfs_nobarrier_is_ignored_from_4_10_though_still_listed() {
        for (release, barriers) in [("4.8.0-36", Switch::Off), ("4.10.0", Switch::On), ("4.18.0-5.el8", Switch::On)] {
            let tree = host(release, "xfs", "nobarrier", "rw,nobarrier");
            assert_eq!(tree.storage("/data").barriers, barriers, "{release}");
            assert_eq!(ignored(&tree) == ["nobarrier"], barriers == Switch::On, "{release}");
        }
    }

    #[test]
    fn the_log_outranks_the_version_for_the_device_that_it_names() {
        for (device, barriers) in [("sdb", Switch::On), ("sdc", Switch::Off)] {
            let tree = host("4.4.0-vendor", "xfs", "defaults", "rw,nobarrier");
            tree.file("dev/kmsg", &format!("4,1,1,-;XFS ({device}): nobarrier option is deprecated, ignoring."));
            assert_eq!(tree.storage("/data").barriers, barriers);
        }
    }

    #[test]
    fn ordinary_fstab_lines_have_no_ignored_option() {
        for (fstype, asked, listed) in [
            (
                "ext4",
                "defaults,nofail,x-systemd.device-timeout=5,_netdev,errors=remount-ro,commit=5",
                "rw,errors=remount-ro",
            ),
            ("ext4", "barrier=0,data=ordered,noatime,relatime,commit=0", "rw,relatime,nobarrier,commit=5"),
            ("btrfs", "compress=zstd,discard,subvol=@,space_cache", "rw,compress=zstd:3,discard=async,subvol=/@"),
            ("xfs", "barrier,inode64,logbsize=256k,discard,nodiscard", "rw,inode64,logbsize=256k"),
        ] {
            assert_eq!(ignored(&host("6.1.0", fstype, asked, listed)), [""; 0], "{asked}");
        }
    }

    #[test]
    fn an_option_that_did_not_reach_the_mount_is_ignored() {
        let tree = host("6.1.0", "ext4", "discard,data=writeback,barrier=1", "rw,data=ordered,nobarrier");
        assert_eq!(ignored(&tree), ["discard", "data=writeback", "barrier"]);
    }
}
