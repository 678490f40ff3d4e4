//! What the test crates share: the binary, the repository's files and temporary folders.

// Each crate compiles its own copy of this module, and uses only a part of it.
#![allow(dead_code)]

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use assert_cmd::Command;
use serde_json::Value;
use tempfile::TempDir;

/// The nine default workloads. The first release had the first six.
pub const DEFAULTS: [&str; 9] = [
    "direct_read_1",
    "direct_read_4",
    "direct_write_1",
    "direct_write_4",
    "buffered_fsync_4",
    "sequential_write_1",
    "direct_read_32",
    "large_read_1",
    "metadata_1",
];

pub const BINARY: &str = env!("CARGO_BIN_EXE_diskprobe");

/// Long enough for a busy machine. It only keeps a hang from stopping the suite.
pub const TIMEOUT: Duration = Duration::from_secs(120);

/// The binary with these arguments: `diskprobe(["inspect", "--root"]).arg(root).json(0)`.
pub fn diskprobe(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
    let mut command = Command::new(BINARY);
    command.args(arguments).timeout(TIMEOUT);
    // Either would change the text.
    command.env_remove("CLICOLOR_FORCE").env_remove("COLUMNS");
    command
}

#[derive(Debug)]
pub struct Printed {
    pub stdout: String,
    pub stderr: String,
}

pub trait Run {
    /// Runs the command and checks its exit code.
    fn exits(&mut self, code: i32) -> Printed;

    /// The same with `--format json`.
    fn json(&mut self, code: i32) -> Value;
}

impl Run for Command {
    #[track_caller]
    fn exits(&mut self, code: i32) -> Printed {
        let assert = self.assert().code(code);
        let output = assert.get_output();
        Printed {
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }

    #[track_caller]
    fn json(&mut self, code: i32) -> Value {
        let printed = self.args(["--format", "json"]).exits(code);
        serde_json::from_str(&printed.stdout).expect("the output is one JSON document")
    }
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in:\n{text}");
}

/// A path from the top of the repository.
pub fn repo(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A path under tests/data.
pub fn data(path: &str) -> PathBuf {
    repo("tests/data").join(path)
}

/// An empty folder under target/, because /tmp is often a tmpfs, which cannot be probed.
pub fn folder() -> TempDir {
    TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

/// Writes a file and the folders above it, and returns its path.
pub fn write(folder: impl AsRef<Path>, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
    let path = folder.as_ref().join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, content).unwrap();
    path
}
