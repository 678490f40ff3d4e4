//! `incident-N.json`: one incident each, in a fixed number of files.

use serde::{Deserialize, Serialize};

use super::format3::FORMAT;
use crate::judge::monitor::incidents::Kept;

#[derive(Serialize, Deserialize)]
pub struct IncidentFile {
    format: u64,
    #[serde(flatten)]
    pub kept: Kept,
}

pub fn file_name(place: usize) -> String {
    format!("incident-{place:02}.json")
}

/// Its name and its text.
pub fn file(kept: Kept) -> (String, String) {
    let name = file_name(kept.place);
    (name, serde_json::to_string(&IncidentFile { format: FORMAT, kept }).expect("an incident has only text keys"))
}
