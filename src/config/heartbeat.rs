//! The keys `heartbeat`, `max_sync_p50` and `max_sync_p99`.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::file;
use super::values::Pace;
use super::workloads::duration_within;
use super::yaml::{Invalid, invalid};
use crate::judge::monitor::spec::HeartbeatSpec;

const PERIODS: RangeInclusive<Duration> = Duration::from_millis(1)..=Duration::from_secs(3600);
const CEILINGS: RangeInclusive<Duration> = Duration::from_micros(1)..=Duration::from_secs(60);
/// Between the 100 ms at which CockroachDB calls a sync slow, which a hard disk can reach, and etcd's 500 ms.
const DEFAULT_MAX_P50: Duration = Duration::from_millis(250);

/// What the top level gives each target. None is `off`.
#[derive(Clone, Copy)]
pub struct Inherited {
    period: Option<Duration>,
    max_p50: Option<Duration>,
}

fn time_or_off(
    key: &str,
    given: Option<Pace>,
    default: Option<Duration>,
    limits: RangeInclusive<Duration>,
) -> Result<Option<Duration>, Invalid> {
    given.map_or(default, |given| given.0).map(|time| duration_within(key, time, limits)).transpose()
}

impl Inherited {
    pub fn of(file: &file::File) -> Result<Self, Invalid> {
        Ok(Self {
            period: time_or_off("heartbeat", file.heartbeat, Some(HeartbeatSpec::DEFAULT_PERIOD), PERIODS)?,
            max_p50: time_or_off("max_sync_p50", file.max_sync_p50, Some(DEFAULT_MAX_P50), CEILINGS)?,
        })
    }

    /// A beat writes, so a target whose workloads do not has to ask for one.
    pub fn for_target(self, given: &file::Target, writes: bool) -> Result<Option<HeartbeatSpec>, Invalid> {
        let period = time_or_off("heartbeat", given.heartbeat, if writes { self.period } else { None }, PERIODS)?;
        let max_p99 = given.max_sync_p99.map(|span| duration_within("max_sync_p99", span.0, CEILINGS)).transpose()?;
        let inherited = if max_p99.is_none() && period.is_some() { self.max_p50 } else { None };
        let max_p50 = time_or_off("max_sync_p50", given.max_sync_p50, inherited, CEILINGS)?;
        if period.is_none() && max_p99.or(max_p50).is_some() {
            let key = if max_p99.is_some() { "max_sync_p99" } else { "max_sync_p50" };
            return invalid(key, "the heartbeat measures this, and the target has none; give it `heartbeat: 1s`");
        }
        Ok(period.map(|period| HeartbeatSpec { period, max_p50, max_p99 }))
    }
}
