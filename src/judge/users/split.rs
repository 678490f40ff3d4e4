//! From the counters of cgroups and disks to users, with each request counted once.

use std::collections::BTreeMap;
use std::slice;

use super::amount::Amount;
use super::user::User;
use crate::host::cgroup_tree::{self, Accounting, Active, ByDevice};
use crate::host::party::{Names, Party};
use crate::host::route::Route;
use crate::stats;

/// What no cgroup but the root was charged with: the kernel's own I/O, and that of processes in no group.
pub const UNATTRIBUTED: &str = "unattributed";
const USERS_KEPT: usize = 8;
/// The counters are read a moment apart, which leaves crumbs.
const LEAST_REQUESTS_PER_SECOND: f64 = 1.0;
const LEAST_SHARE: f64 = 0.005;

/// All that one pod, container or unit did.
#[derive(Debug, Default)]
pub struct Done {
    cgroup: String,
    counts: ByDevice,
    holds_us: bool,
}

/// By name, so that no two users have the same.
pub fn by_party(groups: &[Active], names: &Names) -> BTreeMap<String, Done> {
    let mut parties = BTreeMap::<String, Done>::new();
    for group in groups {
        let party = Party::of(&group.name);
        let name = party.name(names);
        let done = parties.entry(if name == UNATTRIBUTED { party.cgroup.clone() } else { name }).or_default();
        (done.cgroup, done.holds_us) = (party.cgroup, done.holds_us || group.is_ours);
        cgroup_tree::add(&mut done.counts, &group.own);
    }
    parties
}

/// What happened on one route between two readings.
pub struct Reading<'a> {
    pub seconds: f64,
    pub groups: &'a [Active],
    pub parties: &'a BTreeMap<String, Done>,
    pub names: &'a Names,
    pub accounting: &'a Accounting,
    /// As the disks counted it.
    pub total: Amount,
    /// By our rounds and beats.
    pub own: Amount,
    /// Nobody else is in our unit or container.
    pub are_we_alone: bool,
}

impl Reading<'_> {
    /// The busiest first.
    pub fn users(&self, route: &Route) -> Vec<User> {
        let (mut found, mut unattributed, mut own) = (Vec::new(), self.total, self.own);
        for (name, done) in self.parties {
            let [top, shared] = [&route.top, &route.shared].map(|devices| Amount::on(devices, &done.counts));
            let members = route.members.iter().map(|(number, _)| Amount::on(slice::from_ref(number), &done.counts));
            let mut amount = Amount::greatest([top, shared]).or_member(Amount::greatest(members));
            unattributed = unattributed - amount;
            if done.holds_us {
                let others = if self.are_we_alone { Amount::default() } else { amount - own };
                (amount, own) = (others, own - amount);
            }
            found.push((&*done.cgroup, name.as_str(), amount));
        }
        found.push(("/", UNATTRIBUTED, unattributed - own));
        found.retain(|(_, _, amount)| amount.work() >= LEAST_REQUESTS_PER_SECOND * self.seconds);
        found.sort_by(|a, b| b.2.work().total_cmp(&a.2.work()));
        let all: f64 = found.iter().map(|(_, _, amount)| amount.work()).sum();
        let user = |(cgroup, name, amount): (&str, &str, Amount)| User {
            cgroup: cgroup.into(),
            name: name.into(),
            requests_per_second: stats::rounded(amount.requests / self.seconds),
            bytes_per_second: (amount.bytes / self.seconds).round(),
            share: stats::rounded(amount.work() / all),
        };
        found.into_iter().take(USERS_KEPT).map(user).filter(|user| user.share >= LEAST_SHARE).collect()
    }
}
