//! The filesystems of a host, with no daemon.

use std::time::Duration;

use crate::host::activity::{read_diskstats, read_mountstats};
use crate::host::inventory::{self, Scope};
use crate::host::snapshot::Snapshot;
use crate::judge::discover::{self, NotProbed};
use crate::judge::monitor::event::Time;
use crate::judge::users::user::Usage;
use crate::judge::watch::Watch;
use crate::judge::watch::filesystem::{Condition, Facts, FilesystemStatus, Watched, stall_limit_seconds};
use crate::units;

const TICK: Duration = Duration::from_millis(50);

pub fn list(snapshot: &mut Snapshot, scope: &Scope) -> Watch {
    let (mut watch, listing) = (Watch::default(), inventory::list(snapshot, scope));
    watch.take_listing(listing.clone());
    for listed in listing {
        watch.take_facts(&listed, Facts::read(&listed, false, snapshot));
    }
    watch
}

/// It takes no time unless some device has had a request in flight all along, and then until that is a stall.
pub fn watch_briefly(mut watch: Watch, snapshot: &Snapshot, stall_after: Duration) -> Vec<FilesystemStatus> {
    let began = units::uptime_now();
    loop {
        let now = Time { unix: units::unix_now(), uptime: units::uptime_now() };
        watch.count_disks(&read_diskstats(&snapshot.roots), now.uptime);
        if watch.has_nfs() {
            watch.count_nfs(&read_mountstats(&snapshot.roots), now.uptime);
        }
        watch.judge(now, stall_after);
        let is_settled = watch.filesystems.iter().any(|each| each.condition == Condition::Stalled)
            || now.uptime - began > 2.0 * stall_limit_seconds(stall_after);
        // A captured tree is one moment, in which a busy disk looks like a stuck one.
        if is_settled || snapshot.roots.captured || !watch.meters.has_waited_since(began + TICK.as_secs_f64()) {
            break;
        }
        std::thread::sleep(TICK);
    }
    let status = |filesystem: &Watched| {
        let why = discover::ruled_out(filesystem, false).unwrap_or(NotProbed::Off);
        let not_probed = Some(why.advice("diskprobe prepare"));
        let usage = Usage { users_unknown: Some("only the daemon follows them".into()), ..Usage::default() };
        FilesystemStatus { not_probed, usage, ..filesystem.status(&watch.meters) }
    };
    watch.filesystems.iter().map(status).collect()
}
