//! The experiment runner: workloads across filesystems, options and cache modes, on a device of its own.

mod causes;
pub mod clusters;
mod device;
pub mod html;
mod journal;
mod options;
pub mod plan;
pub mod report;
mod rig;
pub mod runner;
mod safety;
mod tools;

pub use self::rig::Medium;
