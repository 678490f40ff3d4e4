//! The keys `heartbeat` and `max_sync_p99`.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::values::{Pace, Span};
use super::workloads::duration_within;
use super::yaml::{Invalid, invalid};
use crate::judge::monitor::spec::HeartbeatSpec;

const PERIODS: RangeInclusive<Duration> = Duration::from_millis(1)..=Duration::from_secs(3600);
const CEILINGS: RangeInclusive<Duration> = Duration::from_micros(1)..=Duration::from_secs(60);

/// None for `off`.
pub fn period(given: Option<Pace>) -> Result<Option<Duration>, Invalid> {
    let period = given.map_or(Some(HeartbeatSpec::DEFAULT_PERIOD), |pace| pace.0);
    period.map(|period| duration_within("heartbeat", period, PERIODS)).transpose()
}

pub fn of_target(
    own: Option<Pace>,
    ceiling: Option<Span>,
    inherited: Option<Duration>,
) -> Result<Option<HeartbeatSpec>, Invalid> {
    let period = if own.is_some() { period(own)? } else { inherited };
    let max_p99 = ceiling.map(|span| duration_within("max_sync_p99", span.0, CEILINGS)).transpose()?;
    if period.is_none() && max_p99.is_some() {
        return invalid(
            "max_sync_p99",
            "the heartbeat measures this, and the target has none; give it `heartbeat: 1s`",
        );
    }
    Ok(period.map(|period| HeartbeatSpec { period, max_p99 }))
}
