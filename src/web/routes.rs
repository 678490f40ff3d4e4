//! From a request to its answer.

use std::cell::{OnceCell, RefCell};
use std::io::Write;
use std::rc::Rc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::header::{self, HeaderName, HeaderValue};
use hyper::{Method, Request, Response, StatusCode};

use super::auth::Gate;
use super::check;
use super::subject::Subject;
use crate::render::page;

/// How old a disk counter in an answer may be. A new result is never held back.
const FRESH_FOR: Duration = Duration::from_millis(900);
const CHECK: &str = "/api/v1/check";
const PLAIN: &str = "text/plain; charset=utf-8";

type Answer = Response<Full<Bytes>>;

struct Rendered {
    at: Instant,
    revision: u64,
    plain: Bytes,
    gzipped: OnceCell<Bytes>,
}

#[derive(Clone, Copy)]
enum Document {
    Metrics,
    Status,
    Page,
}

pub struct Routes<S> {
    pub subject: Rc<S>,
    gate: Gate,
    rendered: [RefCell<Option<Rendered>>; 3],
}

fn with(mut answer: Answer, name: HeaderName, value: &'static str) -> Answer {
    answer.headers_mut().insert(name, HeaderValue::from_static(value));
    answer
}

fn plain(status: StatusCode, text: impl Into<Bytes>) -> Answer {
    let mut answer = Response::new(Full::new(text.into()));
    *answer.status_mut() = status;
    with(answer, header::CONTENT_TYPE, PLAIN)
}

fn accepts_gzip(request: &Request<Incoming>) -> bool {
    let values = request.headers().get_all(header::ACCEPT_ENCODING).into_iter().filter_map(|value| value.to_str().ok());
    values.flat_map(|value| value.split(',')).any(|coding| {
        let (name, weight) = coding.split_once(';').unwrap_or((coding, ""));
        name.trim().eq_ignore_ascii_case("gzip") && weight.trim().trim_start_matches("q=").parse() != Ok(0.0)
    })
}

fn gzip(plain: &[u8]) -> Bytes {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(plain).and_then(|()| encoder.finish()).expect("writing to memory").into()
}

impl<S: Subject> Routes<S> {
    pub fn new(subject: Rc<S>) -> Self {
        Self { subject, gate: Gate::default(), rendered: Default::default() }
    }

    pub async fn answer(&self, request: &Request<Incoming>) -> Answer {
        let config = self.subject.web_config();
        // HAProxy asks with OPTIONS unless it is told otherwise, and would take a refusal for a dead disk.
        let is_check = request.method() == Method::OPTIONS && request.uri().path() == CHECK;
        let mut answer = match request.uri().path() {
            _ if !matches!(*request.method(), Method::GET | Method::HEAD) && !is_check => {
                with(plain(StatusCode::METHOD_NOT_ALLOWED, "only GET and HEAD\n"), header::ALLOW, "GET, HEAD")
            }
            // Answered by the thread that schedules the probes, and whatever the disks do. A kubelet has no password.
            "/-/healthy" => plain(StatusCode::OK, "healthy\n"),
            "/-/ready" if self.subject.is_ready() => plain(StatusCode::OK, "ready\n"),
            "/-/ready" => plain(StatusCode::SERVICE_UNAVAILABLE, "starting\n"),
            _ if !self.gate.admits(&config.users, request.headers().get(header::AUTHORIZATION)).await => with(
                plain(StatusCode::UNAUTHORIZED, "unauthorized\n"),
                header::WWW_AUTHENTICATE,
                "Basic realm=\"diskprobe\"",
            ),
            "/metrics" => self.document(Document::Metrics, "text/plain; version=0.0.4; charset=utf-8", request),
            "/api/v1/status" => self.document(Document::Status, "application/json", request),
            CHECK => {
                let (code, line) = check::answer(&*self.subject, request.uri().query().unwrap_or_default());
                with(plain(code, line), header::CACHE_CONTROL, "no-store")
            }
            "/" => {
                let page = self.document(Document::Page, "text/html; charset=utf-8", request);
                let page = with(page, header::CONTENT_SECURITY_POLICY, page::SECURITY_POLICY.as_str());
                // Or Back would show an old state as new.
                with(page, header::CACHE_CONTROL, "no-store")
            }
            _ => plain(StatusCode::NOT_FOUND, "not found: try /, /metrics, /api/v1/status or /api/v1/check\n"),
        };
        answer.headers_mut().extend(config.headers.clone());
        answer
    }

    fn render(&self, document: Document) -> Vec<u8> {
        match document {
            Document::Metrics => self.subject.metrics(),
            Document::Status => serde_json::to_vec(&self.subject.status()).expect("the status has only text keys"),
            Document::Page => page::render(&self.subject.status()).into_bytes(),
        }
    }

    fn document(&self, document: Document, content_type: &'static str, request: &Request<Incoming>) -> Answer {
        let revision = self.subject.revision();
        let mut slot = self.rendered[document as usize].borrow_mut();
        slot.take_if(|rendered| rendered.revision != revision || rendered.at.elapsed() > FRESH_FOR);
        let rendered = slot.get_or_insert_with(|| Rendered {
            at: Instant::now(),
            revision,
            plain: self.render(document).into(),
            gzipped: OnceCell::new(),
        });
        let answer = if accepts_gzip(request) {
            let body = rendered.gzipped.get_or_init(|| gzip(&rendered.plain));
            with(Response::new(Full::new(body.clone())), header::CONTENT_ENCODING, "gzip")
        } else {
            Response::new(Full::new(rendered.plain.clone()))
        };
        with(with(answer, header::CONTENT_TYPE, content_type), header::VARY, "Accept-Encoding")
    }
}
