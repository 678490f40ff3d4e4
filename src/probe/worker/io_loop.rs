//! The timed loop. Between its first clock reading and its last there is no allocation and no lock.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::thread;
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;
use procfs::FromRead;
use procfs::process::Schedstat;

use super::block::Block;
use crate::probe::run::{LATENCY_BOUNDS, Latency, Timing};
use crate::probe::workload::{Pattern, SyncMode, Workload};

const LONGEST_CALL_NANOS: u64 = 100_000_000_000;

pub struct Measurement {
    pub timing: Timing,
    /// Share of the threads' time spent waiting for a CPU.
    pub runqueue_wait: f64,
}

pub struct Timed {
    pub result: io::Result<Measurement>,
    /// Known even when the run failed.
    pub written_bytes: u64,
}

struct Shared<'a> {
    file: &'a File,
    workload: &'a Workload,
    blocks: u64,
    first_block: u64,
    operation_cap: u64,
    origin: Instant,
    arrived: AtomicU32,
    running: AtomicU32,
    failed: AtomicBool,
    issued: AtomicU64,
    writes_done: AtomicU64,
    writes_synced: AtomicU64,
    last_sync_nanos: AtomicU64,
}

struct Calls {
    nanos: Histogram<u64>,
    total: Duration,
}

impl Calls {
    fn new() -> Self {
        let nanos = Histogram::new_with_bounds(1, LONGEST_CALL_NANOS, 2).expect("constant bounds");
        Self { nanos, total: Duration::ZERO }
    }

    /// Records a call that began at `start` and has just returned.
    #[inline]
    fn ended(&mut self, start: Instant) -> Instant {
        let now = Instant::now();
        self.record(now - start);
        now
    }

    #[inline]
    fn record(&mut self, took: Duration) {
        self.nanos.saturating_record(took.as_nanos() as u64);
        self.total += took;
    }

    fn summarise<'a>(threads: impl Iterator<Item = &'a Self>) -> Option<Latency> {
        let mut all = Self::new();
        for calls in threads {
            all.nanos += &calls.nanos;
            all.total += calls.total;
        }
        let seconds = |quantile| all.nanos.median_equivalent(all.nanos.value_at_quantile(quantile)) as f64 / 1e9;
        (!all.nanos.is_empty()).then(|| Latency {
            count: all.nanos.len(),
            total_seconds: all.total.as_secs_f64(),
            p50_seconds: seconds(0.5),
            p99_seconds: seconds(0.99),
            buckets: LATENCY_BOUNDS.iter().map(|bound| all.nanos.count_between(0, (bound * 1e9) as u64)).collect(),
        })
    }
}

struct Worker {
    reads: Calls,
    writes: Calls,
    syncs: Calls,
    commits: Calls,
    started: Instant,
    ended: Instant,
    waited_nanos: u64,
}

/// Runs the workload over the first `span` bytes of the file.
pub fn run(file: &File, workload: &Workload, span: u64) -> Timed {
    let blocks = span / workload.block_size;
    let appends = workload.pattern == Pattern::Append;
    let shared = Shared {
        file,
        workload,
        blocks,
        // A different stretch each time spreads the wear.
        first_block: if appends { 0 } else { fastrand::u64(..blocks) },
        operation_cap: workload.operations.unwrap_or(u64::MAX).min(if appends { blocks } else { u64::MAX }),
        origin: Instant::now(),
        arrived: AtomicU32::new(0),
        running: AtomicU32::new(workload.threads),
        failed: AtomicBool::new(false),
        issued: AtomicU64::new(0),
        writes_done: AtomicU64::new(0),
        writes_synced: AtomicU64::new(0),
        last_sync_nanos: AtomicU64::new(0),
    };
    let all_spawned = OnceLock::new();
    let workers = thread::scope(|scope| {
        let work = || if *all_spawned.wait() { shared.work() } else { Err(io::ErrorKind::Interrupted.into()) };
        let others: io::Result<Vec<_>> =
            (1..workload.threads).map(|_| thread::Builder::new().spawn_scoped(scope, work)).collect();
        let _ = all_spawned.set(others.is_ok());
        let others = others?;
        let joined = others.into_iter().map(|other| other.join().expect("the loop does not panic"));
        std::iter::once(shared.work()).chain(joined).collect::<io::Result<Vec<_>>>()
    });
    let written_bytes = shared.writes_done.into_inner() * workload.block_size;
    Timed { result: workers.map(|workers| summarise(&workers, workload.block_size)), written_bytes }
}

fn summarise(workers: &[Worker], block_size: u64) -> Measurement {
    let started = workers.iter().map(|worker| worker.started).min();
    let ended = workers.iter().map(|worker| worker.ended).max();
    let seconds = ended.zip(started).map_or(0.0, |(ended, started)| (ended - started).as_secs_f64());
    let read = Calls::summarise(workers.iter().map(|worker| &worker.reads));
    let write = Calls::summarise(workers.iter().map(|worker| &worker.writes));
    let [reads, writes] = [&read, &write].map(|calls| calls.as_ref().map_or(0, |calls| calls.count));
    let waited = workers.iter().map(|worker| worker.waited_nanos).sum::<u64>() as f64 / 1e9;
    Measurement {
        runqueue_wait: (waited / (seconds * workers.len() as f64)).min(1.0),
        timing: Timing {
            seconds,
            operations: reads + writes,
            read_bytes: reads * block_size,
            written_bytes: writes * block_size,
            read,
            write,
            sync: Calls::summarise(workers.iter().map(|worker| &worker.syncs)),
            commit_p99_seconds: Calls::summarise(workers.iter().map(|worker| &worker.commits))
                .map(|commits| commits.p99_seconds),
        },
    }
}

fn runqueue_nanos() -> u64 {
    Schedstat::from_file("/proc/thread-self/schedstat").map_or(0, |stat| stat.run_delay)
}

impl Shared<'_> {
    fn work(&self) -> io::Result<Worker> {
        let size = self.workload.block_size as usize;
        let mut random = fastrand::Rng::new();
        // Reads have a block of their own, or a mixed run would write back what it had read.
        let (mut incoming, mut outgoing) = (Block::random(size), Block::random(size));
        let [reads, writes, syncs, commits] = [(); 4].map(|()| Calls::new());

        // Waking from a barrier would stagger the threads by a good part of a short run.
        self.arrived.fetch_add(1, Relaxed);
        while self.arrived.load(Relaxed) < self.workload.threads {
            thread::yield_now();
        }
        let waited_before = runqueue_nanos();
        let started = Instant::now();
        let mut worker = Worker { reads, writes, syncs, commits, started, ended: started, waited_nanos: 0 };
        let looped = self.issue(&mut worker, incoming.bytes(), &mut outgoing, &mut random);
        looped.inspect_err(|_| self.failed.store(true, Relaxed))?;
        let last_out = self.running.fetch_sub(1, AcqRel) == 1;
        if last_out
            && !self.workload.sync.is_open_flag()
            && self.writes_synced.load(Relaxed) < self.writes_done.load(Relaxed)
        {
            worker.ended = self.sync(&mut worker.syncs, Instant::now())?;
        }
        worker.waited_nanos = runqueue_nanos().saturating_sub(waited_before);
        Ok(worker)
    }

    fn issue(
        &self,
        worker: &mut Worker,
        incoming: &mut [u8],
        outgoing: &mut Block,
        random: &mut fastrand::Rng,
    ) -> io::Result<()> {
        let workload = self.workload;
        let deadline = worker.started + workload.max_duration;
        let mut now = worker.started;
        while now < deadline && !self.failed.load(Relaxed) {
            let ticket = self.issued.fetch_add(1, Relaxed);
            if ticket >= self.operation_cap {
                break;
            }
            let (block, is_read) = match workload.pattern {
                Pattern::RandomRead => (random.u64(..self.blocks), true),
                Pattern::RandomWrite => (random.u64(..self.blocks), false),
                Pattern::RandomMixed => (random.u64(..self.blocks), random.u8(..100) < workload.read_percent),
                Pattern::SequentialRead => ((self.first_block + ticket) % self.blocks, true),
                Pattern::SequentialWrite | Pattern::Append => ((self.first_block + ticket) % self.blocks, false),
            };
            let offset = block * workload.block_size;
            if is_read {
                self.file.read_exact_at(incoming, offset)?;
                now = worker.reads.ended(now);
                continue;
            }
            let data = outgoing.scrambled(random.u64(..));
            let start = Instant::now();
            self.file.write_all_at(data, offset)?;
            now = worker.writes.ended(start);
            let done = self.writes_done.fetch_add(1, Relaxed) + 1;
            if self.sync_is_due(done, now) {
                now = self.sync(&mut worker.syncs, now)?;
                self.writes_synced.fetch_max(done, Relaxed);
            }
            worker.commits.record(now - start);
        }
        worker.ended = now;
        Ok(())
    }

    fn sync_is_due(&self, writes_done: u64, now: Instant) -> bool {
        let by_count = self.workload.sync_every_writes.is_some_and(|every| writes_done.is_multiple_of(every));
        let Some(period) = self.workload.sync_every else { return by_count };
        let nanos = (now - self.origin).as_nanos() as u64;
        let due = |last: u64| (by_count || nanos.saturating_sub(last) >= period.as_nanos() as u64).then_some(nanos);
        self.last_sync_nanos.fetch_update(Relaxed, Relaxed, due).is_ok()
    }

    fn sync(&self, syncs: &mut Calls, start: Instant) -> io::Result<Instant> {
        match self.workload.sync {
            SyncMode::Fdatasync => self.file.sync_data()?,
            _ => self.file.sync_all()?,
        }
        Ok(syncs.ended(start))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::io::{Read, Write};

    use super::*;

    fn timing(workload: &Workload) -> (Timing, Vec<u8>) {
        let mut file = tempfile::tempfile().unwrap();
        let timing = run(&file, workload, 1 << 24).result.unwrap().timing;
        let mut content = Vec::new();
        file.read_to_end(&mut content).unwrap();
        (timing, content)
    }

    #[test]
    fn syncs_are_counted_across_threads_and_end_the_run() {
        for (writes, syncs) in [(200, 2), (250, 3), (30, 1)] {
            let workload = Workload {
                threads: 4,
                max_duration: Duration::from_secs(60),
                ..Workload::new("w", Pattern::RandomWrite, writes)
            };
            let (timing, _) = timing(&workload.syncing(SyncMode::Fsync, 100));
            assert_eq!((timing.write.unwrap().count, timing.sync.unwrap().count), (writes, syncs));
        }
    }

    #[test]
    fn written_data_neither_compresses_nor_repeats() {
        let (_, content) = timing(&Workload::new("w", Pattern::Append, 64));
        let mut compressed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
        compressed.write_all(&content).unwrap();
        assert!(compressed.finish().unwrap().len() >= content.len());
        assert_eq!(content.chunks(512).collect::<HashSet<_>>().len(), 64 * 32);
    }
}
