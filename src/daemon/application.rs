//! Reading the counters of a target's `cgroup`. They are in the kernel's memory, so no disk can hold this up.

use std::path::Path;
use std::rc::Rc;
use std::time::{Duration, Instant};

use tokio::time::sleep;

use super::shared::Daemon;
use super::tracked::Tracked;
use crate::host::application::Reading;
use crate::judge::monitor::event::Event;
use crate::judge::monitor::spec::TargetSpec;

const READINGS_AN_INTERVAL: u32 = 15;
/// A throttle works in slices of a tenth of a second, so a shorter span would be uneven.
const SHORTEST_SPAN: Duration = Duration::from_secs(1);
const LONGEST_SPAN: Duration = Duration::from_secs(20);

pub fn reading_gap(interval: Duration) -> Duration {
    (interval / READINGS_AN_INTERVAL).clamp(SHORTEST_SPAN, LONGEST_SPAN)
}

pub async fn run(daemon: Rc<Daemon>, name: String) {
    let mut earlier: Option<(TargetSpec, Instant, Reading)> = None;
    let read = |Tracked { judge, .. }: &Tracked| {
        let (cgroup, placement) = (judge.memory.spec.cgroup.as_ref()?, judge.known_placement()?);
        Some((judge.memory.spec.clone(), Reading::take(&daemon.options.roots, Path::new(cgroup), &placement.storage)))
    };
    loop {
        let Some(taken) = daemon.model().target(&name).map(read) else { return };
        let Some((spec, reading)) = taken else {
            daemon.rescheduled.notified().await;
            continue;
        };
        let span = reading_gap(spec.interval);
        match (reading, earlier.take().filter(|(earlier_spec, ..)| *earlier_spec == spec)) {
            (Err(why), _) => daemon.report(&spec, Event::Application { usage: Err(why) }),
            (Ok(reading), before) => {
                if let Some((_, at, before)) = before {
                    let usage = Ok(reading.usage_since(&before, at.elapsed().as_secs_f64()));
                    daemon.report(&spec, Event::Application { usage });
                }
                earlier = Some((spec, Instant::now(), reading));
            }
        }
        sleep(span).await;
    }
}
