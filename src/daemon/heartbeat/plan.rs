//! Where and how a target is to beat.

use tokio_util::sync::CancellationToken;

use crate::config;
use crate::daemon::tracked::Tracked;
use crate::judge::monitor::spec::{HeartbeatSpec, TargetSpec};
use crate::probe::placement::Placement;

/// All that a child is started with. A change to it ends the child.
pub struct Plan {
    pub config: config::Target,
    pub spec: TargetSpec,
    pub heartbeat: HeartbeatSpec,
    pub placement: Placement,
    pub outdated: CancellationToken,
}

impl Plan {
    pub fn is_wanted_by(&self, target: &Tracked) -> bool {
        let is_same_place = |placement: &Placement| {
            let disks =
                |placement: &Placement| Vec::from_iter(placement.storage.disks.iter().map(|disk| disk.name.clone()));
            (&placement.location, &placement.refusal) == (&self.placement.location, &self.placement.refusal)
                && disks(placement) == disks(&self.placement)
        };
        // The end of a stall is still waited for.
        (!target.is_paused() || target.judge.memory.heartbeat.is_stalled)
            && target.judge.known_placement().is_some_and(is_same_place)
    }

    pub fn of(target: &Tracked) -> Option<Self> {
        Some(Self {
            heartbeat: target.judge.memory.heartbeat_spec()?,
            placement: target.judge.known_placement()?.clone(),
            outdated: target.outdated.clone(),
            config: target.config.clone()?,
            spec: target.judge.memory.spec.clone(),
        })
    }
}
