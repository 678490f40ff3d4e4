//! Whether most syncs are over `max_sync_p50`. It needs no baseline and only a few beats, because a disk that is
//! terrible from the start gets one beat in half a minute.

use std::collections::VecDeque;

use crate::judge::watch::waits::Work;
use crate::probe::beat::Beat;
use crate::stats;

const LEAST_BEATS: usize = 4;
/// How long the beats must have been over it. With a baseline other rules speak first, and a checkpoint is no fault.
const SECONDS_AT_FIRST: f64 = 30.0;
const SECONDS_WITH_A_BASELINE: f64 = 150.0;
const SHARE_TO_BEGIN: f64 = 0.75;
const SHARE_TO_END: f64 = 0.25;
const BEATS_TO_END: usize = 12;
/// Quicker beats than this add nothing but memory.
const LEAST_GAP_SECONDS: f64 = 0.5;
/// From this depth of the queue on, somebody else was ahead of a beat for much of its time.
const SHARED_DEPTH: f64 = 1.5;
const LEAST_FILLED_SHARE: f64 = 0.25;

#[derive(Debug)]
pub struct Ceiling {
    limit_seconds: f64,
    is_missed: bool,
    /// The uptime and the length of each, newest first.
    beats: VecDeque<(f64, f64)>,
}

/// A beat behind a queue that a sound disk would have been no quicker with says nothing either way. Where runs have
/// shown that this disk's requests are quick, it takes that many more of them.
fn is_explained(beat: &Beat, request_seconds: Option<f64>) -> bool {
    let Some(traffic) = beat.during else { return false };
    let work = Work { traffic, seconds: beat.seconds, busy_seconds: beat.seconds, was_stuck: false };
    work.depth() >= SHARED_DEPTH
        && work.slowness(0.0).is_none()
        && request_seconds.is_none_or(|each| work.filled_seconds(each) >= LEAST_FILLED_SHARE * beat.seconds)
}

impl Ceiling {
    pub fn new(limit_seconds: f64, is_missed: bool) -> Self {
        Self { limit_seconds, is_missed, beats: VecDeque::new() }
    }

    /// True if the ceiling has just been missed, or has stopped being so.
    pub fn add(&mut self, beat: &Beat, uptime: f64, has_baseline: bool, request_seconds: Option<f64>) -> bool {
        let seconds = beat.seconds - beat.cpu_wait_seconds;
        let is_too_soon = self.beats.front().is_some_and(|(last, _)| uptime - last < LEAST_GAP_SECONDS);
        if is_too_soon || (seconds > self.limit_seconds && is_explained(beat, request_seconds)) {
            return false;
        }
        self.beats.push_front((uptime, seconds));
        let lasting = if has_baseline { SECONDS_WITH_A_BASELINE } else { SECONDS_AT_FIRST };
        let covering = self.beats.iter().position(|(time, _)| uptime - time >= lasting);
        let window = if self.is_missed { Some(BEATS_TO_END) } else { covering.map(|oldest| oldest + 1) };
        let Some(window) = window else { return false };
        self.beats.truncate(window.max(LEAST_BEATS));
        let over = self.beats.iter().filter(|(_, seconds)| *seconds > self.limit_seconds).count();
        let share = over as f64 / self.beats.len() as f64;
        let turns = if self.is_missed { share <= SHARE_TO_END } else { share >= SHARE_TO_BEGIN };
        let turns = turns && self.beats.len() >= LEAST_BEATS;
        self.is_missed ^= turns;
        turns
    }

    /// The median beat, while the ceiling is missed.
    pub fn missed_at(&self) -> Option<f64> {
        let median = stats::median(self.beats.iter().map(|(_, seconds)| *seconds)).map(|all| (all * 1e6).ceil() / 1e6);
        if self.is_missed { median } else { None }
    }
}
