//! The recent past of each watched device. Times are seconds of uptime.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use serde::{Deserialize, Serialize};

use super::waits::Work;
use crate::host::activity::Activity;
use crate::judge::monitor::event::Time;
use crate::stats;

/// Of work, which are a minute at default settings.
pub const SPANS: usize = 6;
/// A device that has not been counted for this long is gone.
const GONE_SECONDS: f64 = 15.0;

/// Long enough to reach back past the rounds that confirm a collapse.
pub const SECONDS_KEPT: usize = 300;

/// What some disks did in the second up to a Unix time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Second {
    pub time: f64,
    pub requests: f64,
    pub bytes: f64,
    /// The mean of those that completed.
    pub wait_seconds: Option<f64>,
    pub in_flight: f64,
}

/// Between two readings: requests, bytes and seconds waited, each for a second; and the requests left in flight.
#[derive(Clone, Copy, Debug)]
struct Step {
    ended: f64,
    seconds: f32,
    figures: [f32; 4],
}

#[derive(Debug)]
pub struct Meter {
    latest: Activity,
    read_at: f64,
    /// The reading since which nothing has completed.
    pub completed_at: f64,
    /// The reading since which, besides, some request has been in flight.
    waiting_since: Option<f64>,
    span_start: (f64, Activity),
    /// Newest first.
    pub spans: VecDeque<Work>,
    first_read_at: f64,
    /// Oldest first, and without those in which it was idle.
    steps: VecDeque<Step>,
}

impl Meter {
    fn new(activity: Activity, now: f64) -> Self {
        Self {
            latest: activity,
            read_at: now,
            completed_at: now,
            waiting_since: (activity.in_flight > 0).then_some(now),
            span_start: (now, activity),
            spans: VecDeque::new(),
            first_read_at: now,
            steps: VecDeque::new(),
        }
    }

    fn observe(&mut self, activity: Activity, now: f64) {
        let has_completed = activity.completed != self.latest.completed;
        if (has_completed || activity.in_flight > 0) && now > self.read_at {
            self.add_step(activity, now);
        }
        if has_completed {
            (self.completed_at, self.waiting_since) = (now, None);
        }
        self.waiting_since = if activity.in_flight > 0 { self.waiting_since.or(Some(now)) } else { None };
        (self.latest, self.read_at) = (activity, now);
    }

    fn add_step(&mut self, activity: Activity, now: f64) {
        let work = Work { traffic: activity.traffic.since(self.latest.traffic), ..Work::default() };
        let seconds = now - self.read_at;
        let [requests, bytes, waited] =
            [work.traffic.requests() as f64, work.traffic.bytes() as f64, work.waited_seconds()]
                .map(|all| all / seconds);
        let figures = [requests, bytes, waited, activity.in_flight as f64].map(|figure| figure as f32);
        self.steps.drain(..self.steps.len().saturating_sub(SECONDS_KEPT - 1));
        self.steps.push_back(Step { ended: now, seconds: seconds as f32, figures });
    }

    /// For how long it has been seen to have requests and complete none, counted from `from` at the earliest.
    pub fn stuck_seconds(&self, from: f64) -> f64 {
        self.waiting_since.map_or(0.0, |since| (self.read_at - since.max(from)).max(0.0))
    }

    pub fn writes(&self) -> u64 {
        self.latest.traffic.writes.count
    }

    fn end_span(&mut self) {
        let (began, before) = std::mem::replace(&mut self.span_start, (self.read_at, self.latest));
        let mut work = Work {
            traffic: self.latest.traffic.since(before.traffic),
            seconds: self.read_at - began,
            was_stuck: self.waiting_since.is_some_and(|since| since <= began),
            ..Work::default()
        };
        // The counter is printed in 32 bits, and wraps.
        let counted = self.latest.busy_millis.zip(before.busy_millis).map(|(now, was)| now.wrapping_sub(was) as u32);
        work.busy_seconds = counted.map_or(work.waited_seconds(), |millis| f64::from(millis) / 1e3).min(work.seconds);
        if work.seconds > 0.0 {
            self.spans.truncate(SPANS - 1);
            self.spans.push_front(work);
        }
    }
}

/// By name. One that is wanted has none until it has been counted.
#[derive(Debug, Default)]
pub struct Meters(HashMap<String, Option<Meter>>);

impl Meters {
    pub fn want<'a>(&mut self, names: impl IntoIterator<Item = &'a String>) {
        let names = BTreeSet::from_iter(names);
        self.0.retain(|name, _| names.contains(name));
        for name in names {
            self.0.entry(name.clone()).or_default();
        }
    }

    /// `read` is called only for a device that is wanted.
    pub fn observe(&mut self, name: &str, now: f64, read: impl FnOnce() -> Option<Activity>) {
        if let Some(slot) = self.0.get_mut(name)
            && let Some(activity) = read()
        {
            slot.get_or_insert_with(|| Meter::new(activity, now)).observe(activity, now);
        }
    }

    pub fn end_spans(&mut self, now: f64) {
        for slot in self.0.values_mut() {
            slot.take_if(|meter| now - meter.read_at > GONE_SECONDS);
            if let Some(meter) = slot {
                meter.end_span();
            }
        }
    }

    pub fn of<'a>(&'a self, names: &'a [String]) -> impl Iterator<Item = &'a Meter> + Clone {
        names.iter().filter_map(|name| self.0.get(name)?.as_ref())
    }

    /// The sum of these devices over the last minutes, oldest first.
    pub fn seconds(&self, names: &[String], now: Time) -> Vec<Second> {
        let Some(first_read_at) = self.of(names).map(|meter| meter.first_read_at).reduce(f64::min) else {
            return Vec::new();
        };
        let mut reached = first_read_at.max(now.uptime - SECONDS_KEPT as f64);
        // Devices are read together, so their steps end at the same times.
        let mut steps = BTreeMap::<u64, Step>::new();
        for step in self.of(names).flat_map(|meter| &meter.steps).filter(|step| step.ended > reached) {
            let sum = steps.entry((step.ended * 1e3) as u64).or_insert(Step { figures: [0.0; 4], ..*step });
            sum.figures = std::array::from_fn(|index| sum.figures[index] + step.figures[index]);
        }
        let time = |uptime: f64| ((now.unix - now.uptime + uptime) * 10.0).round() / 10.0;
        let mut seconds = Vec::new();
        for step in steps.into_values() {
            while reached + 0.5 < step.ended - f64::from(step.seconds) {
                reached += 1.0;
                seconds.push(Second { time: time(reached), ..Second::default() });
            }
            let [requests, bytes, waited, in_flight] = step.figures.map(f64::from);
            let wait_seconds = (requests > 0.0).then(|| (waited / requests * 1e6).round() / 1e6);
            let (requests, bytes) = (stats::rounded(requests), bytes.round());
            seconds.push(Second { time: time(step.ended), requests, bytes, wait_seconds, in_flight });
            reached = step.ended;
        }
        seconds
    }

    /// Whether some device has had requests, and completed none, from this time or before.
    pub fn has_waited_since(&self, time: f64) -> bool {
        self.0.values().flatten().any(|meter| meter.waiting_since.is_some_and(|since| since <= time))
    }

    pub fn longest_stuck_seconds(&self) -> f64 {
        self.0.values().flatten().map(|meter| meter.stuck_seconds(0.0)).fold(0.0, f64::max)
    }
}
