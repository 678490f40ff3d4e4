//! `--fail-on`.

use super::ending::Ending;
use super::output;
use crate::judge::gate::{Ground, Objection};

/// A fleet can have thousands, and its report lists them.
const MOST_SAID: usize = 20;

#[derive(clap::Args)]
pub struct GateFlag {
    /// Exit 1 for these too; separate them with commas
    #[arg(long, value_name = "WHAT", value_delimiter = ',', ignore_case = true)]
    pub fail_on: Vec<Ground>,
}

impl GateFlag {
    /// `is_trouble` fails with or without the flag.
    pub fn end(&self, is_trouble: bool, objections: impl IntoIterator<Item = Objection>) -> Ending {
        let mut upheld = Vec::from_iter(objections.into_iter().filter(|each| self.fail_on.contains(&each.ground)));
        upheld.dedup_by(|a, b| (&a.target, &a.why) == (&b.target, &b.why));
        for Objection { ground, target, why } in upheld.iter().take(MOST_SAID) {
            output::note(&format!("fails on {ground}: {target}: {why}"));
        }
        Ending::trouble_if(is_trouble || !upheld.is_empty())
    }
}
