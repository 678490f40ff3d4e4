//! Clients that are many or oversized. Those that only a timeout ends are in tests/long.

use std::io::{ErrorKind, Read, Write};

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use serde_json::json;

use crate::harness::{Daemon, MIB};
use crate::support::assert_contains;

const OPEN_FDS: &str = "process_open_fds";

fn probing() -> Daemon {
    let mut daemon = Daemon::new(json!({"targets": [{"name": "data", "workloads": ["read", "write"]}]}));
    daemon.ulimit = Some("-n 1024");
    daemon.start();
    daemon.wait_for_more_runs("data", 2);
    daemon
}

#[test]
fn scrapes_and_probes_go_on_in_bounded_memory_among_1000_connections() {
    let (_, hard_limit) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, hard_limit, hard_limit).unwrap();
    let daemon = probing();
    let at_rest = daemon.metrics().sum("process_resident_memory_bytes") as u64;

    let filler = "a".repeat(12_000);
    for (manner, sent) in [
        ("idle", String::new()),
        ("idle after a request", "GET /-/healthy HTTP/1.1\r\nHost: test\r\n\r\n".into()),
        ("half a header", format!("GET /metrics HTTP/1.1\r\nX-Slow: {filler}")),
        ("half a body", format!("GET /metrics HTTP/1.1\r\nContent-Length: 999999999999\r\n\r\n{filler}")),
        ("never reading", "GET /metrics HTTP/1.1\r\nHost: test\r\n\r\n".repeat(10)),
    ] {
        let mut clients = Vec::new();
        for number in 0..1000 {
            let mut client = daemon.connect();
            client.write_all(sent.as_bytes()).unwrap();
            clients.push(client);
            if number % 250 == 0 {
                assert!(daemon.metrics().has("diskprobe_build_info"), "{manner}");
            }
        }
        daemon.wait_for_more_runs("data", 4);
        assert!(daemon.metrics().sum(OPEN_FDS) < 300.0, "{manner}");
    }

    let peak = daemon.peak_memory_bytes();
    assert!(peak < at_rest + 24 * MIB, "from {at_rest} to {peak} bytes");
    assert_eq!(daemon.metrics().sum(r#"diskprobe_runs_total{outcome="failed"}"#), 0.0);
    daemon.wait_for_metrics("the connections to close", |metrics| metrics.sum(OPEN_FDS) < 30.0);
}

#[test]
fn an_oversized_request_is_refused_and_not_read() {
    let daemon = probing();
    let at_rest = daemon.peak_memory_bytes();
    let filler = vec![b'a'; 64 * MIB as usize];
    let start_of_tls = "\x16\x03\x01";

    for (start, status) in [
        ("GET /", 431),
        ("GET /metrics HTTP/1.1\r\nX-Long: ", 431),
        ("POST /metrics HTTP/1.1\r\nContent-Length: 1073741824\r\n\r\n", 405),
        (start_of_tls, 400),
    ] {
        let mut client = daemon.connect();
        let error = client.write_all(&[start.as_bytes(), &filler].concat()).unwrap_err();
        assert!(matches!(error.kind(), ErrorKind::ConnectionReset | ErrorKind::BrokenPipe), "{start:?}: {error}");
        let mut answer = [0; "HTTP/1.1 200".len()];
        client.read_exact(&mut answer).unwrap();
        assert_contains(&String::from_utf8_lossy(&answer), &format!(" {status}"));
    }

    let peak = daemon.peak_memory_bytes();
    assert!(peak < at_rest + 8 * MIB, "from {at_rest} to {peak} bytes");
    daemon.wait_for_more_runs("data", 2);
}
