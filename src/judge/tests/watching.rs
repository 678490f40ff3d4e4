//! Filesystems that are only watched, on made-up counters.

use std::time::Duration;

use proptest::prelude::*;

use crate::host::inventory::{self, Scope};
use crate::host::tree::Tree;
use crate::judge::findings::finding::Kind;
use crate::judge::monitor::event::Time;
use crate::judge::watch::Watch;
use crate::judge::watch::filesystem::Condition::{self, Slow, Stalled, Watched};
use crate::judge::watch::filesystem::{Facts, FilesystemStatus};

/// What a device completes in a second, and how long each takes.
#[derive(Clone, Copy, Default)]
struct Second {
    requests: f64,
    wait: f64,
    bytes_each: f64,
    flushes: f64,
    flush_wait: f64,
    in_flight: u64,
}

const IDLE: Second = Second { requests: 0.0, wait: 0.0, bytes_each: 0.0, flushes: 0.0, flush_wait: 0.0, in_flight: 0 };
const HUNG: Second = Second { in_flight: 3, ..IDLE };

/// A disk that takes this long for each request, with so many waiting.
fn saturated(service: f64, depth: f64) -> Second {
    Second { requests: 1.0 / service, wait: service * depth, bytes_each: 4096.0, in_flight: depth as u64, ..IDLE }
}

/// One writer that syncs each write. The kernel counts the wait for a flush as a write too.
fn committing(flush_wait: f64) -> Second {
    let commits = 1.0 / flush_wait;
    Second {
        requests: 2.0 * commits,
        wait: flush_wait / 2.0,
        bytes_each: 2048.0,
        flushes: commits,
        flush_wait,
        in_flight: 1,
    }
}

struct Machine {
    tree: Tree,
    watch: Watch,
    /// By device: requests, sectors, their seconds, busy seconds, flushes and their seconds.
    totals: std::collections::BTreeMap<&'static str, [f64; 6]>,
    uptime: f64,
}

impl Machine {
    /// `/` and `/one` are partitions of sda, `/mirror` is on sdb and sdc, and `/nfs` is on a server.
    fn new() -> Self {
        let tree = Tree::new();
        tree.device("sda", "8:0", &[]).device("sda/sda1", "8:1", &[]).device("sda/sda2", "8:2", &[]);
        tree.device("sdb", "8:16", &[]).device("sdc", "8:32", &[]).device("md0", "9:0", &["sdb", "sdc"]);
        tree.file("sys/block/md0/md/level", "raid1").mounts(&[
            "21 20 8:2 / /one rw - ext4 /dev/sda2 rw",
            "22 20 9:0 / /mirror rw - xfs /dev/md0 rw",
            "23 20 0:50 / /nfs rw - nfs4 filer:/export rw",
            "24 20 0:51 / /smb rw - cifs //filer/share rw",
        ]);
        let mut machine = Self { tree, watch: Watch::default(), totals: Default::default(), uptime: 100.0 };
        machine.read_facts();
        machine.run(1, &[]);
        machine
    }

    fn read_facts(&mut self) {
        let mut snapshot = self.tree.snapshot();
        self.watch.take_listing(inventory::list(&snapshot, &Scope::default()));
        for each in self.watch.filesystems.clone() {
            self.watch.take_facts(&each.listed, Facts::read(&each.listed, each.was_writable, &mut snapshot));
        }
    }

    fn tick(&mut self) {
        self.watch.judge(Time { unix: self.uptime, uptime: self.uptime }, Duration::from_secs(20));
        self.uptime += 1.0;
    }

    /// Returns the worst that any filesystem was meanwhile.
    fn run(&mut self, seconds: usize, devices: &[(&str, Second)]) -> Condition {
        let mut worst = Watched;
        for _ in 0..seconds {
            let mut diskstats = String::new();
            for name in ["sda", "sda1", "sda2", "sdb", "sdc", "md0"] {
                let now = devices.iter().find(|(each, _)| *each == name).map_or(IDLE, |(_, second)| *second);
                let (waited, totals) = (now.requests * now.wait, self.totals.entry(name).or_default());
                let busy = if now.in_flight > 0 { 1.0 } else { waited.min(1.0) };
                let sectors = now.requests * now.bytes_each / 512.0;
                let more =
                    [now.requests, sectors, waited * 1e3, busy * 1e3, now.flushes, now.flushes * now.flush_wait * 1e3];
                *totals = std::array::from_fn(|index| totals[index] + more[index]);
                let ([writes, sectors, millis, busy, flushes, flush_millis], in_flight) =
                    (totals.map(|total| total as u64), now.in_flight);
                diskstats += &format!(
                    "   8       0 {name} 0 0 0 0 {writes} 0 {sectors} {millis} {in_flight} {busy} 0 0 0 0 0 {flushes} {flush_millis}\n"
                );
            }
            self.watch.count_disks(&diskstats, self.uptime);
            self.tick();
            worst = self.watch.filesystems.iter().map(|each| each.condition).fold(worst, Ord::max);
        }
        worst
    }

    /// The counters stay as they are given.
    fn nfs(
        &mut self,
        seconds: usize,
        Nfs { connects, sends, replies, writes, leases, revalidations, waiting, returns }: Nfs,
    ) -> Condition {
        let mountstats = format!(
            "device /dev/sda1 mounted on / with fstype ext4\n\
             device filer:/export mounted on /nfs with fstype nfs4 statvers=1.1\n\
             \topts:\trw,vers=4.2\n\tevents:\t{revalidations} 7 0 0\n\
             \txprt:\ttcp 726 0 {connects} 0 3 {sends} {replies} 0 900 0 2 0 {waiting}\n\tper-op statistics\n\
             \t       WRITE: {writes} {writes} 0 4096 100 0 {writes} {writes} 0\n\
             \t DELEGRETURN: {returns} {returns} 0 100 100 0 1 1 0\n\
             \t    SEQUENCE: {leases} {leases} 0 100 100 0 1 1 0\n"
        );
        for _ in 0..seconds {
            self.watch.count_nfs(&mountstats, self.uptime);
            self.tick();
        }
        self.state("/nfs")
    }

    fn status(&self, mountpoint: &str) -> FilesystemStatus {
        self.watch.filesystems.iter().find(|each| each.mountpoint() == mountpoint).unwrap().status(&self.watch.meters)
    }

    fn state(&self, mountpoint: &str) -> Condition {
        self.status(mountpoint).state
    }
}

#[derive(Clone, Copy)]
struct Nfs {
    connects: u64,
    sends: u64,
    replies: u64,
    writes: u64,
    leases: u64,
    revalidations: u64,
    waiting: u64,
    returns: u64,
}

const CALM: Nfs =
    Nfs { connects: 1, sends: 100, replies: 100, writes: 90, leases: 10, revalidations: 5, waiting: 0, returns: 0 };

#[test]
fn a_hang_is_a_stall_within_twenty_seconds_and_ends_with_its_requests() {
    let mut machine = Machine::new();
    let hung = [("sda", HUNG), ("sda2", HUNG)];
    assert_eq!(machine.run(14, &hung), Watched);
    assert_eq!(machine.status("/one").stall_seconds, Some(0.0));
    machine.run(3, &hung);
    assert_eq!(machine.status("/one").stall_seconds, Some(16.0));
    assert_eq!(["/one", "/", "/mirror"].map(|name| machine.state(name)), [Stalled, Stalled, Watched]);
    machine.run(100, &hung);
    let at_last = Second { requests: 3.0, wait: 117.0, ..IDLE };
    assert_eq!(machine.run(1, &[("sda", at_last), ("sda2", at_last)]), Watched);
    assert_eq!(machine.run(120, &[]), Watched);
}

#[test]
fn a_hung_member_stalls_its_mirror_only_once_nothing_completes() {
    let mut machine = Machine::new();
    assert_eq!(
        machine.run(60, &[("sdb", HUNG), ("sdc", saturated(0.01, 1.0)), ("md0", saturated(0.01, 1.0))]),
        Watched
    );
    // Older kernels count nothing in flight on md.
    assert_eq!(machine.run(17, &[("sdb", HUNG)]), Stalled);
}

#[test]
fn counters_that_say_nothing_give_no_stall_and_no_figure() {
    let mut machine = Machine::new();
    assert_eq!(machine.run(60, &[("sdb", Second { in_flight: u32::MAX.into(), ..IDLE })]), Watched);
    machine.tree.file("sys/block/sda/queue/iostats", "0");
    machine.read_facts();
    assert_eq!(machine.run(60, &[("sda", HUNG), ("sda2", HUNG)]), Watched);
    assert_eq!(["/one", "/smb"].map(|name| machine.status(name).stall_seconds), [None, None]);
}

#[test]
fn waits_that_are_bad_on_any_disk_are_slow_after_a_minute_and_until_they_end() {
    for (second, seconds) in
        [(committing(0.35), 0.35), (committing(2.0), 2.0), (saturated(0.5, 1.0), 0.5), (saturated(0.2, 16.0), 3.2)]
    {
        let mut machine = Machine::new();
        assert_eq!(machine.run(35, &[("sdb", second)]), Watched);
        machine.run(35, &[("sdb", second)]);
        let slow = machine.status("/mirror").slow.unwrap();
        assert!((slow.seconds / seconds - 1.0).abs() < 0.15, "{slow:?}");
        assert_eq!(machine.state("/one"), Watched);
        machine.run(30, &[("sdb", saturated(0.01, 1.0))]);
        assert_eq!(machine.state("/mirror"), Watched);
    }
}

#[test]
fn a_slow_layer_above_quick_disks_is_slow() {
    assert_eq!(
        Machine::new().run(70, &[("md0", saturated(0.6, 1.0)), ("sdb", Second { requests: 2.0, wait: 0.001, ..IDLE })]),
        Slow
    );
}

#[test]
fn a_disk_that_is_slow_only_to_wake_or_for_a_moment_is_not_slow() {
    let mut machine = Machine::new();
    for _ in 0..30 {
        assert_eq!(machine.run(1, &[("sdb", Second { requests: 1.0, wait: 0.9, ..IDLE })]), Watched);
        assert_eq!(machine.run(8, &[]), Watched);
    }
    for _ in 0..5 {
        assert_eq!(machine.run(25, &[("sdb", committing(1.0))]), Watched);
        assert_eq!(machine.run(35, &[("sdb", committing(0.005))]), Watched);
    }
}

#[test]
fn an_hour_of_a_saturated_hard_disk_is_watched_and_so_is_its_starved_partition() {
    let deep = Second { flushes: 0.2, flush_wait: 5.0, ..saturated(0.02, 256.0) };
    let starved = Second { requests: 0.2, wait: 5.0, in_flight: 1, ..IDLE };
    let mut machine = Machine::new();
    assert_eq!(machine.run(3600, &[("sda", deep), ("sda1", deep), ("sda2", starved)]), Watched);
    let status = machine.status("/");
    assert_eq!((status.requests_per_second, status.wait_seconds.map(f64::round)), (Some(50.0), Some(5.0)));
}

#[test]
fn a_read_only_remount_is_a_finding_and_a_mount_that_was_always_so_is_not() {
    let mut machine = Machine::new();
    machine.tree.mounts(&["21 20 8:2 / /one ro - ext4 /dev/sda2 ro", "25 20 8:16 / /archive ro - ext4 /dev/sdb ro"]);
    machine.read_facts();
    let kinds = |name| Vec::from_iter(machine.status(name).findings.iter().map(|finding| finding.kind));
    assert_eq!((kinds("/one"), kinds("/archive")), (vec![Kind::ReadOnly], vec![]));
}

#[test]
fn nfs_is_stalled_while_its_requests_go_unanswered_though_its_lease_is_renewed() {
    let mut machine = Machine::new();
    assert_eq!(machine.nfs(60, CALM), Watched);
    let waiting = Nfs { sends: 108, replies: 104, writes: 94, ..CALM };
    assert_eq!(machine.nfs(17, waiting), Stalled);
    assert_eq!(machine.nfs(1, Nfs { sends: 109, replies: 105, leases: 11, waiting: 4, ..waiting }), Stalled);
    // The four were sent again on a new connection, so the first four sends never get a reply.
    let recovered = Nfs { connects: 2, sends: 113, replies: 109, writes: 98, leases: 11, waiting: 4, ..CALM };
    assert_eq!(machine.nfs(1, recovered), Watched);
    assert_eq!(machine.nfs(60, recovered), Watched);
    assert_eq!(machine.nfs(17, Nfs { sends: 114, ..recovered }), Stalled);
}

#[test]
fn nfs_that_lost_replies_long_ago_is_calm_and_one_with_no_connection_is_stalled_once_it_is_asked() {
    let (mut machine, scarred) = (Machine::new(), Nfs { connects: 4, sends: 130, ..CALM });
    assert_eq!(machine.nfs(60, scarred), Watched);
    assert_eq!(machine.nfs(17, Nfs { revalidations: 6, ..scarred }), Stalled);
}

#[test]
fn an_answer_to_the_servers_own_call_is_no_request_in_flight() {
    let mut machine = Machine::new();
    machine.nfs(5, CALM);
    let recalled = Nfs { sends: 102, replies: 101, returns: 1, ..CALM };
    assert_eq!(machine.nfs(60, recalled), Watched);
    // A call that nothing follows is known for what it was at the next renewal.
    machine.nfs(5, Nfs { sends: 103, ..recalled });
    assert_eq!(machine.nfs(60, Nfs { sends: 104, replies: 102, leases: 11, ..recalled }), Watched);
}

#[test]
fn clients_that_wait_for_a_slow_flush_together_do_not_excuse_it() {
    let six = Second { requests: 6.0 / 0.35, wait: 0.35, in_flight: 6, ..committing(0.35) };
    assert_eq!(Machine::new().run(70, &[("sdb", six)]), Slow);
}

#[test]
fn a_disk_that_takes_longer_than_a_span_for_each_request_is_slow_between_its_stalls() {
    let mut machine = Machine::new();
    for _ in 0..8 {
        machine.run(16, &[("sdb", HUNG)]);
        machine.run(1, &[("sdb", Second { requests: 1.0, wait: 17.0, in_flight: 1, ..IDLE })]);
    }
    assert_eq!(machine.state("/mirror"), Slow);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, ..crate::testing::seeded() })]

    #[test]
    fn no_queue_makes_a_sound_disk_slow(service in 1e-4..0.04, depth in 1.0..1024.0, bytes_each in 4096.0..1e6, more in 1.0..500.0) {
        // Its flush waits for the queue, and then for the cache to empty. So a whole queue passes between two.
        let per_flush = depth + more;
        let service = service + bytes_each / 50e6;
        let flush_wait = service * depth + per_flush * 0.005;
        let second = Second { bytes_each, flushes: 1.0 / service / per_flush, flush_wait, ..saturated(service, depth) };
        prop_assert_eq!(Machine::new().run(120, &[("sdb", second)]), Watched);
    }
}
