//! All judgement: is it slower, why, and are syncs real. Values in, values out, with no clock and no I/O.
//!
//! Two things say whether storage is slower: a `track` of one signal over time, and the ratio of two measurements in
//! `compare`. Both take load from `load`, and give a `verdict`. A filesystem that is not probed has only `watch`.

pub mod breakdown;
pub mod check;
pub mod compare;
pub mod discover;
pub mod explain;
pub mod findings;
pub mod gate;
pub mod load;
pub mod monitor;
pub mod sample;
pub mod shape;
pub mod track;
pub mod users;
pub mod verdict;
pub mod watch;

#[cfg(test)]
pub mod tests;
