//! All judgement: is it slower, why, and are syncs real. Values in, values out, with no clock and no I/O.
//!
//! Two things say whether storage is slower: a `track` of one signal over time, and the ratio of two measurements in
//! `compare`. Both take load from `load`, and give a `verdict`.

pub mod breakdown;
pub mod compare;
pub mod explain;
pub mod findings;
pub mod gate;
pub mod load;
pub mod monitor;
pub mod sample;
pub mod shape;
pub mod track;
pub mod verdict;

#[cfg(test)]
pub mod tests;
