//! Reading who uses the disks of the targets and the watched filesystems.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use std::time::{Duration, Instant};

use tokio::task::spawn_local;
use tokio::time::{sleep, timeout};

use super::application::reading_gap;
use super::model::Model;
use super::shared::{Daemon, off_thread};
use crate::host::activity::{self, Activity, read_diskstats};
use crate::host::cgroup_tree::{Scan, Tree};
use crate::host::party::{Identity, Names, Party};
use crate::host::route::Route;
use crate::host::traffic::Traffic;
use crate::judge::monitor::event::Event;
use crate::judge::users::amount::Amount;
use crate::judge::users::split::{self, Reading};
use crate::probe::job::{self, Job};
use crate::probe::round;

const USUAL_GAP: Duration = Duration::from_secs(15);
/// Two readings, of which the second is whole, come within 45 s.
const LONGEST_GAP: Duration = Duration::from_secs(20);
const GAP_IN_TROUBLE: Duration = Duration::from_secs(5);
/// A gap is at least this many times the reading before it, up to the longest.
const REST: u32 = 600;
const WAIT_FOR_ROUNDS: Duration = Duration::from_secs(2);
const WAIT_FOR_NAMES: Duration = Duration::from_secs(1);
const NAMES_KEPT: usize = 1024;
/// The most that a run, or a piece of a fill, can have done and not yet told of.
const UNTOLD: Amount = Amount { requests: 600.0, bytes: 16e6 };

/// The counters at one moment.
struct Moment {
    at: Instant,
    disks: HashMap<String, Traffic>,
    /// By target.
    own: HashMap<String, Amount>,
}

#[derive(Default)]
struct Directory {
    names: RefCell<Names>,
    is_asking: Cell<bool>,
}

pub async fn run(daemon: Rc<Daemon>) {
    let (mut tree, mut earlier, directory) = (Tree::default(), None, Rc::new(Directory::default()));
    loop {
        let mut cost = Duration::ZERO;
        if !daemon.model().routes().is_empty() {
            // A run tells of its I/O as it ends.
            let mut rounds = daemon.saves.rounds_in_progress.subscribe();
            let patience = WAIT_FOR_ROUNDS.min(gap(&daemon.model()) / 2);
            let _ = timeout(patience, rounds.wait_for(|rounds| *rounds == 0)).await.map(drop);
            let (roots, began, mut lent) = (daemon.options.roots.clone(), Instant::now(), std::mem::take(&mut tree));
            let Ok((scan, returned)) = off_thread(move || Ok((lent.scan(&roots), lent))).await else {
                earlier = None;
                sleep(LONGEST_GAP).await;
                continue;
            };
            let now = Moment::take(&daemon);
            (tree, cost) = (returned, began.elapsed());
            if let Some(earlier) = &earlier {
                directory.look_up(&daemon, &scan).await;
                take_reading(&daemon, &scan, &directory.names.borrow(), earlier, &now);
            }
            earlier = Some(now);
        }
        let gap = gap(&daemon.model()).max((REST * cost).min(LONGEST_GAP));
        sleep(gap).await;
    }
}

fn gap(model: &Model) -> Duration {
    let is_urgent =
        model.incidents.open().next().is_some() || model.users.values().any(|it| it.throttled.is_in_doubt());
    reading_gap(model.config.interval).min(if is_urgent { GAP_IN_TROUBLE } else { USUAL_GAP })
}

impl Moment {
    fn take(daemon: &Daemon) -> Self {
        let diskstats = read_diskstats(&daemon.options.roots);
        let traffic = |(name, fields): (&str, &str)| Some((name.to_owned(), Activity::parse(fields)?.traffic));
        Self {
            at: Instant::now(),
            disks: activity::devices(&diskstats).filter_map(traffic).collect(),
            own: daemon.model().running().map(|target| (target.name().to_owned(), target.tally.own)).collect(),
        }
    }

    fn total_since(&self, earlier: &Self, route: &Route) -> Amount {
        let since = |name: &String| Some(self.disks.get(name)?.since(*earlier.disks.get(name)?));
        let total = Traffic::total(route.counted_on.iter().filter_map(since)).map(Amount::of_traffic);
        let members = route.members.iter().filter_map(|(_, name)| since(name)).map(Amount::of_traffic);
        total.unwrap_or_default().or_member(Amount::greatest(members))
    }

    fn own_since(&self, earlier: &Self, target: &str) -> Amount {
        let of = |moment: &Self| moment.own.get(target).copied().unwrap_or_default();
        of(self) - of(earlier)
    }
}

impl Directory {
    /// A child reads the names, and one that hangs leaves the users with their ids.
    async fn look_up(self: &Rc<Self>, daemon: &Daemon, scan: &Scan) {
        let mut wanted = BTreeSet::from_iter(scan.groups.iter().map(|group| Party::of(&group.name).identity));
        if self.names.borrow().len() > NAMES_KEPT {
            self.names.borrow_mut().retain(|identity, _| wanted.contains(identity));
        }
        wanted
            .retain(|identity| !matches!(identity, Identity::Named(_)) && !self.names.borrow().contains_key(identity));
        if wanted.is_empty() || self.is_asking.replace(true) {
            return;
        }
        let (directory, wanted) = (self.clone(), Vec::from_iter(wanted));
        let job = Job::Name { wanted: wanted.clone(), rootfs: daemon.options.roots.rootfs.clone().into() };
        let asking = spawn_local(async move {
            if let Ok(job::Event::Named(names)) = round::ask(&job).await {
                directory.names.borrow_mut().extend(wanted.into_iter().zip(names));
            }
            directory.is_asking.set(false);
        });
        let _ = timeout(WAIT_FOR_NAMES, asking).await;
    }
}

fn take_reading(daemon: &Daemon, scan: &Scan, names: &Names, earlier: &Moment, now: &Moment) {
    let parties = split::by_party(&scan.groups, names);
    let is_our_unit = |name: &str| {
        name.rsplit('/').next().is_some_and(|unit| unit.starts_with("diskprobe") && unit.ends_with(".service"))
    };
    let are_we_alone =
        std::process::id() == 1 || scan.groups.iter().any(|group| group.is_ours && is_our_unit(&group.name));
    let targets = daemon.update(|model| {
        let routes = model.routes();
        model.users.retain(|route, _| routes.contains_key(route));
        let targets = Vec::from_iter(
            model.running().filter_map(|it| Some((it.judge.memory.spec.clone(), Route::of(it.storage())?))),
        );
        for (route, trouble) in routes {
            let mut own = Amount::default();
            for (spec, _) in targets.iter().filter(|(_, its)| its.shared.iter().any(|disk| route.shared.contains(disk)))
            {
                let is_running = model.target(&spec.name).is_some_and(|target| daemon.turns.is_taken(target.storage()));
                own = own + now.own_since(earlier, &spec.name) + if is_running { UNTOLD } else { Amount::default() };
            }
            let reading = Reading {
                seconds: (now.at - earlier.at).as_secs_f64(),
                groups: &scan.groups,
                parties: &parties,
                names,
                accounting: &scan.accounting,
                total: now.total_since(earlier, &route),
                own,
                are_we_alone,
            };
            model.users.entry(route.clone()).or_default().add(&route, &reading, trouble);
        }
        targets
    });
    for (spec, route) in targets {
        let is_there = daemon.model().users.get(&route).is_some_and(|users| users.neighbour().is_some());
        daemon.report(&spec, Event::Neighbour { is_there });
    }
}
