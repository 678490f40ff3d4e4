//! Standard error, written from a thread of its own: the file or the journal behind it can hang with its disk.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, SyncSender};
use std::time::Duration;

const MOST_WAITING_LINES: usize = 4096;
const LAST_LINES_TIMEOUT: Duration = Duration::from_millis(500);

enum Entry {
    Line(Vec<u8>),
    /// Dropped once all before it is written.
    Mark(SyncSender<()>),
}

#[derive(Clone)]
pub struct Log {
    queue: SyncSender<Entry>,
    lost: Arc<AtomicU64>,
}

impl Log {
    pub fn start() -> io::Result<Self> {
        let (queue, entries) = mpsc::sync_channel(MOST_WAITING_LINES);
        let log = Self { queue, lost: Arc::default() };
        let lost = log.lost.clone();
        std::thread::Builder::new().name("log".into()).spawn(move || {
            while let Ok(first) = entries.recv() {
                for entry in std::iter::once(first).chain(entries.try_iter()) {
                    match entry {
                        Entry::Line(line) => drop(io::stderr().write_all(&line)),
                        Entry::Mark(waiter) => drop(waiter),
                    }
                }
                if let lines @ 1.. = lost.swap(0, Relaxed) {
                    tracing::warn!(lines, "log lines were lost while standard error did not answer");
                }
            }
        })?;
        Ok(log)
    }

    /// Gives the last lines a moment to get out.
    pub fn finish(self) {
        let (mark, written) = mpsc::sync_channel(0);
        let _ = self.queue.try_send(Entry::Mark(mark));
        let _ = written.recv_timeout(LAST_LINES_TIMEOUT);
    }
}

impl Write for Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.queue.try_send(Entry::Line(line.into())).is_err() {
            self.lost.fetch_add(1, Relaxed);
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
