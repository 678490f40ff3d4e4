//! The finished steps of a run, one synced line each, so that the next run goes on from there.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::rig::unless_absent;
use crate::host::storage::Storage;
use crate::probe::run::Run;

/// One visit to one setup.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Step {
    pub repeat: u32,
    pub setup: usize,
    pub refused: Option<String>,
    pub storage: Storage,
    pub runs: Vec<Run>,
}

pub struct Journal {
    path: PathBuf,
    /// The first line: all that must be the same for two steps to belong in one report.
    conditions: String,
    pub steps: Vec<Step>,
}

impl Journal {
    pub fn open(folder: &Path, conditions: &impl Serialize, restart: bool) -> Result<Self> {
        let (path, conditions) = (folder.join("steps.jsonl"), serde_json::to_string(conditions)?);
        let mut journal = Self { path, conditions, steps: Vec::new() };
        if restart {
            journal.discard()?;
        }
        let bytes = unless_absent(fs::read(&journal.path))?.unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        // A kill can tear a line; that step runs again.
        journal.steps = text.lines().skip(1).filter_map(|line| serde_json::from_str(line).ok()).collect();
        ensure!(
            journal.steps.is_empty() || text.lines().next() == Some(&journal.conditions),
            "{} holds an unfinished run of another plan, device or kernel\n  help: finish that run, name another --dir, or discard it with --restart",
            folder.display()
        );
        Ok(journal)
    }

    pub fn has(&self, (repeat, setup): (u32, usize)) -> bool {
        self.steps.iter().any(|step| (step.repeat, step.setup) == (repeat, setup))
    }

    pub fn add(&mut self, step: Step) -> Result<()> {
        if self.steps.is_empty() {
            fs::write(&self.path, &self.conditions)?;
        }
        let mut file = File::options().append(true).open(&self.path)?;
        // The line break comes first, to end whatever a kill left.
        file.write_all(format!("\n{}", serde_json::to_string(&step)?).as_bytes())?;
        self.steps.push(step);
        Ok(file.sync_data()?)
    }

    pub fn discard(&self) -> Result<()> {
        Ok(unless_absent(fs::remove_file(&self.path)).map(drop)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_torn_line_costs_one_step_and_other_conditions_cost_none() {
        let folder = tempfile::tempdir().unwrap();
        let open = |conditions: &str, restart| Journal::open(folder.path(), &conditions, restart);
        let mut journal = open("6.1", false).unwrap();
        (0..2).for_each(|setup| journal.add(Step { setup, ..Step::default() }).unwrap());
        let file = File::options().write(true).open(&journal.path).unwrap();
        file.set_len(file.metadata().unwrap().len() - 5).unwrap();

        assert!(open("6.12", false).is_err());
        open("6.1", false).unwrap().add(Step { setup: 2, ..Step::default() }).unwrap();
        assert_eq!(Vec::from_iter(open("6.1", false).unwrap().steps.iter().map(|step| step.setup)), [0, 2]);
        assert!(open("6.12", true).unwrap().steps.is_empty());
    }
}
