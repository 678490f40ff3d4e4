//! Baselines, verdicts, suspects and findings. Values in, values out: no I/O and no clock.

pub mod baseline;
pub mod compare;
pub mod detector;
pub mod findings;
pub mod memory;
pub mod settings;
pub mod suspects;
mod window;

#[cfg(test)]
mod detector_tests;
