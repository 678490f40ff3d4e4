//! Accepting connections, with a bound on how many there are and how long each may idle.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use nix::sys::resource::{Resource, getrlimit};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, spawn_local};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_rustls::TlsAcceptor;

use super::handshakes::FailedHandshakes;
use super::routes::Routes;
use super::subject::Subject;

const MOST_CONNECTIONS: u64 = 256;
const MOST_HEADER_BYTES: usize = 16 * 1024;
/// Not a usual scrape interval, so that closing an idle connection does not race the next scrape.
const HEADER_TIMEOUT: Duration = Duration::from_secs(12);
/// Ends a client that stops reading its answer.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(40);

/// An address with no host, such as `:10390`, means every address.
pub fn bind(address: &str) -> Result<std::net::TcpListener> {
    let listener = match address.strip_prefix(':') {
        Some(port) => std::net::TcpListener::bind(format!("[::]:{port}"))
            .or_else(|_| std::net::TcpListener::bind(format!("0.0.0.0:{port}"))),
        None => std::net::TcpListener::bind(address),
    };
    let listener = listener.with_context(|| format!("cannot listen on {address}"))?;
    // A burst of connections overflows the default queue, and a scrape behind it waits for a retransmit.
    nix::sys::socket::listen(&listener, nix::sys::socket::Backlog::MAXCONN)?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

/// Whether the connection has made a request, and when it last did or else was accepted.
type Activity = Rc<Cell<(bool, Instant)>>;

pub async fn serve<S: Subject>(listener: TcpListener, subject: Rc<S>) {
    // Half of the descriptors stay free for the probes' children.
    let most = getrlimit(Resource::RLIMIT_NOFILE).map_or(MOST_CONNECTIONS, |(soft, _)| MOST_CONNECTIONS.min(soft / 2))
        as usize;
    let routes = Rc::new(Routes::new(subject));
    let failed = Rc::new(FailedHandshakes::default());
    let open: Rc<RefCell<HashMap<u64, (Activity, AbortHandle)>>> = Rc::default();
    for id in 0.. {
        let Ok((stream, client)) = listener.accept().await else {
            sleep(Duration::from_millis(50)).await;
            continue;
        };
        // Refusing the newcomer would let idle connections lock Prometheus out.
        if open.borrow().len() >= most {
            let now = Instant::now();
            let worth = |activity: &Activity| (now - activity.get().1 < Duration::from_millis(50), activity.get());
            let idlest = open.borrow().iter().min_by_key(|(_, (activity, _))| worth(activity)).map(|(id, _)| *id);
            idlest.and_then(|id| open.borrow_mut().remove(&id)).inspect(|(_, task)| task.abort());
        }
        let activity = Rc::new(Cell::new((false, Instant::now())));
        let (routes, failed, watched, others) = (routes.clone(), failed.clone(), activity.clone(), open.clone());
        let task = spawn_local(async move {
            tokio::select! {
                () = converse(stream, client, &routes, &failed, &watched) => {}
                () = overdue(&watched) => {}
            }
            others.borrow_mut().remove(&id);
        });
        open.borrow_mut().insert(id, (activity, task.abort_handle()));
        tokio::task::yield_now().await;
    }
}

async fn overdue(activity: &Activity) {
    while activity.get().1.elapsed() < REQUEST_TIMEOUT {
        sleep_until(activity.get().1 + REQUEST_TIMEOUT).await;
    }
}

async fn converse<S: Subject>(
    stream: TcpStream,
    client: SocketAddr,
    routes: &Routes<S>,
    failed: &FailedHandshakes,
    activity: &Activity,
) {
    let _ = stream.set_nodelay(true);
    let Some(tls) = routes.subject.web_config().tls.clone() else { return http(stream, routes, activity).await };
    // Boxed, so that plain connections do not carry the room for a TLS session.
    let secure = async {
        match timeout(HEADER_TIMEOUT, TlsAcceptor::from(tls).accept(stream)).await {
            Ok(Ok(stream)) => http(stream, routes, activity).await,
            Ok(Err(error)) => failed.log(client, &error),
            Err(_) => {}
        }
    };
    Box::pin(secure).await;
}

async fn http<S: Subject>(
    stream: impl AsyncRead + AsyncWrite + Unpin + 'static,
    routes: &Routes<S>,
    activity: &Activity,
) {
    let service = service_fn(|request| async move {
        activity.set((true, Instant::now()));
        Ok::<_, Infallible>(routes.answer(&request).await)
    });
    let mut builder = http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .max_buf_size(MOST_HEADER_BYTES)
        .half_close(true);
    let _ = builder.serve_connection(TokioIo::new(stream), service).await;
}
