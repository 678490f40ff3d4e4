//! The HTTP server. It only reads: nothing that arrives over TCP changes state.

mod auth;
mod chart;
mod connections;
mod page;
mod routes;

pub use self::connections::{bind, serve};
use crate::config::web::WebConfig;
use crate::metrics::view::Status;

/// The daemon, as the server sees it. None of these waits on a disk.
pub trait Subject: 'static {
    fn status(&self, with_charts: bool) -> Status;
    fn metrics(&self) -> Vec<u8>;
    /// Changes whenever a result does.
    fn revision(&self) -> u64;
    fn is_ready(&self) -> bool;
    fn web_config(&self) -> std::rc::Rc<WebConfig>;
}
