//! NFS does not count the requests in flight. They are those sent and not answered, less those that never will be.

use crate::host::activity::Activity;
use crate::host::nfs::Counters;

#[derive(Debug, Default)]
pub struct Unanswered {
    /// At the reading where something was last seen to complete.
    settled: Option<Counters>,
    latest: Counters,
    /// Sends that get no reply: those of a lost connection, repeated ones, and answers to the server's own calls.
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

fn mishaps(counters: &Counters) -> [u64; 3] {
    [counters.reconnects, counters.retransmissions, counters.returns]
}

/// A renewal of the lease that goes out alone is the one time that the kernel tells how many requests are waiting.
fn waiting_at_renewal(before: &Counters, now: &Counters) -> Option<u64> {
    let grew_by_one = |count: fn(&Counters) -> u64| count(now) == count(before).wrapping_add(1);
    let is_alone = grew_by_one(|it| it.sends) && grew_by_one(|it| it.replies) && grew_by_one(|it| it.lease_operations);
    if is_alone { now.waiting_at_sends?.checked_sub(before.waiting_at_sends?) } else { None }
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
        if let Some(waiting) = waiting_at_renewal(&std::mem::replace(&mut self.latest, *now), now) {
            self.lost = unanswered(now).saturating_sub(waiting);
        }
        // Without a connection nothing is sent, and only this shows that somebody waits.
        let has_asked = self.settled.is_some_and(|settled| settled.revalidations != now.revalidations);
        let in_flight = unanswered(now).saturating_sub(self.lost).max(has_asked.into());
        self.was_stuck = in_flight > 0 && !has_completed;
        Activity { traffic: now.traffic, completed: completed(now), in_flight, busy_millis: None }
    }
}
