//! A daemon to test, and the means to talk to it.

mod daemon;
pub mod http;
mod metrics;
pub mod web;

use std::thread::sleep;
use std::time::{Duration, Instant};

pub use daemon::Daemon;
pub use metrics::Metrics;

use crate::support::TIMEOUT;

pub const MIB: u64 = 1 << 20;
const POLL: Duration = Duration::from_millis(20);

/// Polls until `look` finds something.
#[track_caller]
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + TIMEOUT;
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(Instant::now() < deadline, "timed out waiting for {what}");
        sleep(POLL);
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}
