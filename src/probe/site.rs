//! Finding the folder that a discovered target would be.

use std::path::Path;

use super::job::{Event, Job};
use super::round;
use super::survey::Survey;
use crate::host::Roots;

/// The folder that a target on a filesystem would be, and what is in it.
#[derive(Clone, Debug, PartialEq)]
pub struct Site {
    pub path: String,
    pub is_state_folder: bool,
    pub survey: Result<Survey, String>,
}

async fn survey(path: &str, roots: &Roots) -> Result<Survey, String> {
    match round::ask(&Job::Survey { path: roots.under_rootfs(Path::new(path)).into() }).await? {
        Event::Surveyed(survey) => Ok(survey),
        _ => Err("a child process gave another answer than it was asked for".into()),
    }
}

/// The state folder if the filesystem holds it and it can be written there, and else the root. It takes as long as
/// the filesystem does.
pub async fn find(mountpoint: &str, state_folder: Option<&str>, roots: &Roots) -> Site {
    if let Some(path) = state_folder
        && let Ok(survey) = survey(path, roots).await
        && survey.is_writable
    {
        return Site { path: path.into(), is_state_folder: true, survey: Ok(survey) };
    }
    Site { path: mountpoint.into(), is_state_folder: false, survey: survey(mountpoint, roots).await }
}
