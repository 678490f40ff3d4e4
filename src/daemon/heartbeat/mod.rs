//! One target's heartbeat, from one config, place and child to the next.

mod beating;
mod counters;
mod plan;

use std::rc::Rc;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use self::beating::{Heartbeat, RETRY_GAP};
use self::plan::Plan;
use super::shared::Daemon;
use super::tracked::Tracked;
use crate::judge::monitor::event::Event;
use crate::judge::monitor::pulse::Pulse;
use crate::process::child::Child;

/// A pause can end by itself.
const PAUSE_POLL: Duration = Duration::from_secs(1);

pub async fn run(daemon: Rc<Daemon>, name: String) {
    while !daemon.is_stopping.get() {
        let Some(plan) = daemon.model().target(&name).map(Plan::of) else { return };
        let Some(plan) = plan else {
            daemon.rescheduled.notified().await;
            continue;
        };
        if daemon.model().target(&name).is_some_and(Tracked::is_paused) {
            let _ = timeout(PAUSE_POLL, daemon.rescheduled.notified()).await;
            continue;
        }
        let (_at_work, mut child) = (daemon.at_work.enter(name.clone()), None);
        tokio::select! {
            biased;
            () = plan.outdated.cancelled() => {}
            () = until_moved_or_paused(&daemon, &plan) => {}
            () = follow(&daemon, &plan, &mut child) => {}
        }
        if let Some(child) = child {
            daemon.abandon(&name, child);
        }
    }
}

async fn until_moved_or_paused(daemon: &Daemon, plan: &Plan) {
    while daemon.model().target(&plan.spec.name).is_some_and(|target| plan.is_wanted_by(target)) {
        daemon.rescheduled.notified().await;
    }
}

/// Ends only when it is time for another child.
async fn follow(daemon: &Daemon, plan: &Plan, child: &mut Option<Child>) {
    let ended = match plan.placement.obstacle() {
        Some(failure) => Err(failure),
        None => Heartbeat::beat_until_paused(daemon, plan, child).await,
    };
    if let Err(failure) = ended {
        daemon.report(&plan.spec, Event::Heartbeat(Pulse::Failed(failure)));
        sleep(RETRY_GAP).await;
    }
}
