//! The bounded log of runs, in the form that `replay` reads.

use std::collections::{BTreeMap, VecDeque};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use nix::fcntl::OFlag;
use serde::{Deserialize, Serialize};

use crate::probe::run::{Outcome, Run};

const CURRENT: &str = "runs.jsonl";
const PREVIOUS: &str = "runs.previous.jsonl";
/// A day at the default interval, with some confirming runs.
const CHART_POINTS: usize = 320;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Recorded {
    #[serde(default)]
    pub target: String,
    #[serde(flatten)]
    pub run: Run,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Point {
    pub time: f64,
    pub bytes_per_second: f64,
    pub contended: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Chart(pub VecDeque<Point>);

/// By target and workload.
pub type Charts = BTreeMap<String, BTreeMap<String, Chart>>;

impl Chart {
    pub fn add(&mut self, run: &Run) {
        if let Some((time, bytes_per_second)) = run.time.zip(run.bytes_per_second) {
            if self.0.len() >= CHART_POINTS {
                self.0.pop_front();
            }
            self.0.push_back(Point { time, bytes_per_second, contended: run.outcome == Outcome::Contended });
        }
    }
}

/// Oldest first.
pub fn read(folder: &Path) -> io::Result<impl Iterator<Item = Recorded>> {
    let open = |name| match File::open(folder.join(name)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        opened => Some(opened),
    };
    let files = [PREVIOUS, CURRENT].into_iter().filter_map(open).collect::<io::Result<Vec<_>>>()?;
    let lines = files.into_iter().flat_map(|file| BufReader::new(file).split(b'\n').map_while(Result::ok));
    Ok(lines.filter_map(|line| serde_json::from_slice(&line).ok()))
}

pub fn charts(folder: &Path) -> Charts {
    let mut charts = Charts::new();
    for Recorded { target, run } in read(folder).into_iter().flatten() {
        charts.entry(target).or_default().entry(run.workload.clone()).or_default().add(&run);
    }
    charts
}

/// Keeps two files of about `limit` bytes each.
pub fn append(folder: &Path, lines: &str, limit: u64) -> io::Result<()> {
    let path = folder.join(CURRENT);
    if fs::metadata(&path).is_ok_and(|metadata| metadata.len() >= limit) {
        fs::rename(&path, folder.join(PREVIOUS))?;
    }
    let mut file =
        File::options().read(true).append(true).create(true).custom_flags(OFlag::O_NOFOLLOW.bits()).open(path)?;
    let mut last_byte = [b'\n'];
    file.read_at(&mut last_byte, file.metadata()?.len().saturating_sub(1))?;
    // A torn line must not take the next run with it.
    if last_byte != [b'\n'] {
        file.write_all(b"\n")?;
    }
    file.write_all(lines.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_history_is_bounded_and_outlives_a_torn_line() {
        let folder = tempfile::tempdir().unwrap();
        for number in 0..100 {
            append(folder.path(), &format!("{{\"workload\":\"{number}\"}}\n{{\"torn"), 200).unwrap();
        }
        let kept: Vec<u32> =
            read(folder.path()).unwrap().map(|recorded| recorded.run.workload.parse().unwrap()).collect();
        assert!((8..=18).contains(&kept.len()), "{kept:?}");
        assert_eq!(kept, Vec::from_iter(100 - kept.len() as u32..100));
    }
}
