//! How often the state file is rewritten. It wears its disk too, and no target's budget pays for that.

use std::time::Duration;

use crate::units::{DAY, GIB, MIB};

const BYTES_A_DAY: u64 = GIB;
const BURST_BYTES: u64 = 16 * MIB;

/// Times are durations since the daemon started.
#[derive(Default)]
pub struct Pace {
    paid_off_at: Duration,
}

fn cost(bytes: u64) -> Duration {
    DAY.mul_f64(bytes as f64 / BYTES_A_DAY as f64)
}

impl Pace {
    pub fn permits(&self, now: Duration) -> bool {
        self.paid_off_at <= now + cost(BURST_BYTES)
    }

    pub fn charge(&mut self, bytes: usize, now: Duration) {
        self.paid_off_at = self.paid_off_at.max(now) + cost(bytes as u64);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STATE_BYTES: u64 = 100_000;

    fn saves_in_a_day(interval_seconds: usize) -> u64 {
        let mut pace = Pace::default();
        let rounds = (0..DAY.as_secs()).step_by(interval_seconds).map(Duration::from_secs);
        let mut saves = 0;
        for now in rounds {
            if pace.permits(now) {
                pace.charge(STATE_BYTES as usize, now);
                saves += 1;
            }
        }
        saves
    }

    #[test]
    fn only_a_short_interval_saves_less_often_than_every_round() {
        assert_eq!(saves_in_a_day(300), 288);
        assert!((GIB..GIB + 17 * MIB).contains(&(saves_in_a_day(1) * STATE_BYTES)));
    }
}
