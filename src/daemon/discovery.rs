//! What the daemon knows of the host's filesystems.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::tracked::Tracked;
use crate::host::inventory::Scope;
use crate::host::mounts::MountTable;
use crate::judge::discover::NotProbed;
use crate::judge::watch::Watch;
use crate::judge::watch::filesystem::Watched;
use crate::probe::site::Site;
use crate::probe::survey::Claim;

/// Between two looks at a root that somebody may be about to make ready.
const SOON: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Discovery {
    pub watch: Watch,
    pub mounts: MountTable,
    /// With its links resolved.
    pub state_folder: String,
    /// The command that makes this daemon's folders.
    pub prepare: String,
    /// This and the next are by mount point.
    pub sites: HashMap<String, Surveyed>,
    pub not_probed: HashMap<String, NotProbed>,
}

pub struct Surveyed {
    pub device: String,
    pub at: Instant,
    /// The filesystem's count of writes at the time. Until that moves, another look would only wake its disk.
    pub writes: u64,
    pub site: Site,
}

impl Discovery {
    fn is_on(&self, path: &str, filesystem: &Watched) -> bool {
        self.mounts.find(path).is_some_and(|mount| mount.device == filesystem.listed.mount.device)
    }

    /// Until the next listing, what a reload has excluded must not be chosen.
    pub fn narrow_to(&mut self, scope: Option<&Scope>) {
        self.watch.keep_only(|listed| scope.is_some_and(|scope| scope.has(&listed.mount)));
    }

    pub fn holds_state(&self, filesystem: &Watched) -> bool {
        self.is_on(&self.state_folder, filesystem)
    }

    pub fn surveyed(&self, filesystem: &Watched) -> Option<&Surveyed> {
        self.sites.get(filesystem.mountpoint()).filter(|surveyed| surveyed.device == filesystem.listed.mount.device)
    }

    /// Whether it has been written to since its root was looked at.
    pub fn may_have_changed(&self, filesystem: &Watched) -> bool {
        self.surveyed(filesystem).is_some_and(|last| last.writes != filesystem.writes(&self.watch.meters))
    }

    /// A disk that has just been plugged in gets its first folder, or ours, a moment after it is mounted.
    pub fn is_worth_another_look(&self, filesystem: &Watched) -> bool {
        let why = self.not_probed.get(filesystem.mountpoint());
        matches!(why, Some(NotProbed::Claimed(Claim::Empty) | NotProbed::Unprepared))
            && self.surveyed(filesystem).is_some_and(|last| last.at.elapsed() >= SOON)
            && self.may_have_changed(filesystem)
    }

    /// The device number of a target's filesystem. A paused one may not have been looked at since the start.
    pub fn device_of(&self, Tracked { judge, .. }: &Tracked) -> Option<&str> {
        let path = match (judge.known_placement(), &judge.memory.home) {
            (Some(placement), _) if placement.missing_mount.is_some() => return None,
            (Some(placement), _) => &placement.location.path,
            (None, Some(home)) if home.path == judge.memory.spec.path => &home.resolved_path,
            (None, _) => &judge.memory.spec.path,
        };
        Some(&self.mounts.find(path)?.device)
    }
}
