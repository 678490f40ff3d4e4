//! `inspect` on captured hosts, and on mount tables that broke other tools.

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use assert_cmd::Command;
use serde_json::{Value, json};

use crate::documents::{column, columns, compare, list, text};
use crate::hosts::{captured, inspect, tree};
use crate::support::{BINARY, Run, folder, write};

const HOSTS: [(&str, &str); 2] = [("6.1-pti-on", "6.1.0-55-amd64"), ("6.12-pti-on", "6.12.122+deb12-amd64")];

/// Each mount's filesystem and barriers, and the cache and FUA of each of its disks.
fn mounts(report: &Value) -> Value {
    let mut mounts = json!({});
    for target in list(&report["targets"]) {
        let mut disks = json!({});
        for disk in list(&target["disks"]) {
            disks[text(&disk["name"])] = json!([disk["write_cache"], disk["fua"]]);
        }
        mounts[text(&target["mountpoint"])] = json!([target["fstype"], target["barriers"], disks]);
    }
    mounts
}

#[test]
fn a_captured_host_gives_its_ground_truth() {
    let as_built = json!({
        "/data/ext4": ["ext4", "on", {"nvme0n1": ["write back", true]}],
        "/data/fast scratch": ["ext4", "off", {"nvme0n1": ["write back", true]}],
        "/data/xfs": ["xfs", "on", {"sda": ["write back", false], "vda": ["write back", false]}],
        "/srv/bind": ["xfs", "on", {"sda": ["write back", false], "vda": ["write back", false]}],
        "/data/btrfs": ["btrfs", "on", {"vdb": ["write back", false], "vdc": ["write through", false]}],
    });
    for (host, release) in HOSTS {
        let root = captured(host);
        let found = inspect(&root).json(0);
        assert_eq!(found["kernel"]["release"], release);
        assert_eq!(found["kernel"]["pti"], "on");
        assert_eq!(found["kernel"]["boot_parameters"], json!({"pti": "on"}));
        assert_eq!(mounts(&found), as_built);
        assert_eq!(
            columns(&found["findings"], ["kind", "target", "subject"]),
            [["option_ignored", "/data/ext4", "nobh"], ["barriers_off", "/data/fast scratch", "/data/fast scratch"]]
        );
        let folders_below = as_built.as_object().unwrap().keys().map(|mountpoint| format!("{mountpoint}/db"));
        assert_eq!(mounts(&inspect(&root).args(folders_below).json(0)), as_built);
    }
}

#[test]
fn the_table_shows_each_mount_with_its_stack_and_findings() {
    let root = captured("6.12-pti-on");
    insta::assert_snapshot!("inspect", inspect(&root).exits(0).stdout);
}

#[test]
fn a_kernel_upgrade_blames_no_renumbered_device() {
    let roots = HOSTS.map(|(host, _)| captured(host));
    let [before, after] = roots.each_ref().map(|root| inspect(root).arg("/data/xfs").json(0));
    let folder = folder();
    let comparison = compare(&folder, &before, &after).json(0);
    let settings = column(&comparison["suspects"], "setting");
    assert!(settings.contains(&"kernel"), "{settings:?}");
    for unchanged in ["disks", "stack", "barriers", "write_cache", "pti", "model"] {
        assert!(!settings.contains(&unchanged), "{settings:?}");
    }
}

/// Root reads any file, unless it gives up its capabilities.
fn diskprobe_without_privileges() -> Command {
    if !nix::unistd::geteuid().is_root() {
        return Command::new(BINARY);
    }
    let mut command = Command::new("setpriv");
    command.args(["--bounding-set=-all", "--inh-caps=-all", BINARY]);
    command
}

#[test]
fn a_source_that_cannot_be_read_costs_only_itself() {
    let root = captured("6.12-pti-on");
    for name in ["dev/kmsg", "proc/fs/ext4/nvme0n1p3/options", "sys/block/vdc/queue/write_cache"] {
        fs::set_permissions(root.path().join(name), Permissions::from_mode(0o000)).unwrap();
    }
    let arguments = ["inspect", "/data/fast scratch", "/data/xfs", "--root"];
    let found = diskprobe_without_privileges().args(arguments).arg(root.path()).json(0);
    assert_eq!(column(&found["targets"], "barriers"), ["unknown", "on"]);
    assert_eq!(found["sources"]["kernel_log"]["state"], "denied");
    assert_eq!(found["findings"], json!([]));
}

#[test]
fn a_failed_mount_is_not_mounted() {
    let root = tree(&[
        ("proc/1/mountinfo", "20 1 8:1 / / rw - ext4 /dev/sda1 rw"),
        ("etc/fstab", "/dev/sda1 / ext4 defaults 0 1\n/dev/sdb /srv/h xfs noauto,nofail 0 2"),
    ]);
    let found = inspect(&root).args(["/srv/h/probe", "/srv/home"]).json(0);
    assert_eq!(columns(&found["findings"], ["kind", "target"]), [["not_mounted", "/srv/h/probe"]]);
}

#[test]
fn odd_mount_points_stay_distinct_and_a_torn_line_is_counted() {
    let names: [&[u8]; 5] = [br"a\040b\011c\012d\134040", b"\xff", b"\xfe", br"\134xff", b"q\"uote"];
    let mut table = Vec::new();
    for (number, name) in names.iter().enumerate() {
        table.extend(format!("{} 20 8:{number} / /srv/", 60 + number).bytes());
        table.extend(*name);
        table.extend(b" rw - ext4 /dev/sdb rw\n");
    }
    table.extend(b"torn 20 8:1");
    let root = folder();
    write(&root, "proc/1/mountinfo", table);

    let found = inspect(&root).json(0);
    let mountpoints = BTreeSet::from_iter(column(&found["targets"], "mountpoint"));
    assert_eq!(mountpoints.len(), names.len());
    assert!(mountpoints.contains("/srv/a b\tc\nd\\040"), "{mountpoints:?}");
    assert_eq!(found["sources"]["mountinfo"]["bad_lines"], 1);

    let metrics = inspect(&root).args(["--format", "prometheus"]).exits(0).stdout;
    let series: BTreeSet<&str> = metrics.lines().filter(|line| line.starts_with("diskprobe_mount_info{")).collect();
    assert_eq!(series.len(), names.len(), "{metrics}");
}
