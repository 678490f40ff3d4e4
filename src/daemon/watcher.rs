//! Reading the counters of the watched filesystems, once a second.

use std::fs::File;
use std::rc::Rc;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tokio::time::sleep;

use super::discovery::Discovery;
use super::shared::Daemon;
use super::supervisor::off_thread;
use super::tracked::now;
use crate::host::activity::{read_diskstats, read_mountstats};
use crate::judge::watch::filesystem::Condition;
use crate::render::filesystems;

const TICK: Duration = Duration::from_secs(1);
/// `mountstats` has a line for every mount, and pages for each of NFS.
const NFS_TICK: Duration = Duration::from_secs(2);

/// The kernel marks an open mount table when it changes, and asking takes the mark off.
fn has_changed(table: &File) -> bool {
    let mut asked = [PollFd::new(table, PollFlags::PRI)];
    poll(&mut asked, Some(&Timespec::default())).is_ok_and(|ready| ready > 0)
}

/// The table is opened before this returns, so that no later mount is missed.
pub fn count_disks(daemon: Rc<Daemon>) -> impl Future<Output = ()> {
    let table = daemon.options.roots.mount_tables().iter().find_map(|path| File::open(path).ok());
    async move {
        loop {
            if daemon.model().config.discover.is_none() {
                daemon.rescheduled.notified().await;
                continue;
            }
            if table.as_ref().is_some_and(has_changed) || wants_another_look(&daemon.model().discovery) {
                daemon.mounts_changed.notify_one();
            }
            tick(&daemon);
            sleep(TICK).await;
        }
    }
}

fn wants_another_look(discovery: &Discovery) -> bool {
    !discovery.sites.is_empty() && discovery.watch.filesystems.iter().any(|each| discovery.is_worth_another_look(each))
}

fn tick(daemon: &Daemon) {
    let (diskstats, now) = (read_diskstats(&daemon.options.roots), now());
    daemon.update(|model| {
        let watch = &mut model.discovery.watch;
        watch.count_disks(&diskstats, now.uptime);
        for index in watch.judge(now, model.config.stall_after) {
            let status = watch.filesystems[index].status(&watch.meters);
            match (status.state, filesystems::trouble(&status)) {
                (Condition::Watched, _) | (_, None) => {
                    tracing::info!(filesystem = status.mountpoint, "no longer slow or stalled")
                }
                (state, Some(trouble)) => tracing::warn!(filesystem = status.mountpoint, "{state}: {trouble}"),
            }
        }
    });
}

pub async fn count_nfs(daemon: Rc<Daemon>) {
    loop {
        if !daemon.model().discovery.watch.has_nfs() {
            daemon.listed.notified().await;
            continue;
        }
        // The file is behind a lock that a mount or an unmount can hold.
        let roots = daemon.options.roots.clone();
        if let Ok(mountstats) = off_thread(move || Ok(read_mountstats(&roots))).await {
            daemon.update(|model| model.discovery.watch.count_nfs(&mountstats, now().uptime));
        }
        sleep(NFS_TICK).await;
    }
}
