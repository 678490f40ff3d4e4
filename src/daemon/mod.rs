//! The daemon. One thread runs the schedule, the server and the control socket, and never touches a disk:
//! target and state I/O happen in children, and host facts are read on a thread of their own.

pub mod control;
mod keeper;
mod live;
pub mod log;
mod model;
mod pace;
mod schedule;
mod supervisor;
mod surveyor;
mod watcher;

use std::cell::{Cell, Ref, RefCell};
use std::path::PathBuf;
use std::rc::Rc;

use self::keeper::Keeper;
use self::model::Model;
pub use self::supervisor::run;
use self::surveyor::Surveyor;
use self::watcher::Turns;
use crate::config::Source;
use crate::config::web::WebConfig;
use crate::host::{Roots, diskstats, kernel};
use crate::metrics::view::{DaemonView, Status};
use crate::{metrics, web};

pub struct Options {
    pub source: Source,
    pub listen_address: String,
    pub web_config: Option<PathBuf>,
    pub state_folder: PathBuf,
    pub roots: Roots,
}

struct Daemon {
    options: Options,
    model: RefCell<Model>,
    revision: Cell<u64>,
    ready: Cell<bool>,
    web_config: RefCell<Rc<WebConfig>>,
    counters: RefCell<diskstats::Counters>,
    surveyor: Surveyor,
    keeper: Keeper,
    turns: Turns,
    started: tokio::time::Instant,
    started_unix: f64,
    /// Where in the interval this host's rounds fall, from 0 to 1.
    phase: f64,
}

impl Daemon {
    fn model(&self) -> Ref<'_, Model> {
        self.model.borrow()
    }

    /// A closure cannot hold the borrow across an `await`.
    fn update<T>(&self, change: impl FnOnce(&mut Model) -> T) -> T {
        self.revision.set(self.revision.get() + 1);
        change(&mut self.model.borrow_mut())
    }
}

impl web::Subject for Daemon {
    fn status(&self, with_charts: bool) -> Status {
        self.model().status(with_charts)
    }

    fn metrics(&self) -> Vec<u8> {
        let (model, proc) = (self.model(), &self.options.roots.proc);
        let mut sources = model.host.sources.clone();
        let view = DaemonView {
            host: &model.host,
            diskstats: self.counters.borrow_mut().read(proc, &mut sources),
            io_pressure: kernel::io_pressure(proc, &mut sources),
            sources,
            started: self.started_unix,
            config_loaded: model.config_loaded,
        };
        metrics::render(&model.status(false), Some(&view))
    }

    fn revision(&self) -> u64 {
        self.revision.get()
    }

    fn is_ready(&self) -> bool {
        self.ready.get()
    }

    fn web_config(&self) -> Rc<WebConfig> {
        self.web_config.borrow().clone()
    }
}
