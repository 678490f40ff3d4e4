//! The recent past of each watched device. Times are seconds of uptime.

use std::collections::{BTreeSet, HashMap, VecDeque};

use super::waits::Work;
use crate::host::activity::Activity;

/// Of work, which are a minute at default settings.
pub const SPANS: usize = 6;
/// A device that has not been counted for this long is gone.
const GONE_SECONDS: f64 = 15.0;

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
        }
    }

    fn observe(&mut self, activity: Activity, now: f64) {
        if activity.completed != self.latest.completed {
            (self.completed_at, self.waiting_since) = (now, None);
        }
        self.waiting_since = if activity.in_flight > 0 { self.waiting_since.or(Some(now)) } else { None };
        (self.latest, self.read_at) = (activity, now);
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

    /// Whether some device has had requests, and completed none, from this time or before.
    pub fn has_waited_since(&self, time: f64) -> bool {
        self.0.values().flatten().any(|meter| meter.waiting_since.is_some_and(|since| since <= time))
    }

    pub fn longest_stuck_seconds(&self) -> f64 {
        self.0.values().flatten().map(|meter| meter.stuck_seconds(0.0)).fold(0.0, f64::max)
    }
}
