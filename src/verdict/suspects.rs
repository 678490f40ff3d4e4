//! Ranks changed settings by how well each explains what the workloads did.

use serde::{Deserialize, Serialize};

use super::baseline::Sample;
use super::detector::State;
use super::settings::Change;
use crate::host::storage::Storage;
use crate::units;

const FLAT: std::ops::RangeInclusive<f64> = 0.8..=1.25;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Likelihood {
    Likely,
    /// Nothing speaks for or against it.
    Changed,
    Unlikely,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Suspect {
    #[serde(flatten)]
    pub change: Change,
    pub likelihood: Likelihood,
    pub evidence: String,
}

/// One workload, then and now.
#[derive(Clone, Debug)]
pub struct Movement {
    pub workload: String,
    pub writes: bool,
    pub state: State,
    pub before: Sample,
    pub after: Sample,
}

impl Movement {
    pub fn ratio(&self) -> f64 {
        self.after.bytes_per_second / self.before.bytes_per_second
    }
}

pub struct Symptom<'a> {
    /// The workload that moved most.
    worst: Option<&'a Movement>,
    worst_write: Option<&'a Movement>,
    /// Reads did not move, or by little beside the writes.
    mainly_writes: bool,
    /// None when no such workload has a verdict.
    reads_moved: Option<bool>,
    writes_moved: Option<bool>,
    /// The workloads without a verdict against them are also close to their baselines.
    rest_is_flat: bool,
}

/// In the order in which they are listed when the evidence does not tell them apart.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    Throttle,
    Barriers,
    WriteCache,
    Hardware,
    Syncs,
    Writes,
    Device,
    Kernel,
    Cpu,
    ReadAhead,
}

fn reach(setting: &str) -> Reach {
    match setting.split_once('.').unwrap_or(("", setting)) {
        ("", "io_limit") => Reach::Throttle,
        ("", "barriers") => Reach::Barriers,
        ("", "write_cache" | "stack_write_cache") => Reach::WriteCache,
        (
            "",
            "disks" | "disk_count" | "model" | "filesystem" | "fstype" | "stack" | "link" | "md_sync"
            | "md_missing_disks",
        ) => Reach::Hardware,
        ("", "fua") | ("option", "sync" | "wsync" | "data" | "journal_async_commit" | "treelog" | "flushoncommit") => {
            Reach::Syncs
        }
        ("", "wbt_lat_usec") | ("vm" | "option", _) => Reach::Writes,
        ("", "kernel") => Reach::Kernel,
        ("", "pti" | "pcid" | "cpu_governor") | ("mitigation" | "boot", _) => Reach::Cpu,
        ("", "read_ahead_kb") => Reach::ReadAhead,
        _ => Reach::Device,
    }
}

/// Whether this change alone decides a workload's speed, whatever else the host is doing.
pub fn decides_speed(change: &Change, writes: bool) -> bool {
    match reach(&change.setting) {
        Reach::Throttle => change.after.contains(if writes { "w" } else { "r" }),
        Reach::Barriers | Reach::WriteCache => writes,
        _ => false,
    }
}

impl<'a> Symptom<'a> {
    pub fn of(movements: &'a [Movement]) -> Self {
        let moved =
            |writes| movements.iter().filter(|each| each.writes == writes).map(|each| each.state.has_moved()).max();
        let distance = |each: &Movement| each.ratio().ln().abs();
        let furthest = |writes| {
            movements
                .iter()
                .filter(|each| each.writes == writes && each.state.has_moved())
                .max_by(|a, b| distance(a).total_cmp(&distance(b)))
        };
        Self {
            worst_write: furthest(true),
            mainly_writes: furthest(true)
                .is_some_and(|write| furthest(false).is_none_or(|read| 4.0 * distance(read) < distance(write))),
            worst: movements
                .iter()
                .filter(|each| each.state.has_moved())
                .max_by(|a, b| a.state.cmp(&b.state).then(distance(a).total_cmp(&distance(b)))),
            reads_moved: moved(false),
            writes_moved: moved(true),
            rest_is_flat: movements
                .iter()
                .filter(|each| moved(each.writes) == Some(false))
                .all(|each| FLAT.contains(&each.ratio())),
        }
    }

    fn faster(&self) -> bool {
        self.worst.is_some_and(|worst| worst.state == State::Faster)
    }

    fn writes_faster(&self) -> bool {
        self.worst_write.is_some_and(|worst| worst.state == State::Faster)
    }

    /// The answer in one line, if any workload moved.
    pub fn headline(&self) -> Option<String> {
        let worst = self.worst?;
        let [before, after] = [worst.before, worst.after].map(|sample| units::rate(sample.bytes_per_second));
        let others = match (self.reads_moved, self.writes_moved) {
            (Some(false), _) if self.rest_is_flat => ", reads unchanged",
            (Some(false), _) => ", reads within their noise",
            (_, Some(false)) if self.rest_is_flat => ", writes unchanged",
            (_, Some(false)) => ", writes within their noise",
            (Some(true), Some(true)) => ", reads and writes both moved",
            _ => "",
        };
        let warning =
            if self.writes_faster() { "; faster can mean unsafe: check that syncs are still durable" } else { "" };
        Some(format!(
            "{} {} -> {after} ({}){others}{warning}",
            worst.workload,
            before.trim_end_matches(" MB/s"),
            units::ratio(worst.ratio())
        ))
    }

    fn flushes(&self) -> Option<(f64, f64)> {
        let worst = self.worst_write?;
        worst
            .before
            .flushes_per_sync
            .zip(worst.after.flushes_per_sync)
            .filter(|(before, after)| (before - after).abs() >= 0.2)
    }

    fn sync_evidence(&self) -> String {
        let times = self.worst_write.and_then(|worst| worst.before.sync_seconds.zip(worst.after.sync_seconds));
        let facts = [
            times.map(|(before, after)| {
                format!("a sync takes {}, was {}", units::latency(after), units::latency(before))
            }),
            self.flushes().map(|(before, after)| format!("{after:.1} flushes per sync, was {before:.1}")),
            Some(
                if self.reads_moved == Some(false) { "writes moved and reads did not" } else { "writes moved" }.into(),
            ),
        ];
        facts.into_iter().flatten().collect::<Vec<_>>().join("; ")
    }

    fn weigh(&self, change: &Change) -> (Likelihood, String) {
        use Likelihood::*;
        let say = |likelihood, evidence: &str| (likelihood, evidence.to_owned());
        let slow_or_speed = if self.faster() { "speed up" } else { "slow" };
        match reach(&change.setting) {
            _ if self.reads_moved.or(self.writes_moved).is_none() => {
                say(Changed, "there are no measurements to weigh it against")
            }
            _ if self.worst.is_none() => say(Unlikely, "no workload moved"),
            Reach::ReadAhead => say(Unlikely, "direct reads do not use read-ahead"),
            Reach::Barriers | Reach::WriteCache | Reach::Syncs | Reach::Writes if self.writes_moved != Some(true) => {
                say(Unlikely, "it acts on writes, and only reads moved")
            }
            Reach::Barriers if (change.after == "off") != self.writes_faster() => {
                say(Unlikely, "it would move writes the other way")
            }
            Reach::Barriers | Reach::WriteCache | Reach::Syncs if self.mainly_writes || self.flushes().is_some() => {
                (Likely, self.sync_evidence())
            }
            Reach::Barriers | Reach::WriteCache | Reach::Syncs | Reach::Writes if self.reads_moved == Some(true) => {
                say(Changed, "it acts on writes, and would not explain the reads")
            }
            Reach::Barriers | Reach::WriteCache | Reach::Syncs | Reach::Writes => {
                say(Changed, "it acts on writes, which moved")
            }
            Reach::Cpu if self.reads_moved == Some(false) => (Unlikely, format!("it would {slow_or_speed} reads too")),
            Reach::Cpu if self.mainly_writes && self.reads_moved.is_some() => {
                say(Unlikely, "it would move reads as much as writes")
            }
            Reach::Cpu => say(Changed, "it changes the cost of every system call, by a few percent as a rule"),
            Reach::Throttle if (change.after == "none") != self.faster() => {
                say(Changed, "the limit on the probe's own cgroup changed")
            }
            Reach::Throttle => {
                say(Likely, "the probe runs in a cgroup whose I/O limit changed; other processes may not")
            }
            Reach::Hardware if change.setting == "md_sync" && change.after != "idle" => {
                say(Likely, "the array's own work competes for its disks")
            }
            Reach::Hardware if change.setting != "md_sync" => {
                say(Likely, "the storage under the target is not what the baseline was learnt on")
            }
            Reach::Hardware | Reach::Device => say(Changed, "it acts on every request to the disk"),
            Reach::Kernel => say(Changed, "a new kernel can change anything, also in ways that no setting shows"),
        }
    }

    /// `cleared` holds the changes that the target has since been healthy with.
    pub fn rank(&self, changes: Vec<Change>, cleared: &[Change], storage: &Storage) -> Vec<Suspect> {
        let mut suspects: Vec<_> = changes
            .into_iter()
            .map(|change| {
                let (likelihood, evidence) = match self.worst {
                    Some(_) if cleared.contains(&change) => {
                        (Likelihood::Unlikely, "the target was healthy after this change".into())
                    }
                    _ => self.weigh(&change),
                };
                let parts = [cause(&change, storage), Some(evidence), durability(&change).map(str::to_owned)];
                Suspect { change, likelihood, evidence: parts.into_iter().flatten().collect::<Vec<_>>().join("; ") }
            })
            .collect();
        suspects.sort_by_key(|suspect| (suspect.likelihood, reach(&suspect.change.setting)));
        suspects
    }
}

fn cause(change: &Change, storage: &Storage) -> Option<String> {
    let ignored = storage.ignored_options.iter().find(|ignored| ignored.option == "nobarrier")?;
    (change.setting == "barriers").then(|| format!("nobarrier is now ignored ({})", ignored.why))
}

fn durability(change: &Change) -> Option<&'static str> {
    match (change.setting.as_str(), change.after.as_str()) {
        ("barriers", "off") => Some("durability is at risk: a power cut can now lose synced writes"),
        ("barriers", _) => Some("turning barriers off again would trade durability for speed"),
        ("write_cache" | "stack_write_cache", after) if after.contains("write through") => {
            Some("durability is at risk unless the device's own cache is off or protected")
        }
        ("write_cache" | "stack_write_cache", _) => Some("forcing write through would trade durability for speed"),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ranked(read: State, write: State, changes: &[(&str, &str, &str)], cleared: usize) -> Vec<String> {
        let movement = |writes, state| {
            let sample = |bytes_per_second| Sample { bytes_per_second, ..Sample::default() };
            Movement { workload: "w".into(), writes, state, before: sample(9.0), after: sample(3.0) }
        };
        let changes: Vec<_> = changes
            .iter()
            .map(|&(setting, before, after)| Change {
                setting: setting.into(),
                before: before.into(),
                after: after.into(),
            })
            .collect();
        let movements = [movement(false, read), movement(true, write)];
        let suspects = Symptom::of(&movements).rank(changes.clone(), &changes[..cleared], &Storage::default());
        suspects.iter().map(|suspect| format!("{} {}", suspect.likelihood, suspect.change.setting)).collect()
    }

    #[test]
    fn the_symptom_decides_the_order() {
        let changes = [("pti", "off", "on"), ("barriers", "off", "on"), ("kernel", "4.8", "4.13")];
        assert_eq!(
            ranked(State::Healthy, State::Collapsed, &changes, 0),
            ["likely barriers", "changed kernel", "unlikely pti"]
        );
        assert_eq!(
            ranked(State::Collapsed, State::Healthy, &changes, 0),
            ["changed kernel", "changed pti", "unlikely barriers"]
        );
        assert_eq!(
            ranked(State::Healthy, State::Faster, &changes, 0),
            ["changed kernel", "unlikely barriers", "unlikely pti"]
        );
    }

    #[test]
    fn a_slight_move_of_the_reads_does_not_distract_from_the_writes() {
        let sample = |bytes_per_second| Sample { bytes_per_second, ..Sample::default() };
        let moved = |writes, state, after| Movement {
            workload: "w".into(),
            writes,
            state,
            before: sample(1.0),
            after: sample(after),
        };
        for (state, ratio, after) in [(State::Collapsed, 0.02, "on"), (State::Faster, 10.0, "off")] {
            let movements = [moved(false, State::Degraded, 0.7), moved(true, state, ratio)];
            let change = Change { setting: "barriers".into(), before: "other".into(), after: after.into() };
            let symptom = Symptom::of(&movements);
            assert_eq!(symptom.rank(vec![change], &[], &Storage::default())[0].likelihood, Likelihood::Likely);
            assert_eq!(symptom.headline().unwrap().contains("unsafe"), state == State::Faster);
        }
    }

    #[test]
    fn a_change_that_the_target_was_healthy_with_goes_last() {
        let changes = [("kernel", "6.1", "6.12"), ("cpu_governor", "performance", "powersave")];
        assert_eq!(ranked(State::Degraded, State::Degraded, &changes, 1), ["changed cpu_governor", "unlikely kernel"]);
    }
}
