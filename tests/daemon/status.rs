//! Asking a daemon with no targets for its status.

use std::io::{BufRead, BufReader, Write};

use assert_cmd::Command;
use serde_json::json;

use crate::harness::{Daemon, http};
use crate::support::{BINARY, Run, TIMEOUT, assert_contains, diskprobe};

#[test]
fn wait_tells_a_terminal_what_it_waits_for_and_a_pipe_nothing() {
    let daemon = Daemon::started(json!({}));
    let state = daemon.path("state");
    let wait = shlex::try_join([BINARY, "status", "--wait", "--state-dir", state.to_str().unwrap()]).unwrap();
    let on_terminal = Command::new("script").args(["-qec", &wait, "/dev/null"]).timeout(TIMEOUT).exits(0).stdout;
    assert!(on_terminal.starts_with("waiting for fresh runs"), "{on_terminal}");
    assert_eq!(daemon.command(&["status", "--wait"]).exits(0).stderr, "");
}

#[test]
fn compare_refuses_a_status() {
    let daemon = Daemon::started(json!({}));
    daemon.write("status.json", daemon.status().to_string());
    let status = daemon.path("status.json");
    assert_contains(&diskprobe(["compare"]).args([&status, &status]).exits(2).stderr, "a report of `status`");
}

#[test]
fn nothing_over_tcp_changes_state() {
    let daemon = Daemon::started(json!({}));
    assert_eq!(http::get(daemon.connect(), "/pause", &[]).unwrap().status, 404);

    let mut stream = daemon.connect();
    stream.write_all(b"POST /api/v1/status HTTP/1.1\r\nHost: test\r\n\r\n").unwrap();
    let status_line = BufReader::new(stream).lines().next().unwrap().unwrap();
    assert_eq!(status_line, "HTTP/1.1 405 Method Not Allowed");
}
