//! The socket that `status`, `pause` and the like talk to.
//!
//! It is an abstract socket named after the state folder, so it works when that folder is full, read-only
//! or frozen. Such a socket has no file mode, so each end checks who the other is.

use std::io::{self, Read, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use nix::sys::socket::{getsockopt, sockopt};
use nix::unistd::geteuid;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use super::Daemon;
use super::model::Model;
use crate::config::yaml::suggest;
use crate::metrics::view::Status;
use crate::store::folder;
use crate::units;
use crate::verdict::memory::EventKind;

const FLUSH_TIMEOUT: Duration = Duration::from_secs(8);
const TIMEOUT: Duration = Duration::from_secs(12);
const MOST_REQUEST_BYTES: u64 = 16 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Action {
    Status,
    /// Brings the state folder up to date.
    Flush,
    Accept,
    Reset,
    Pause(Option<Duration>),
    Resume,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Request {
    pub action: Action,
    /// All targets if none.
    pub target: Option<String>,
}

/// The status afterwards, of the targets that were asked about.
type Reply = Result<Status, String>;

fn address(resolved_folder: &Path) -> io::Result<SocketAddr> {
    let digest = ring::digest::digest(&ring::digest::SHA256, resolved_folder.as_os_str().as_encoded_bytes());
    SocketAddr::from_abstract_name(format!("diskprobe/{}", BASE64_URL_SAFE_NO_PAD.encode(digest)))
}

fn is_trusted(uid: u32) -> bool {
    uid == 0 || uid == geteuid().as_raw()
}

/// No daemon is listening.
#[derive(Debug, thiserror::Error)]
#[error(
    "no daemon is running with the state folder {0}\n  help: start `diskprobe run`, or name its folder with --state-dir"
)]
pub struct NoDaemon(String);

pub fn ask(state_folder: &Path, request: &Request) -> Result<Status> {
    let mut stream = UnixStream::connect_addr(&address(&folder::resolve(state_folder))?)
        .map_err(|_| NoDaemon(state_folder.display().to_string()))?;
    let uid = getsockopt(&stream, sockopt::PeerCredentials)?.uid();
    let owns_the_folder = || state_folder.metadata().is_ok_and(|metadata| metadata.uid() == uid);
    ensure!(
        is_trusted(uid) || owns_the_folder(),
        "the process that answers for {} is user {uid}, who does not own it",
        state_folder.display()
    );
    stream.set_read_timeout(Some(TIMEOUT))?;
    stream.write_all(&serde_json::to_vec(request)?)?;
    stream.shutdown(std::net::Shutdown::Write)?;
    let mut reply = Vec::new();
    stream.read_to_end(&mut reply).context("the daemon did not answer")?;
    serde_json::from_slice::<Reply>(&reply).context("the daemon's answer is not readable")?.map_err(anyhow::Error::msg)
}

/// None if a stranger holds the name, which must not keep the exporter from starting.
pub(super) fn listen(resolved_folder: &Path) -> Result<Option<tokio::net::UnixListener>> {
    let address = address(resolved_folder)?;
    match UnixListener::bind_addr(&address) {
        Ok(listener) => {
            listener.set_nonblocking(true)?;
            Ok(Some(tokio::net::UnixListener::from_std(listener)?))
        }
        Err(error) => {
            let holder = UnixStream::connect_addr(&address)
                .ok()
                .and_then(|stream| getsockopt(&stream, sockopt::PeerCredentials).ok());
            if holder.is_some_and(|holder| is_trusted(holder.uid())) {
                bail!(
                    "another daemon uses the state folder {}\n  help: give each its own --state-dir",
                    resolved_folder.display()
                );
            }
            tracing::error!("commands such as `status` cannot reach this daemon: {error}");
            Ok(None)
        }
    }
}

pub(super) async fn serve(listener: tokio::net::UnixListener, daemon: Rc<Daemon>) {
    loop {
        match listener.accept().await {
            // One at a time: these are a person's commands, and nobody can pile them up.
            Ok((stream, _)) => drop(timeout(TIMEOUT, converse(stream, &daemon)).await),
            Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
        }
    }
}

async fn converse(mut stream: tokio::net::UnixStream, daemon: &Daemon) -> io::Result<()> {
    let trusted = is_trusted(stream.peer_cred()?.uid());
    let mut request = Vec::new();
    timeout(Duration::from_secs(1), (&mut stream).take(MOST_REQUEST_BYTES).read_to_end(&mut request)).await??;
    let reply: Reply = match serde_json::from_slice(&request) {
        _ if !trusted => Err(format!("only root and user {} may talk to this daemon", geteuid())),
        Ok(request) => answer(request, daemon).await,
        Err(error) => Err(format!("the daemon does not know this request, and may be another version: {error}")),
    };
    stream.write_all(&serde_json::to_vec(&reply)?).await
}

async fn answer(Request { action, target }: Request, daemon: &Daemon) -> Reply {
    let names = select(&daemon.model(), target.as_deref())?;
    let mut stored_in_time = true;
    if action != Action::Status {
        daemon.update(|model| names.iter().for_each(|name| apply(model, name, action)));
        stored_in_time = daemon.keeper.flush(FLUSH_TIMEOUT).await;
    }
    let mut status = daemon.model().status(false);
    status.targets.retain(|target| names.contains(&target.name));
    status.state_error = status.state_error.or((!stored_in_time).then(|| "the state folder does not answer".into()));
    Ok(status)
}

fn select(model: &Model, wanted: Option<&str>) -> Result<Vec<String>, String> {
    let targets = &model.config.targets;
    let Some(wanted) = wanted else { return Ok(targets.iter().map(|target| target.name.clone()).collect()) };
    let found = targets
        .iter()
        .find(|target| target.name == wanted)
        .or(targets.iter().find(|target| target.path == Path::new(wanted)));
    let unknown =
        || format!("unknown target `{wanted}`; {}", suggest(wanted, targets.iter().map(|target| &*target.name)));
    found.map(|target| vec![target.name.clone()]).ok_or_else(unknown)
}

fn apply(model: &mut Model, name: &str, action: Action) {
    let (now, boot) = (units::unix_now(), model.boot_clock());
    let (live, state) = model.target(name);
    match action {
        Action::Status | Action::Flush => return,
        Action::Accept => state.memory.accept(now),
        Action::Reset => {
            state.memory.reset(now);
            state.home = None;
            live.request_round();
        }
        Action::Pause(duration) => {
            state.pause_for(duration, now, boot);
            state.memory.note(now, EventKind::Operator, "paused".into());
        }
        Action::Resume => {
            if state.pause.take().is_some() {
                state.memory.note(now, EventKind::Operator, "resumed".into());
                live.request_round();
            }
        }
    }
    live.refresh_findings(state);
    model.log_events(name);
}
