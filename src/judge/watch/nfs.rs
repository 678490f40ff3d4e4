//! NFS does not count the requests in flight. They are those sent and not answered, less those that never will be.

use crate::host::activity::Activity;
use crate::host::nfs::Counters;

#[derive(Debug, Default)]
pub struct Unanswered {
    /// At the reading where something was last seen to complete.
    settled: Option<Counters>,
    /// Sends that a lost connection or a retransmission has left without a reply.
    lost: u64,
    was_stuck: bool,
}

fn unanswered(counters: &Counters) -> u64 {
    counters.sends.saturating_sub(counters.replies)
}

/// A reply to another mount counts too: the unanswered requests on a shared connection may be that mount's.
fn completed(counters: &Counters) -> u64 {
    counters.operations.wrapping_add(counters.replies).wrapping_sub(counters.lease_operations)
}

fn mishaps(counters: &Counters) -> (u64, u64) {
    (counters.reconnects, counters.retransmissions)
}

impl Unanswered {
    pub fn activity(&mut self, now: &Counters) -> Activity {
        let has_completed = self.settled.is_none_or(|settled| completed(&settled) != completed(now));
        if has_completed {
            let may_have_lost = self.was_stuck || mishaps(&self.settled.unwrap_or_default()) != mishaps(now);
            // Too many are written off while some are in flight, and the first calm reading puts that right.
            self.lost = if may_have_lost { unanswered(now) } else { self.lost.min(unanswered(now)) };
            self.settled = Some(*now);
        }
        // Without a connection nothing is sent, and only this shows that somebody waits.
        let has_asked = self.settled.is_some_and(|settled| settled.revalidations != now.revalidations);
        let in_flight = unanswered(now).saturating_sub(self.lost).max(has_asked.into());
        self.was_stuck = in_flight > 0 && !has_completed;
        Activity { traffic: now.traffic, completed: completed(now), in_flight, busy_millis: None }
    }
}
