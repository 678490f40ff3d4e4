//! What `matrix` makes of a plan before it touches a device.

use std::fs;

use crate::documents::number;
use crate::support::{Run, assert_contains, diskprobe, folder, repo, write};

#[test]
fn a_dry_run_gives_the_cost_and_touches_nothing() {
    let folder = folder();
    let plan = repo("config/matrix/options-and-cache.yaml");
    let found = diskprobe(["matrix", "--dry-run", "--dir"]).arg(folder.path()).arg(plan).json(0);
    assert_eq!(found["cell_count"], 72);
    assert_eq!(number(&found["estimated_seconds"]), 60.0 * (6.0 * 0.5 + 1.0));
    let mebibytes = (number(&found["most_written_bytes"]) - number(&found["device_bytes"])) / 1024.0 / 1024.0;
    assert_eq!(mebibytes, 60.0 * (64.0 + 4.0 * 128.0));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[test]
fn a_bad_plan_is_refused_with_its_line() {
    for (plan, error) in [
        ("filesystems:\n  - type: xsf\n", ":2: filesystems[0].type: unknown value `xsf`; did you mean `xfs`"),
        ("filesystems: [{type: xfs}]\nrepeat: 2\n", ":2: repeat: unknown key `repeat`; did you mean `repeats`"),
        ("filesystems: [{type: xfs}]\nworkloads: [direct_raed_1]\n", "did you mean `direct_read_1`"),
        ("filesystems: [{type: xfs}, {type: XFS}]\n", "`xfs` is in the plan twice"),
        ("filesystems: [{type: none, mount: [sync]}]\n", "the raw device has no mkfs or mount options"),
        ("filesystems:\n  - type: xfs\n    mkfs:\n      - -l logdev=log\n", ":4: filesystems[0].mkfs[0]: `logdev=log`"),
        ("filesystems: [{type: btrfs, mkfs: [other.img]}]\n", "not among the flags of mkfs.btrfs"),
        ("filesystems: [{type: ext4, mount: ['noatime,bind']}]\n", "`bind` could reach beyond"),
        ("filesystems: []\n", "name at least one"),
    ] {
        let folder = folder();
        let file = write(&folder, "plan.yaml", plan);
        assert_contains(&diskprobe(["matrix", "--dry-run"]).arg(file).exits(2).stderr, error);
    }
}
