//! Which of the changed settings is blamed, on made-up trees.

use crate::host::kernel::Kernel;
use crate::host::storage::Storage;
use crate::host::tree::Tree;
use crate::judge::compare::comparison::{Comparison, Side};
use crate::judge::compare::result::WorkloadResult;
use crate::judge::explain::suspects::{Likelihood, Suspect};
use crate::probe::workload::{self, Pattern, Workload, WorkloadSpec};
use crate::units::MIB;

const DISK: &str = "sys/devices/pci0000:00/0000:00:17.0/ata1/host0/target0:0:0/0:0:0:0/block/sda";
const ADAPTER: &str = "sys/devices/pci0000:00/0000:00:17.0";
const VULNERABILITIES: &str = "sys/devices/system/cpu/vulnerabilities";
const CRYPTTAB: &str = "vault UUID=1 /etc/keys/vault.key luks";

/// `/db` is XFS on LUKS on LVM on RAID 5 on bcache, and `/nfs` is NFS.
fn host() -> Tree {
    let tree = Tree::new();
    tree.attached(DISK.trim_start_matches("sys/devices/"), "8:0").device("bcache0", "251:0", &["sda"]);
    tree.device("md0", "9:0", &["bcache0"]).device("dm-0", "253:0", &["md0"]).device("dm-1", "253:1", &["dm-0"]);
    tree.files(DISK, &[("queue/nr_requests", "256"), ("queue/rq_affinity", "1"), ("device/queue_depth", "32")]);
    tree.files(
        DISK,
        &[("queue/max_sectors_kb", "1280"), ("queue/scheduler", "[none] bfq"), ("queue/read_ahead_kb", "128")],
    );
    tree.file("sys/kernel/iommu_groups/7/type", "DMA-FQ")
        .link(&format!("{ADAPTER}/iommu_group"), "sys/kernel/iommu_groups/7");
    tree.file("sys/module/libata/parameters/fua", "0").link(&format!("{ADAPTER}/driver"), "sys/bus/pci/drivers/ahci");
    tree.file("sys/block/bcache0/bcache/cache_mode", "writethrough [writeback] writearound none");
    tree.files("sys/block/md0/md", &[("level", "raid5"), ("stripe_cache_size", "8192"), ("sync_speed", "none")]);
    tree.files("sys/block/dm-0/dm", &[("name", "vg-db-real"), ("uuid", "LVM-a-real")])
        .file("sys/block/dm-0/holders/dm-1", "");
    tree.files(
        "sys/block/dm-1",
        &[("dm/name", "vault"), ("dm/uuid", "CRYPT-LUKS2-b"), ("queue/read_ahead_kb", "1024")],
    );
    tree.file("etc/crypttab", &format!("{CRYPTTAB},no-write-workqueue")).file("sys/module/xfs/parameters/knob", "1");
    tree.file("sys/class/bdi/0:50/read_ahead_kb", "15360")
        .file("proc/cmdline", "ro")
        .file("proc/sys/vm/dirty_ratio", "20");
    tree.file("proc/sys/kernel/osrelease", "6.1").file("proc/self/cgroup", "0::/probe");
    tree.files("sys/fs/cgroup", &[("cgroup.controllers", "io"), ("probe/io.max", "")]);
    tree.file(
        &format!("{VULNERABILITIES}/spectre_v2"),
        "Mitigation: Enhanced IBRS, IBPB: conditional, RSB filling, BHI: Vulnerable",
    );
    tree.file(&format!("{VULNERABILITIES}/itlb_multihit"), "KVM: Mitigation: VMX disabled");
    mount(&tree, "rw", "rsize=1048576");
    tree
}

fn mount(tree: &Tree, of_xfs: &str, of_nfs: &str) {
    tree.mounts(&[
        &format!("61 20 253:1 / /db rw - xfs /dev/mapper/vault {of_xfs}"),
        &format!("62 20 0:50 / /nfs rw - nfs4 filer:/db rw,{of_nfs},addr=192.0.2.{}", fastrand::u8(..)),
    ]);
}

type Speeds = fn(&Workload) -> f64;
const ALL: Speeds = |_| 0.3;
const READS: Speeds = |each| if each.writes() { 1.0 } else { 0.3 };
const WRITES: Speeds = |each| if each.writes() { 0.3 } else { 1.0 };
const SCAN: Speeds = |each| if each.name == "scan" { 0.07 } else { 1.0 };

fn results(speeds: Speeds) -> Vec<WorkloadResult> {
    let workloads = workload::defaults().into_iter().chain([Workload::new("scan", Pattern::SequentialRead, 100)]);
    let result = |each: Workload| WorkloadResult {
        bytes_per_second: Some(1e8 * speeds(&each)),
        spec: Some(WorkloadSpec::new(&each, 64 * MIB)),
        workload: each.name,
        ..WorkloadResult::default()
    };
    workloads.map(result).collect()
}

fn suspects(tree: &Tree, path: &str, speeds: Speeds, change: impl FnOnce(&Tree)) -> Vec<Suspect> {
    fn side<'a>((kernel, storage, results): &'a (Kernel, Storage, Vec<WorkloadResult>)) -> Side<'a> {
        Side { kernel, storage, results: Some(results.iter().collect()), findings: Vec::new(), syncs_are_real: None }
    }
    let before = (tree.snapshot().kernel, tree.storage(path), results(|_| 1.0));
    change(tree);
    let after = (tree.snapshot().kernel, tree.storage(path), results(speeds));
    Comparison::of(path, &side(&before), Some(&side(&after)), None).suspects
}

type Edit = Box<dyn Fn(&Tree)>;

fn write(path: &str, text: &str) -> Edit {
    let (path, text) = (path.to_owned(), text.to_owned());
    Box::new(move |tree| _ = tree.file(&path, &text))
}

fn change_what_is_harmless(tree: &Tree) {
    tree.files(DISK, &[("queue/nr_requests", "128"), ("queue/rq_affinity", "2"), ("queue/max_sectors_kb", "512")]);
    tree.file("proc/sys/vm/dirty_ratio", "10").file("proc/sys/kernel/osrelease", "6.12");
    tree.file("sys/module/libata/parameters/new_knob", "0");
}

#[test]
fn the_cause_ranks_before_harmless_changes_and_a_new_kernel() {
    use Likelihood::{Changed, Likely};
    let deep: Speeds = |each| if each.threads == 32 { 0.2 } else { 1.0 };
    let cases: Vec<(&str, Speeds, Edit, &str, Likelihood)> = vec![
        ("/nfs", READS, Box::new(|tree| mount(tree, "rw", "rsize=8192")), "option.rsize", Likely),
        ("/nfs", SCAN, write("sys/class/bdi/0:50/read_ahead_kb", "128"), "bdi.read_ahead_kb", Likely),
        ("/nfs", ALL, Box::new(|tree| mount(tree, "rw", "rsize=1048576,sec=krb5p")), "option.sec", Changed),
        ("/db", ALL, write("proc/cmdline", "ro libata.force=1.00:noncq"), "boot.libata.force", Likely),
        ("/db", |_| 0.06, Box::new(|tree| mount(tree, "rw,discard", "ro")), "option.discard", Changed),
        ("/db", SCAN, write("sys/block/dm-1/queue/read_ahead_kb", "16"), "queue.read_ahead_kb", Likely),
        ("/db", deep, write(&format!("{DISK}/device/queue_depth"), "4"), "device.queue_depth", Likely),
        ("/db", ALL, write("sys/kernel/iommu_groups/7/type", "DMA"), "iommu", Likely),
        ("/db", WRITES, write("etc/crypttab", CRYPTTAB), "crypt.no-write-workqueue", Likely),
        (
            "/db",
            WRITES,
            write("sys/block/bcache0/bcache/cache_mode", "[writethrough] writeback"),
            "bcache.cache_mode",
            Likely,
        ),
        ("/db", WRITES, write("sys/block/dm-0/holders/dm-9", ""), "snapshots", Likely),
        ("/db", WRITES, write("sys/block/md0/md/stripe_cache_size", "256"), "md.stripe_cache_size", Likely),
        ("/db", READS, write("sys/fs/cgroup/probe/io.max", "9:0 riops=100"), "io_limit", Likely),
        ("/db", |_| 0.1, write("sys/module/libata/parameters/fua", "1"), "module.libata.fua", Changed),
        ("/db", WRITES, write("sys/module/xfs/parameters/knob", "0"), "module.xfs.knob", Changed),
    ];
    for (path, speeds, cause, setting, likelihood) in cases {
        let found = suspects(&host(), path, speeds, |tree| {
            cause(tree);
            change_what_is_harmless(tree);
        });
        assert_eq!((&*found[0].change.setting, found[0].likelihood), (setting, likelihood), "{found:#?}");
        assert!(found.len() > 2 && found[1..].iter().all(|other| other.likelihood != Likely), "{found:#?}");
    }
}

#[test]
fn a_cache_that_is_really_switched_off_is_the_cause_of_slow_writes() {
    let cache_type = format!("{DISK}/device/scsi_disk/0:0:0:0/cache_type");
    let tree = host();
    let found = suspects(tree.file(&cache_type, "write back"), "/db", WRITES, |tree| {
        tree.file(&cache_type, "write through").file(&format!("{DISK}/queue/write_cache"), "write through");
        change_what_is_harmless(tree);
    });
    assert_eq!((&*found[0].change.setting, found[0].likelihood), ("device_cache", Likelihood::Likely));
}

#[test]
fn a_workload_without_a_number_dismisses_nothing() {
    let no_commits: Speeds = |each| if each.name == "buffered_fsync_4" { 0.0 } else { 1.0 };
    let found = suspects(&host(), "/db", no_commits, write(&format!("{DISK}/queue/scheduler"), "none [bfq]"));
    assert_eq!(found[0].likelihood, Likelihood::Changed);
}

#[test]
fn each_sentence_is_true_of_the_workloads_that_moved() {
    let said = |speeds, path: &str, text: &str| {
        let found = suspects(&host(), "/db", speeds, write(path, text));
        format!("{} {}", found[0].likelihood, found[0].evidence)
    };
    let read_ahead = |speeds| said(speeds, "sys/block/dm-1/queue/read_ahead_kb", "16");
    assert_eq!(read_ahead(SCAN), "likely it acts on buffered reads; it can explain scan at 0.07x");
    assert_eq!(read_ahead(WRITES), "unlikely it acts on buffered reads, and none of those moved");
    assert!(read_ahead(ALL).starts_with("changed it acts on buffered reads; it can explain scan at 0.30x, but not "));
    assert!(said(ALL, "proc/cmdline", "libata.force=noncq").starts_with("likely it acts on the device"));
    assert!(said(WRITES, "sys/fs/cgroup/probe/io.max", "9:0 riops=100").starts_with("changed "));
    assert!(said(ALL, "sys/fs/cgroup/probe/io.max", "9:0 rbps=99000000000").starts_with("changed "));
    let metadata: Speeds = |each| if each.pattern == Pattern::Metadata { 0.5 } else { 1.0 };
    assert!(said(metadata, &format!("{VULNERABILITIES}/retbleed"), "Mitigation: IBRS").starts_with("changed "));
    assert!(said(WRITES, "sys/module/xfs/parameters/knob", "0").starts_with("changed "));
}

fn changes(change: impl FnOnce(&Tree)) -> Vec<String> {
    suspects(&host(), "/db", ALL, change).iter().map(|suspect| suspect.change.to_string()).collect()
}

#[test]
fn a_mitigation_or_parameter_that_comes_or_goes_is_a_change() {
    let status = |name: &str, text: &str| changes(write(&format!("{VULNERABILITIES}/{name}"), text));
    assert_eq!(status("mds", "Vulnerable: Clear CPU buffers attempted, no microcode").len(), 1);
    assert_eq!(
        status("spectre_v2", "Mitigation: Enhanced IBRS, IBPB, STIBP"),
        ["mitigation.spectre_v2.stibp absent -> forced"]
    );
    assert_eq!(status("retbleed", "Mitigation: IBRS"), ["mitigation.retbleed absent -> Mitigation: IBRS"]);
    assert_eq!(
        status("spectre_v2", "Mitigation: Enhanced / Automatic IBRS; IBPB: conditional; BHI: SW loop, KVM: SW loop"),
        ["mitigation.spectre_v2.bhi Vulnerable -> SW loop"]
    );
    assert_eq!(changes(|tree| _ = tree.remove("sys/module/xfs/parameters/knob")), ["module.xfs.knob 1 -> absent"]);
    assert_eq!(changes(write(&format!("{DISK}/queue/nomerges"), "2")), ["queue.nomerges absent -> 2"]);
}

#[test]
fn reworded_text_and_values_that_move_by_themselves_are_no_change() {
    let found = changes(|tree| {
        let reworded = "Mitigation: Enhanced / Automatic IBRS; IBPB: conditional; PBRSB-eIBRS: Not affected";
        tree.files(
            VULNERABILITIES,
            &[("spectre_v2", reworded), ("itlb_multihit", "KVM: Mitigation: Split huge pages")],
        );
        tree.files(VULNERABILITIES, &[("tsa", "Not affected"), ("srbds", "Unknown: Dependent on hypervisor status")]);
        tree.file("sys/module/xfs/parameters/knob", "Y").file("sys/module/xfs/parameters/current_allocated_bytes", "5");
        tree.file("sys/block/md0/md/sync_speed", "812").file("sys/block/bcache0/bcache/dirty_data", "1.5M");
        mount(tree, "rw,attr2,inode64,nosuid,seclabel", "ro");
    });
    assert_eq!(found, [""; 0]);
}

#[test]
fn no_secret_is_read_into_a_report() {
    let tree = host();
    tree.file("etc/crypttab", "vault UUID=1 /keys/SECRET luks,keyscript=SECRET,header=/SECRET,discard");
    tree.files("sys/module/xfs/parameters", &[("master_key", "SECRET"), ("table", "0 8 crypt aes SECRET")]);
    tree.file("etc/fstab", "//u:SECRET@filer/db /nfs cifs username=u,password=SECRET,,SECRET,rw 0 0");
    mount(&tree, "rw", "secret=SECRET");
    let report = serde_json::to_string(&["/db", "/nfs"].map(|path| tree.storage(path))).unwrap();
    assert!(report.contains(r#""crypt.discard":"on""#) && report.contains("username=u") && !report.contains("SECRET"));
}

#[test]
fn on_arm64_the_log_says_whether_page_tables_are_isolated() {
    let tree = host();
    tree.file("proc/cpuinfo", "Features\t: fp asimd").file(&format!("{VULNERABILITIES}/meltdown"), "Not affected");
    let pti = |log: &str| tree.file("dev/kmsg", log).snapshot().kernel.pti.to_string();
    assert_eq!(pti("6,900,5,-;the ring has wrapped"), "unknown");
    assert_eq!(pti("6,0,0,-;Booting Linux"), "off");
    assert_eq!(pti("6,9,0,-;CPU features: kernel page table isolation forced ON by KASLR"), "on");
    let found = suspects(&tree, "/db", ALL, |tree| _ = tree.file("proc/cmdline", "kpti=off").file("dev/kmsg", ""));
    let found = Vec::from_iter(found.iter().map(|suspect| suspect.change.to_string()));
    assert_eq!(found, ["pti on -> off", "boot.kpti unset -> off"]);
}
