//! What is served.

use std::rc::Rc;

use crate::config::web::WebConfig;
use crate::render::view::Status;

/// The daemon, as the server sees it. None of these waits on a disk.
pub trait Subject: 'static {
    fn status(&self) -> Status;
    /// The names of the targets that this names, or of all.
    fn select(&self, target: Option<&str>) -> Result<Vec<String>, String>;
    fn metrics(&self) -> Vec<u8>;
    /// Changes whenever a result does.
    fn revision(&self) -> u64;
    fn is_ready(&self) -> bool;
    fn web_config(&self) -> Rc<WebConfig>;
}
