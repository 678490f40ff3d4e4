//! The counters that watching reads every second, of every block device at once.

use std::fs;

use super::diskstats::SECTOR_BYTES;
use super::traffic::{Requests, Traffic};
use super::{Roots, text};

/// The kernel prints a count that has gone below zero as a very large one.
const MOST_IN_FLIGHT: u64 = 1 << 30;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Activity {
    pub traffic: Traffic,
    /// Requests of any kind so far.
    pub completed: u64,
    pub in_flight: u64,
    /// Time with a request in flight, where that is counted.
    pub busy_millis: Option<u64>,
}

/// Empty if it cannot be read, as is the next.
pub fn read_diskstats(roots: &Roots) -> String {
    fs::read_to_string(roots.proc.join("diskstats")).unwrap_or_default()
}

/// Only root can read another process's.
pub fn read_mountstats(roots: &Roots) -> String {
    let read = ["self/mountstats", "1/mountstats"].iter().find_map(|file| fs::read(roots.proc.join(file)).ok());
    text::escape_invalid(&read.unwrap_or_default())
}

/// A line of `/proc/diskstats` as the device's name and the rest, which need not be parsed for most.
pub fn devices(diskstats: &str) -> impl Iterator<Item = (&str, &str)> {
    diskstats.lines().filter_map(|line| {
        line.trim_ascii_start().split_once(' ')?.1.trim_ascii_start().split_once(' ')?.1.split_once(' ')
    })
}

impl Activity {
    pub fn parse(fields: &str) -> Option<Self> {
        let (mut all, mut count) = ([0_u64; 17], 0);
        for (slot, word) in all.iter_mut().zip(fields.split_ascii_whitespace()) {
            (*slot, count) = (word.parse().ok()?, count + 1);
        }
        // Any other count is a torn line.
        if ![11, 15, 17].contains(&count) {
            return None;
        }
        let [reads, _, read_sectors, read_millis, writes, _, written_sectors, write_millis, ..] = all;
        let [.., in_flight, busy_millis, queue_millis, discards, _, _, _, flushes, flush_millis] = all;
        Some(Self {
            traffic: Traffic {
                reads: Requests { count: reads, millis: read_millis },
                writes: Requests { count: writes, millis: write_millis },
                flushes: (count == 17).then_some(Requests { count: flushes, millis: flush_millis }),
                read_bytes: read_sectors.saturating_mul(SECTOR_BYTES),
                written_bytes: written_sectors.saturating_mul(SECTOR_BYTES),
                queue_millis,
            },
            completed: [reads, writes, discards, flushes].into_iter().fold(0, u64::wrapping_add),
            in_flight: if in_flight < MOST_IN_FLIGHT { in_flight } else { 0 },
            busy_millis: Some(busy_millis),
        })
    }
}
