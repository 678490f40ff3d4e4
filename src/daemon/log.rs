//! Standard error, written from a thread of its own: the file or the journal behind it can hang with its disk.

use std::io::{self, Write};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use tracing_appender::non_blocking::{ErrorCounter, NonBlocking, NonBlockingBuilder, WorkerGuard};

const MAX_WAITING_LINES: usize = 4096;
const LAST_LINES_TIMEOUT: Duration = Duration::from_millis(500);

pub fn start() -> (NonBlocking, WorkerGuard) {
    let lost = Arc::new(OnceLock::new());
    let builder = NonBlockingBuilder::default().buffered_lines_limit(MAX_WAITING_LINES).lossy(true).thread_name("log");
    let (writer, guard) = builder.finish(Stderr { lost: lost.clone(), reported: 0 });
    lost.get_or_init(|| writer.error_counter());
    (writer, guard)
}

/// Gives the last lines a moment to get out. No other thread can print to standard output afterwards.
pub fn finish(guard: WorkerGuard) {
    // With a full queue the guard complains on standard output, which may be the same stuck pipe, or closed.
    std::mem::forget(io::stdout().lock());
    let (done, finished) = mpsc::channel::<()>();
    let _ = std::thread::Builder::new().spawn(move || drop((guard, done)));
    let _ = finished.recv_timeout(LAST_LINES_TIMEOUT);
}

struct Stderr {
    lost: Arc<OnceLock<ErrorCounter>>,
    reported: usize,
}

impl Write for Stderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        io::stderr().write(line)
    }

    /// Called when the queue has emptied, so there is room for one more line.
    fn flush(&mut self) -> io::Result<()> {
        let lost = self.lost.get().map_or(0, ErrorCounter::dropped_lines);
        if lost > self.reported {
            tracing::warn!(lines = lost - self.reported, "log lines were lost while standard error did not answer");
            self.reported = lost;
        }
        Ok(())
    }
}
