//! The devices that one filesystem's requests pass through, and what their counters say of it.

use super::meter::{Meter, Meters, SPANS};
use super::waits::{Slowness, Work};
use crate::host::stack::Layer;
use crate::host::storage::Storage;

/// A disk that is idle for most of a span may be slow only to wake, and holds nobody up for long.
const LEAST_BUSY_SHARE: f64 = 0.2;
const SLOW_SPANS_TO_BEGIN: usize = SPANS - 1;
const SOUND_SPANS_TO_END: usize = 2;

/// By the names of their meters. A filesystem on several devices has a stack for each.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stack {
    /// What the filesystem is on. It is several only for the paths of an NVMe disk.
    pub top: Vec<String>,
    /// At the bottom. They are among the rest.
    pub disks: Vec<String>,
    pub all: Vec<String>,
}

impl Stack {
    pub fn of_one(name: String) -> Self {
        Self { top: vec![name.clone()], disks: vec![name.clone()], all: vec![name] }
    }

    pub fn of(storage: &Storage) -> Vec<Self> {
        let mut stacks: Vec<Self> = Vec::new();
        for layer in &storage.layers {
            let names = counted_on(layer, storage);
            if layer.depth == 0 {
                stacks.push(Self { top: names.clone(), ..Self::default() });
            }
            let Some(stack) = stacks.last_mut() else { continue };
            if layer.below.is_empty() {
                stack.disks.extend(names.clone());
            }
            stack.all.extend(names);
        }
        stacks
    }

    pub fn disks_of(stacks: &[Self]) -> Vec<String> {
        stacks.iter().flat_map(|stack| stack.disks.clone()).collect()
    }

    /// A disk that hangs stalls an idle filesystem too. One that a mirror or another path makes up for does not.
    pub fn stall_seconds(&self, meters: &Meters) -> Option<f64> {
        let completed_at = meters.of(&self.top).map(|meter| meter.completed_at).fold(0.0, f64::max);
        meters.of(&self.all).map(|meter| meter.stuck_seconds(completed_at)).reduce(f64::max)
    }

    /// Called as a span ends.
    pub fn slowness(&self, meters: &Meters, was_slow: bool) -> Option<Slowness> {
        let spans = Vec::from_iter((0..SPANS).map(|age| self.slowness_of_span(meters, age)));
        let was_stuck =
            |age| meters.of(&self.all).any(|meter| meter.spans.get(age).is_some_and(|work: &Work| work.was_stuck));
        let is_bad = |age: &usize| spans[*age].is_some() || was_stuck(*age);
        let lasts = (0..SOUND_SPANS_TO_END).any(|age| is_bad(&age));
        // The requests that end one stall are not a slow disk.
        let recurs =
            spans.iter().rposition(Option::is_some) > spans.iter().position(Option::is_some).map(|age| age + 1);
        let begins = recurs && (0..SPANS).filter(is_bad).count() >= SLOW_SPANS_TO_BEGIN;
        if lasts && (begins || was_slow) { spans.into_iter().flatten().next() } else { None }
    }

    fn slowness_of_span(&self, meters: &Meters, age: usize) -> Option<Slowness> {
        let span = |meter: &Meter| meter.spans.get(age).copied();
        let is_busy = |work: &Work| work.busy_seconds >= LEAST_BUSY_SHARE * work.seconds;
        let disks = meters.of(&self.disks).filter_map(span);
        // A partition or a volume also waits for the queues of the others on its disks.
        let below = disks.clone().map(|work| work.longest_sound_wait()).fold(0.0, f64::max);
        let of_disks = disks.filter(is_busy).find_map(|work| work.slowness(0.0));
        of_disks.or_else(|| meters.of(&self.top).filter_map(span).filter(is_busy).find_map(|top| top.slowness(below)))
    }
}

/// With `iostats` off a device shows requests in flight, and never one that completes.
fn counted_on(layer: &Layer, storage: &Storage) -> Vec<String> {
    let is_off = |layer: &Layer| layer.attributes.get("queue.iostats").is_some_and(|on| on.as_deref() == Some("0"));
    let whole = layer.below.first().and_then(|name| storage.layer(name));
    let paths = storage.disks.iter().find(|disk| disk.name == layer.name).map_or(&[][..], |disk| &disk.paths);
    if !paths.is_empty() {
        paths.to_vec()
    } else if is_off(layer) || (layer.kind == "partition" && whole.is_some_and(is_off)) {
        Vec::new()
    } else {
        vec![layer.name.clone()]
    }
}
