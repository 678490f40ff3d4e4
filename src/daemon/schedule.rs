//! When a target's next round is. Times are durations since the daemon started.

use std::time::Duration;

/// Twelve confirming runs fit in two minutes, and are spread enough to outlast a burst of noise.
const CONFIRM_GAP: Duration = Duration::from_secs(8);
const BUSY_GAP: Duration = Duration::from_secs(1);
const BLOCKED_GAP: Duration = Duration::from_secs(5);
/// At boot a mount may come up after us, and should not then wait a whole interval.
const STARTUP: Duration = Duration::from_secs(300);
const STARTUP_GAP: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Routine,
    /// Only the workloads whose verdict is in doubt.
    Confirming,
}

/// How the last round left things.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aftermath {
    Settled,
    InDoubt,
    Refused,
    Busy,
    /// Another process's child is stuck on the target.
    Blocked,
    /// A stuck child has gone.
    Unstuck,
}

/// `phase`, from 0 to 1, is drawn for each host, so that a fleet restarted together does not probe a
/// shared array together.
pub fn next(ended: Duration, aftermath: Aftermath, interval: Duration, phase: f64) -> (Duration, Kind) {
    let offset = interval.mul_f64(phase);
    let slots = ended.checked_sub(offset).map_or(0.0, |past| past.div_duration_f64(interval).floor() + 1.0);
    let routine = offset + interval.mul_f64(slots);
    let sooner = match aftermath {
        Aftermath::InDoubt => (ended + CONFIRM_GAP, Kind::Confirming),
        Aftermath::Busy => (ended + BUSY_GAP.mul_f64(0.5 + phase), Kind::Routine),
        Aftermath::Refused if ended < STARTUP => (ended + STARTUP_GAP, Kind::Routine),
        Aftermath::Blocked => (ended + BLOCKED_GAP, Kind::Routine),
        Aftermath::Unstuck => (ended + BUSY_GAP, Kind::Routine),
        Aftermath::Settled | Aftermath::Refused => return (routine, Kind::Routine),
    };
    if sooner.0 < routine { sooner } else { (routine, Kind::Routine) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const INTERVAL: Duration = Duration::from_secs(300);

    #[test]
    fn twelve_confirming_runs_fit_in_two_minutes() {
        let round = Duration::from_secs(1);
        let ended = (0..12).fold(Duration::ZERO, |ended, _| next(ended, Aftermath::InDoubt, INTERVAL, 0.9).0 + round);
        assert!(ended <= Duration::from_secs(120), "{ended:?}");
    }

    #[test]
    fn hosts_with_different_phases_stay_apart() {
        let [early, late] = [0.1, 0.6].map(|phase| next(10 * INTERVAL, Aftermath::Settled, INTERVAL, phase).0);
        assert_eq!(early.abs_diff(late).as_secs_f64().round(), 150.0);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn rounds_keep_their_cadence_however_long_each_takes(ended in 0u64..1_000_000, took in 1u64..299, phase in 0.0..1.0) {
            let ended = Duration::from_secs(ended);
            let (due, _) = next(ended, Aftermath::Settled, INTERVAL, phase);
            prop_assert!(due >= ended && due - ended <= INTERVAL);
            let (following, _) = next(due + Duration::from_secs(took), Aftermath::Settled, INTERVAL, phase);
            prop_assert!((following - due).abs_diff(INTERVAL) < Duration::from_millis(1));
        }
    }
}
