//! The one-off commands, run on temporary folders. One module for each subject.
//!
//! Whole outputs are kept in `snapshots/`. `INSTA_UPDATE=always cargo test` rewrites them.

#[path = "../support/mod.rs"]
mod support;

mod documents;
mod hosts;
mod released;

mod against;
mod compare;
mod config;
mod first_release;
mod fleet;
mod gates;
mod imports;
mod incident;
mod inspect;
mod limits;
mod links;
mod matrix;
mod plans;
mod probe;
mod redaction;
mod released_fields;
mod released_names;
mod replay;
mod stacks;
mod usage;
