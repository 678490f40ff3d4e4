//! The child process that reads and writes the state folder, which can hang like any other.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::State;
use super::history::{self, Charts};
use crate::host::sources::{entries, file_name};
use crate::probe::child::{emit, exit_with_parent};
use crate::probe::claim::Claim;

/// The argument that makes this binary a state child.
pub const ROLE: &str = "--child-state";

const STATE: &str = "state.json";
const UNFINISHED: &str = "state.json.new";
const SET_ASIDE: &str = "state.json.set-aside-";

#[derive(Serialize, Deserialize)]
pub enum Job {
    /// Writes nothing, so it also works on a frozen or read-only filesystem.
    Load { folder: OsString },
    Save {
        folder: OsString,
        /// The one that the state was read from. Nothing is written to another.
        filesystem: Filesystem,
        /// None to add to the history only.
        state: Option<String>,
        runs: String,
        history_limit: u64,
    },
}

/// What the state folder is on, or would be made on.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Filesystem {
    pub mountpoint: OsString,
    device: u64,
}

impl Filesystem {
    fn of(resolved: &Path) -> Self {
        let mut existing = resolved.ancestors().filter_map(|path| Some((path, path.metadata().ok()?.dev())));
        let Some((nearest, device)) = existing.next() else { return Self::default() };
        let top = existing.take_while(|(_, each)| *each == device).last().map_or(nearest, |(path, _)| path);
        Self { mountpoint: top.into(), device }
    }

    /// Whether this is what shows once `other` is unmounted.
    pub fn lies_under(&self, other: &Self) -> bool {
        self.mountpoint != other.mountpoint && Path::new(&other.mountpoint).starts_with(&self.mountpoint)
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Answer {
    pub resolved_folder: OsString,
    pub filesystem: Filesystem,
    pub error: Option<String>,
    pub state: Option<State>,
    /// Why the state file could not be used.
    pub unusable: Option<String>,
    pub charts: Charts,
    pub set_aside: Vec<String>,
}

/// The same for every spelling of a folder, whether or not it exists yet.
pub fn resolve(folder: &Path) -> PathBuf {
    let resolved = |ancestor: &Path| Some(ancestor.canonicalize().ok()?.join(folder.strip_prefix(ancestor).ok()?));
    folder.ancestors().find_map(resolved).unwrap_or_else(|| folder.into()).components().collect()
}

pub fn work(job: Job) {
    let mut answer = Answer::default();
    let (Job::Load { folder } | Job::Save { folder, .. }) = &job;
    let folder = Path::new(folder);
    // A save may outlive the daemon to finish, and its claim keeps a second one away.
    if matches!(job, Job::Load { .. }) {
        let _ = exit_with_parent(|| ());
    }
    answer.resolved_folder = resolve(folder).into();
    answer.filesystem = Filesystem::of(Path::new(&answer.resolved_folder));
    let done = match &job {
        Job::Load { .. } => read(folder).map(|found| {
            (answer.state, answer.unusable) = found.map_or((None, None), |parsed| (parsed.clone().ok(), parsed.err()));
            answer.charts = history::charts(folder);
        }),
        Job::Save { filesystem, .. } if *filesystem != answer.filesystem => {
            Err(io::Error::other("it is not on the filesystem that it was read from"))
        }
        Job::Save { state, runs, history_limit, .. } => save(folder, state.as_deref(), runs, *history_limit),
    };
    answer.error = done.err().map(|error| format!("{}: {error}", folder.display()));
    answer.set_aside =
        entries(folder).iter().map(|path| file_name(path)).filter(|name| name.starts_with(SET_ASIDE)).collect();
    emit(&answer);
}

/// None if there is no state yet.
pub fn read(folder: &Path) -> io::Result<Option<Result<State, String>>> {
    match fs::read(folder.join(STATE)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        bytes => Ok(Some(State::parse(&bytes?))),
    }
}

fn save(folder: &Path, state: Option<&str>, runs: &str, history_limit: u64) -> io::Result<()> {
    // Making the folder can hang too, so the claim is on the nearest one that exists.
    let nearest = folder.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(folder);
    let claimed = File::open(nearest)?;
    if !Claim::State.take(&claimed)? {
        return Err(io::Error::other("an earlier write is still in progress"));
    }
    fs::create_dir_all(folder)?;
    state.map_or(Ok(()), |state| replace_state(folder, state))?;
    history::append(folder, runs, history_limit)
}

fn replace_state(folder: &Path, state: &str) -> io::Result<()> {
    if let Some(Err(_)) = read(folder)? {
        let name = format!("{SET_ASIDE}{:.0}-{:04x}", crate::units::unix_now(), fastrand::u16(..));
        fs::rename(folder.join(STATE), folder.join(name))?;
    }
    // One fixed name, so that kills leave no pile of temporary files.
    let unfinished = folder.join(UNFINISHED);
    let _ = fs::remove_file(&unfinished);
    let mut file = File::create_new(&unfinished)?;
    file.write_all(state.as_bytes())?;
    file.sync_all()?;
    fs::rename(unfinished, folder.join(STATE))?;
    File::open(folder)?.sync_all()
}
