//! What is wrong whatever the baseline says.

pub mod application;
pub mod durability;
pub mod finding;
pub mod search;
