//! `/api/v1/check`. A slow primary is usually better than a failover, so slowness is 503 only when that is asked for.

use hyper::StatusCode;

use super::subject::Subject;
use crate::judge::check::Gravity;
use crate::render::check::{self, Checked};

const MOST_BYTES: usize = 1000;

pub fn answer(subject: &impl Subject, query: &str) -> (StatusCode, String) {
    let (code, line) = decide(subject, query);
    (code, check::one_line(&line, MOST_BYTES) + "\n")
}

fn decide(subject: &impl Subject, query: &str) -> (StatusCode, String) {
    let (mut target, mut fails_on_collapse) = (None, false);
    for (key, value) in form_urlencoded::parse(query.as_bytes()) {
        match &*key {
            "target" if target.is_none() => target = Some(value),
            "fail_on" if value.eq_ignore_ascii_case("collapsed") => fails_on_collapse = true,
            _ => return (StatusCode::BAD_REQUEST, "it takes one target=NAME, and fail_on=collapsed".into()),
        }
    }
    let names = match subject.select(target.as_deref()) {
        Ok(names) => names,
        Err(unknown) => return (StatusCode::NOT_FOUND, unknown),
    };
    let mut status = subject.status();
    // A stalled mount that is no target is no reason to fail over those that are.
    if !names.is_empty() {
        status.keep_only(&names);
    }
    let Checked { gravity, line } = check::worst(&status);
    let fails = matches!(gravity, Gravity::Out(_)) || (fails_on_collapse && gravity == Gravity::Collapsed);
    (if fails { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::OK }, line)
}
