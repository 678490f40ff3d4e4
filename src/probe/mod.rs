//! Workloads and their runs. All I/O on a target happens in `worker`, in a child process.

pub mod budget;
pub mod child;
pub mod claim;
pub mod job;
pub mod load;
pub mod once;
pub mod placement;
pub mod result;
pub mod round;
pub mod run;
pub mod suites;
pub mod worker;
pub mod workload;
