//! The HTTP server. It only reads: nothing that arrives over TCP changes state.

mod auth;
mod check;
pub mod connections;
mod handshakes;
pub mod routes;
pub mod subject;
