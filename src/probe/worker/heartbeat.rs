//! The heartbeat's child: one durable commit for each line of its input.
//!
//! It holds nothing open on the target between two beats, so `umount` works. The page that it commits is its own
//! ledger, so each beat is charged by the write that makes it.

use std::path::Path;
use std::time::{Duration, Instant};

use nix::fcntl::OFlag;
use nix::sys::prctl;
use nix::sys::signal::Signal;
use nix::time::ClockId;

use super::ledger_page;
use super::runqueue::RunQueue;
use super::scratch::{OF_BEATS, Scratch};
use super::target;
use crate::host::cpu;
use crate::host::traffic::OpenCounters;
use crate::probe::beat::{Answer, Beat, Request};
use crate::probe::budget::{BootClock, Ledger, PAGE_BYTES, Purpose};
use crate::probe::job::Round;
use crate::probe::run::{Doing, Failure, Reason};
use crate::process::child::{emit, requests};
use crate::process::lock::Lock;
use crate::units;

pub fn serve(round: &Round) {
    let _ = prctl::set_name(c"diskprobe-beat");
    // Its one thread cannot watch the input while it waits for the storage.
    let _ = prctl::set_pdeathsig(Signal::SIGKILL);
    let Some(allowance) = &round.allowance else { return };
    let (mut ledger, queue) = (allowance.ledger.clone(), RunQueue::of_this_thread());
    let (disks, mut last_reading) = (OpenCounters::in_sysfs(round.counter_folders()), None);
    emit(&());
    for Request { budget, wants_ledger, gap } in requests() {
        let (started, now) = (Instant::now(), BootClock::at(allowance.boot_id.as_deref(), units::uptime_now()));
        let (runnable_per_cpu, before) = (cpu::others_runnable_per_cpu(), disks.read());
        let beat = commit(round, &mut ledger, budget, &now, &queue);
        let after = disks.read();
        let [during, since_last] =
            [before, std::mem::replace(&mut last_reading, after)].map(|earlier| Some(after?.since(earlier?)));
        let beat =
            beat.map(|beat| Beat { runnable_per_cpu, during: during.map(|span| span.traffic), since_last, ..beat });
        let rest = if beat.is_ok() { gap } else { Duration::ZERO };
        let cpu_time = ClockId::CLOCK_PROCESS_CPUTIME_ID.now().map(Duration::from).unwrap_or_default();
        emit(&Answer { beat, ledger: wants_ledger.then(|| ledger.clone()), cpu_seconds: cpu_time.as_secs_f64() });
        std::thread::sleep(rest.saturating_sub(started.elapsed()));
    }
}

fn commit(round: &Round, ledger: &mut Ledger, budget: u64, now: &BootClock, queue: &RunQueue) -> Result<Beat, Failure> {
    let target = target::open_checked(Path::new(&round.path), &round.checked)?;
    if round.checked.block_device.is_some() {
        return Err(Reason::RawDevice.because("a block device is never written"));
    }
    if !Lock::Heartbeat.take(&target).doing("lock the target")? {
        return Err(Reason::TargetBusy.because("a beat of another or an earlier diskprobe has not ended"));
    }
    let scratch = Scratch::open(&target, round)?;
    let existing = ledger_page::open(&scratch, OF_BEATS, OFlag::O_RDWR)?;
    if existing.is_none() || round.habits.copy_on_write {
        scratch.check_space(PAGE_BYTES)?;
    }
    let file = existing.map_or_else(|| scratch.create(OF_BEATS), Ok)?;
    *ledger = ledger.clone().fuller(ledger_page::read(&file)?, now);
    if !ledger.permits(PAGE_BYTES, Purpose::Urgent, budget) {
        return Err(Reason::Budget.because("the daily write budget is spent"));
    }
    let mut charged = ledger.clone();
    charged.charge(PAGE_BYTES);
    let (waited, started) = (queue.waited(), Instant::now());
    ledger_page::write(&file, &charged).doing("write the heartbeat")?;
    *ledger = charged;
    file.sync_data().doing("sync the heartbeat")?;
    let seconds = started.elapsed().as_secs_f64();
    Ok(Beat {
        seconds,
        cpu_wait_seconds: queue.waited().saturating_sub(waited).as_secs_f64().min(seconds),
        ..Beat::default()
    })
}
