//! Block device counters.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use procfs::DiskStat;

use super::sources::Sources;

/// The unit of diskstats, whatever the disk's own sector size.
pub const SECTOR_BYTES: u64 = 512;

fn parse_line(line: &str) -> Option<DiskStat> {
    // Kernels print 14, 18, or 20 and more fields; any other count is a torn line.
    let fields = line.split_whitespace().count();
    let stat = DiskStat::from_line(line).ok()?;
    let whole = match fields {
        14 => true,
        18 => stat.time_discarding.is_some(),
        20.. => stat.time_flushing.is_some(),
        _ => false,
    };
    whole.then_some(stat)
}

/// One device's `stat` file, which costs the same however many disks the host has. It can be read again and again.
pub fn read_device(stat: &File) -> Option<DiskStat> {
    let mut line = [0; 512];
    let length = stat.read_at(&mut line, 0).ok()?;
    parse_line(&format!("0 0 - {}", str::from_utf8(&line[..length]).ok()?))
}

/// node_exporter's default filter: RAM disks, loops, floppies and partitions.
pub fn hidden_by_default(name: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    let stem = name.trim_end_matches(is_digit);
    let lettered_disk =
        |prefix| stem.strip_prefix(prefix).is_some_and(|letter: &str| matches!(letter.as_bytes(), [b'a'..=b'z']));
    let nvme_partition = || {
        let (controller, namespace) = stem.strip_prefix("nvme")?.strip_suffix('p')?.split_once('n')?;
        controller.parse::<u32>().and(namespace.parse::<u32>()).ok()
    };
    stem != name
        && (matches!(stem, "ram" | "loop" | "fd")
            || ["hd", "sd", "vd", "xvd"].into_iter().any(lettered_disk)
            || nvme_partition().is_some())
}

fn times(stat: &mut DiskStat) -> [Option<&mut u64>; 6] {
    [
        Some(&mut stat.time_reading),
        Some(&mut stat.time_writing),
        Some(&mut stat.time_in_progress),
        Some(&mut stat.weighted_time_in_progress),
        stat.time_discarding.as_mut(),
        stat.time_flushing.as_mut(),
    ]
}

/// Keeps the time counters rising: the kernel prints them as 32-bit milliseconds.
#[derive(Default)]
pub struct Counters {
    previous: HashMap<String, DiskStat>,
}

impl Counters {
    pub fn read(&mut self, proc: &Path, sources: &mut Sources) -> Vec<DiskStat> {
        sources
            .lines("diskstats", &proc.join("diskstats"), parse_line)
            .map_or_else(Vec::new, |stats| self.advance(stats))
    }

    fn advance(&mut self, stats: Vec<DiskStat>) -> Vec<DiskStat> {
        let mut by_name: BTreeMap<_, _> = stats.into_iter().map(|stat| (stat.name.clone(), stat)).collect();
        for (name, stat) in &mut by_name {
            let Some(before) = self.previous.get_mut(name) else { continue };
            let new_device = stat.reads < before.reads || stat.writes < before.writes;
            if new_device {
                continue;
            }
            for pair in times(stat).into_iter().zip(times(before)) {
                if let (Some(now), Some(before)) = pair
                    && *now < *before
                {
                    let step = (*now as u32).wrapping_sub(*before as u32);
                    // A small step back is rounding in the kernel, not 49 days of I/O.
                    *now = before.saturating_add(if step < 1 << 31 { step.into() } else { 0 });
                }
            }
        }
        self.previous = by_name.clone().into_iter().collect();
        by_name.into_values().collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn writes(count: u64, milliseconds: u64) -> Vec<DiskStat> {
        vec![parse_line(&format!("8 0 sda 0 0 0 0 {count} 0 0 {milliseconds} 0 0 0")).unwrap()]
    }

    #[test]
    fn a_time_counter_that_wraps_keeps_rising() {
        let mut counters = Counters::default();
        counters.advance(writes(1000, 4_294_967_000));
        assert_eq!(counters.advance(writes(1100, 704))[0].time_writing, 4_294_968_000);
        assert_eq!(counters.advance(writes(1200, 904))[0].time_writing, 4_294_968_200);
    }

    #[test]
    fn counters_that_fall_together_are_a_new_device() {
        let mut counters = Counters::default();
        counters.advance(writes(1000, 4_294_967_000));
        assert_eq!(counters.advance(writes(5, 704))[0].time_writing, 704);
    }

    #[test]
    fn the_default_filter_keeps_whole_disks() {
        for name in ["sda", "sdaa", "nvme0n1", "nvme0c0n1", "dm-3", "md0", "vdb", "mmcblk0p1"] {
            assert!(!hidden_by_default(name), "{name}");
        }
        for name in ["sda1", "xvdb12", "nvme10n2p3", "loop7", "ram0", "fd0"] {
            assert!(hidden_by_default(name), "{name}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_line_parses_only_at_a_width_that_kernels_print(numbers in prop::collection::vec(any::<u64>(), 0..22)) {
            let line = numbers.iter().fold("8 0 sda".to_owned(), |line, number| format!("{line} {number}"));
            let stat = parse_line(&line);
            prop_assert_eq!(stat.is_some(), matches!(numbers.len(), 11 | 15 | 17..));
            if let Some(stat) = stat {
                prop_assert_eq!(stat.sectors_written, numbers[6]);
                prop_assert_eq!(stat.flushes, numbers.get(15).copied());
            }
        }
    }
}
