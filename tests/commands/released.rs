//! The interface of the last release. Each name in it still exists, or CHANGELOG.md says that it went.
//!
//! tests/data/released/ records commit f174212, so a failing test is never a reason to edit it.

use std::fs;

use serde_json::Value;

use crate::support::{data, repo};

pub fn record(name: &str) -> Value {
    serde_yaml::from_slice(&fs::read(data(&format!("released/{name}.yaml"))).unwrap()).unwrap()
}

/// Only a whole name in backticks counts, because many names are ordinary words too.
pub fn is_in_changelog(name: &str) -> bool {
    let changelog = fs::read_to_string(repo("CHANGELOG.md")).unwrap_or_default();
    let is_in_name = |character: char| character.is_alphanumeric() || "_-".contains(character);
    for code in changelog.split('`').skip(1).step_by(2) {
        for (start, _) in code.match_indices(name) {
            if !code[..start].ends_with(is_in_name) && !code[start + name.len()..].starts_with(is_in_name) {
                return true;
            }
        }
    }
    false
}

/// Takes each name that went, with where it was.
#[track_caller]
pub fn assert_in_changelog(mut gone: Vec<(&str, String)>) {
    gone.retain(|(name, _)| !is_in_changelog(name));
    assert!(gone.is_empty(), "these went or changed, and CHANGELOG.md does not name them in backticks: {gone:#?}");
}
