//! The counters of NFS mounts, from `mountstats`. Reading them asks nothing of the server.

use super::text;
use super::traffic::{Requests, Traffic};

/// The client sends these by itself to keep its lease, and a server answers them whatever its disks do.
const OF_THE_LEASE: [&str; 2] = ["RENEW", "SEQUENCE"];
/// These follow a call from the server, whose answer counts as a send and gets no reply.
const AFTER_A_CALLBACK: [&str; 2] = ["DELEGRETURN", "LAYOUTRETURN"];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counters {
    /// READ, WRITE and COMMIT, which stands for a flush.
    pub traffic: Traffic,
    /// The mount's requests that have ended, answered or not. The next are not among them.
    pub operations: u64,
    pub lease_operations: u64,
    pub retransmissions: u64,
    pub returns: u64,
    /// Checks of a file's attributes, counted as they begin. Each needs the server.
    pub revalidations: u64,
    /// These are of its connections, which other mounts of the server share.
    pub sends: u64,
    pub replies: u64,
    pub reconnects: u64,
    /// Each send adds the requests that were waiting for a reply. TCP alone has it.
    pub waiting_at_sends: Option<u64>,
}

/// By mount point.
pub fn parse(mountstats: &str) -> Vec<(String, Counters)> {
    let mut mounts: Vec<(String, Counters)> = Vec::new();
    let mut is_in_nfs = false;
    for line in mountstats.lines() {
        if line.starts_with("device ") || line.starts_with("no device ") {
            let place = line.split_once(" mounted on ").and_then(|(_, rest)| rest.split_once(" with fstype nfs"));
            is_in_nfs = place.is_some_and(|(_, rest)| rest.contains("statvers="));
            if let Some((mountpoint, _)) = place
                && is_in_nfs
            {
                mounts.push((text::unescape(mountpoint), Counters::default()));
            }
        } else if is_in_nfs
            && let Some((_, counters)) = mounts.last_mut()
            && let Some((name, rest)) = line.split_once(':')
        {
            counters.take_line(name.trim(), rest.trim());
        }
    }
    mounts
}

impl Counters {
    fn take_line(&mut self, name: &str, rest: &str) {
        let numbers = Vec::from_iter(rest.split_ascii_whitespace().filter_map(|word| word.parse::<u64>().ok()));
        let is_operation = name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
        match (name, &numbers[..]) {
            ("events", [revalidations, ..]) => self.revalidations = *revalidations,
            ("xprt", [_, _, sends, replies, late, ..]) if rest.starts_with("udp") => {
                self.add_connection(1, *sends, replies.saturating_add(*late));
            }
            ("xprt", [_, _, connects, _, _, sends, replies, late, more @ ..]) => {
                self.add_connection(*connects, *sends, replies.saturating_add(*late));
                if let [_, _, _, _, waiting] = more {
                    self.waiting_at_sends = Some(self.waiting_at_sends.unwrap_or(0).saturating_add(*waiting));
                }
            }
            (_, [count, ..]) if OF_THE_LEASE.contains(&name) => {
                self.lease_operations = self.lease_operations.saturating_add(*count);
            }
            (_, [count, transmissions, _, sent, received, _, _, millis, ..]) if is_operation => {
                self.operations = self.operations.saturating_add(*count);
                self.retransmissions = self.retransmissions.saturating_add(transmissions.saturating_sub(*count));
                let (requests, traffic) = (Requests { count: *count, millis: *millis }, &mut self.traffic);
                match name {
                    "READ" => (traffic.reads, traffic.read_bytes) = (requests, *received),
                    "WRITE" => (traffic.writes, traffic.written_bytes) = (requests, *sent),
                    "COMMIT" => traffic.flushes = Some(requests),
                    _ if AFTER_A_CALLBACK.contains(&name) => self.returns = self.returns.saturating_add(*count),
                    _ => {}
                }
            }
            _ => {}
        }
    }

    fn add_connection(&mut self, connects: u64, sends: u64, replies: u64) {
        self.reconnects = self.reconnects.saturating_add(connects.saturating_sub(1));
        self.sends = self.sends.saturating_add(sends);
        self.replies = self.replies.saturating_add(replies);
    }
}
