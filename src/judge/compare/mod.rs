//! Measurements side by side: before and after, like disks, like hosts, and a matrix's cells. All go by `ratio`.

pub mod clusters;
pub mod comparison;
pub mod decision;
pub mod earlier;
pub mod effort;
pub mod fleet;
pub mod pair;
pub mod policy;
pub mod ratio;
pub mod report;
pub mod result;
pub mod scores;
pub mod separation;
pub mod siblings;
