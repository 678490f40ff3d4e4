//! How much demand there is for the CPUs at this moment.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::LazyLock;

use nix::unistd::{SysconfVar, sysconf};
use procfs::{FromRead, LoadAverage};

pub static ONLINE: LazyLock<f64> =
    LazyLock::new(|| sysconf(SysconfVar::_NPROCESSORS_ONLN).ok().flatten().unwrap_or(1) as f64);

/// Kept open, because each beat reads it.
static LOAD: LazyLock<Option<File>> = LazyLock::new(|| File::open("/proc/loadavg").ok());

pub fn others_runnable_per_cpu() -> f64 {
    let mut line = [0; 128];
    let length = LOAD.as_ref().and_then(|file| file.read_at(&mut line, 0).ok()).unwrap_or(0);
    f64::from(LoadAverage::from_read(&line[..length]).map_or(0, |load| load.cur.saturating_sub(1))) / *ONLINE
}
