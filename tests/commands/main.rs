//! The one-off commands, run on temporary folders. One module for each subject.
//!
//! Whole outputs are kept in `snapshots/`. `INSTA_UPDATE=always cargo test` rewrites them.

#[path = "../support/mod.rs"]
mod support;

mod documents;
mod hosts;
mod released;

mod compare;
mod config;
mod first_release;
mod fleet;
mod imports;
mod incident;
mod inspect;
mod limits;
mod matrix;
mod probe;
mod released_fields;
mod released_names;
mod replay;
mod stacks;
mod usage;
