//! The one-off commands, run on temporary folders. One module for each subject.

#[path = "../support/mod.rs"]
mod support;
