//! Who uses a set of disks, who is new among them, and who is held at a limit.

pub mod amount;
pub mod split;
mod throttled;
pub mod user;
mod usual;

use self::split::Reading;
use self::throttled::Throttled;
use self::user::{Neighbour, Usage, User};
use self::usual::Usual;
use super::findings::finding::Reported;
use crate::host::cgroup_tree::Accounting;
use crate::host::route::Route;
use crate::stats;

/// A neighbour makes at least this share of the work, and this many requests a second: fewer slow no disk.
const LEAST_SHARE: f64 = 0.3;
const LEAST_REQUESTS: f64 = 20.0;
/// Both must have grown. A share also grows when the others slow down, and a rate when everybody is busier.
const TIMES_ITS_SHARE: f64 = 2.0;
const TIMES_ITS_RATE: f64 = 3.0;

#[derive(Debug, Default)]
pub struct Users {
    latest: Vec<User>,
    is_unaccounted: bool,
    usual: Usual,
    pub throttled: Throttled,
}

impl Users {
    /// Nothing becomes usual while the disks are in trouble.
    pub fn add(&mut self, route: &Route, reading: &Reading, is_in_trouble: bool) {
        self.latest = reading.users(route);
        self.is_unaccounted = match reading.accounting {
            Accounting::None => true,
            Accounting::Everywhere => false,
            Accounting::On(devices) => !route.names.keys().any(|device| devices.contains(device)),
        };
        self.usual.add(&self.latest, reading.seconds, is_in_trouble);
        self.throttled.add(route, reading);
    }

    pub fn neighbour(&self) -> Option<Neighbour> {
        self.latest.iter().find_map(|user| {
            let usual = self.usual.of(&user.name)?;
            let is_felt = user.share >= LEAST_SHARE && user.work() >= LEAST_REQUESTS;
            let has_grown = user.share >= TIMES_ITS_SHARE * usual.share && user.work() >= TIMES_ITS_RATE * usual.work;
            (is_felt && has_grown).then(|| Neighbour {
                cgroup: user.cgroup.clone(),
                name: user.name.clone(),
                share: user.share,
                usual_share: stats::rounded(usual.share),
                is_by_bytes: user.work() > user.requests_per_second,
            })
        })
    }

    pub fn usage(&self, is_slow: bool) -> Usage {
        let why = "cgroups do not count I/O on its disks; under systemd, set DefaultIOAccounting=yes";
        Usage {
            users: self.latest.clone(),
            users_unknown: self.is_unaccounted.then(|| why.into()),
            neighbour: if is_slow { self.neighbour() } else { None },
        }
    }

    /// Adds those that are not among the findings already. `of` is the target's name or the mount point.
    pub fn add_findings(&self, findings: &mut Vec<Reported>, of: &str) {
        for finding in self.throttled.findings(of) {
            if !findings.iter().any(|known| (known.kind, &known.subject) == (finding.kind, &finding.subject)) {
                findings.push(finding);
            }
        }
    }
}
