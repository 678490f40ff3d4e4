//! Takes host names, paths, serial numbers and addresses out of reports.
//!
//! It works on their JSON, so it covers every field. Each name gets one stand-in wherever it is, so that a changed
//! disk still shows as a change. Names are learnt from the fields that hold them, and also known by their look.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::judge::explain::changes::Change;

/// The fields whose values are names, each with the word for its stand-ins.
const NAMING: [(&str, &str); 13] = [
    ("host", "host"),
    ("path", "path"),
    ("mountpoint", "path"),
    ("volume", "volume"),
    ("cgroup", "cgroup"),
    ("user", "user"),
    ("source", "source"),
    ("label", "label"),
    ("id", "serial"),
    ("wwid", "serial"),
    ("filesystem_id", "serial"),
    ("filesystem_uuid", "serial"),
    ("boot_id", "serial"),
];
/// These hold diskprobe's own words or a product's, which a host of the same name must not garble.
const PLAIN: [&str; 24] = [
    "barriers",
    "description",
    "device_cache",
    "firmware",
    "fstype",
    "kind",
    "likelihood",
    "measure",
    "model",
    "name",
    "operation",
    "outcome",
    "pattern",
    "pcid",
    "pti",
    "reason",
    "release",
    "rule",
    "setting",
    "state",
    "sync",
    "verdict",
    "workload",
    "write_cache",
];
/// Mount options whose values are somebody's names.
const NAMING_OPTIONS: [&str; 14] = [
    "addr",
    "clientaddr",
    "domain",
    "fs",
    "fsid",
    "mds_namespace",
    "mon_addr",
    "mountaddr",
    "name",
    "prefixpath",
    "subvol",
    "unc",
    "user",
    "username",
];
/// Paths that are the same on every host.
const PUBLIC_PATHS: [&str; 5] = ["/", "/etc/fstab", "/dev/kmsg", "/proc", "/sys"];

/// Besides those of `NAMING`, the fields in which one plain word may be a name. Elsewhere it is a term of ours.
const REFERRING: [&str; 4] = ["target", "subject", "before", "after"];
const LOG_QUOTE: &str = "the kernel log says \"";

#[derive(Default)]
struct Redactor {
    stand_ins: BTreeMap<String, String>,
}

/// The reports of one page share their stand-ins.
pub fn all<T: Serialize + DeserializeOwned>(reports: &mut [T]) -> serde_json::Result<()> {
    let (mut values, mut redactor) = (serde_json::to_value(&*reports)?, Redactor::default());
    redactor.learn("", &mut values);
    redactor.rewrite("", &mut values);
    reports.swap_with_slice(&mut serde_json::from_value::<Vec<T>>(values)?);
    Ok(())
}

impl Redactor {
    fn add(&mut self, name: &str, word: &str) {
        if !name.is_empty() && name != "none" && !PUBLIC_PATHS.contains(&name) && !self.stand_ins.contains_key(name) {
            let number = 1 + self.stand_ins.values().filter(|known| known.starts_with(word)).count();
            self.stand_ins.insert(name.into(), format!("{word}-{number}"));
        }
    }

    fn learn(&mut self, key: &str, value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.learn(key, item)),
            Value::Object(fields) => {
                self.learn_of_object(key, fields);
                fields.iter_mut().for_each(|(key, field)| self.learn(key, field));
            }
            Value::String(text) => match NAMING.iter().find(|(naming, _)| *naming == key) {
                Some((_, word)) => {
                    self.add(text, word);
                    // A log line or an export names a host without its domain, and a server without its share.
                    let host = if key == "host" {
                        text.split('.').next().filter(|_| text.parse::<IpAddr>().is_err())
                    } else {
                        server_of(text).filter(|_| key == "source")
                    };
                    host.into_iter().for_each(|host| self.add(host, "host"));
                }
                None if PLAIN.contains(&key) => {}
                None => self.learn_of_text(text),
            },
            _ => {}
        }
    }

    /// What a person typed, or the kernel logged, can hold anything, and so is dropped.
    fn learn_of_object(&mut self, key: &str, fields: &mut serde_json::Map<String, Value>) {
        let text = |name: &str| text_of(fields, name).to_owned();
        match key {
            "targets" => self.add(&text("name"), "target"),
            "incidents" | "filesystems" => self.add(&text("target"), "target"),
            "users" | "neighbour" if text("cgroup") != "/" => self.add(&text("name"), "user"),
            "findings" if text("kind") == "application_throttled" => self.add(&text("subject"), "cgroup"),
            "hold" => drop(fields.insert("reason".into(), "redacted".into())),
            "device_errors" => self.add(&text("latest"), "log-line"),
            "changes" | "suspects" => {
                self.learn_of_change(&text("setting"), &format!("{}, {}", text("before"), text("after")))
            }
            "events" => {
                let message = text("message");
                let (first_word, rest) = message.split_once(' ').unwrap_or_default();
                if text("kind") == "change" {
                    self.learn_of_change(first_word, &rest.replace(" -> ", ", "));
                } else if let Some((what, _)) = message.split_once(": ").filter(|_| text("kind") == "operator") {
                    fields.insert("message".into(), what.into());
                }
            }
            _ => {}
        }
        if text_of(fields, "fstype") == "zfs" {
            self.add(text_of(fields, "source").split('/').next().unwrap_or_default(), "pool");
        }
        if let Some(reason) = fields.get("hold").and_then(|hold| hold.get("reason")?.as_str()) {
            self.add(reason, "reason");
        }
    }

    fn learn_of_change(&mut self, setting: &str, values: &str) {
        let is_naming_option = setting.strip_prefix("option.").is_some_and(|option| NAMING_OPTIONS.contains(&option));
        if is_naming_option || (Change { setting: setting.into(), ..Change::default() }).is_of_names() {
            values.split(", ").filter(|value| *value != "unset").for_each(|value| self.add(value, "serial"));
        }
    }

    fn learn_of_text(&mut self, text: &str) {
        let quoted = text.split_once(LOG_QUOTE).and_then(|(_, rest)| rest.rsplit_once('"'));
        quoted.into_iter().for_each(|(line, _)| self.add(line, "log-line"));
        for word in text.split(|c: char| c.is_whitespace() || ",;()`'\"".contains(c)) {
            let word = word.trim_end_matches(['.', ':']);
            let (option, value) = word.split_once('=').unwrap_or(("", word));
            let is_address = value.parse::<IpAddr>().is_ok() || value.parse::<SocketAddr>().is_ok();
            if NAMING_OPTIONS.contains(&option) || ["UUID", "LABEL", "PARTUUID", "PARTLABEL"].contains(&option) {
                self.add(value, "name");
            } else if is_address {
                self.add(value, "address");
            } else if value.starts_with('/') || value.contains(":/") {
                self.add(value, "path");
            }
        }
    }

    fn rewrite(&self, key: &str, value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.rewrite(key, item)),
            Value::Object(fields) => {
                for (name, field) in fields {
                    let role = match (key, name.as_str()) {
                        ("targets", "name") => "target",
                        ("users" | "neighbour", "name") => "user",
                        ("setups", "name") => "setup",
                        (_, name) => name,
                    };
                    self.rewrite(role, field);
                }
            }
            Value::String(text) if !PLAIN.contains(&key) && !self.is_a_term(key, text) => {
                *text = self.replace_names(text)
            }
            _ => {}
        }
    }

    /// Such as the bus `sata`, under a target of that name.
    fn is_a_term(&self, key: &str, text: &str) -> bool {
        let holds_names = REFERRING.contains(&key) || NAMING.iter().any(|(naming, _)| *naming == key);
        let is_chosen = |stand_in: &String| {
            ["target", "host", "label", "source", "user", "volume"].iter().any(|kind| stand_in.starts_with(kind))
        };
        !holds_names
            && text.chars().all(|c| c.is_ascii_lowercase() || c == '_')
            && self.stand_ins.get(text).is_some_and(is_chosen)
    }

    /// Only whole words, and the longest name first, so that `db` spoils neither `sdb` nor `db.example.org`.
    fn replace_names(&self, text: &str) -> String {
        let mut names = Vec::from_iter(self.stand_ins.iter().filter(|(name, _)| text.contains(*name)));
        names.sort_by_key(|(name, _)| Reverse(name.len()));
        let is_of_word = |c: char| c.is_alphanumeric() || c == '_';
        let (mut done, mut rest) = (String::new(), text);
        while let Some(next) = rest.chars().next() {
            // An option's own name is the kernel's, as in `data=ordered` and `option.data`.
            let ends = |after: &str| !after.starts_with(is_of_word) && !after.starts_with('=');
            let may_begin = !done.ends_with(is_of_word) && !done.ends_with("option.");
            let found = names.iter().find(|(name, _)| may_begin && rest.strip_prefix(*name).is_some_and(ends));
            let taken = found.map_or(next.len_utf8(), |(name, _)| name.len());
            done.push_str(found.map_or(&rest[..taken], |(_, stand_in)| stand_in));
            rest = &rest[taken..];
        }
        done
    }
}

fn text_of<'a>(fields: &'a serde_json::Map<String, Value>, name: &str) -> &'a str {
    fields.get(name).and_then(Value::as_str).unwrap_or_default()
}

/// Of `server:/export` or `//server/share`.
fn server_of(source: &str) -> Option<&str> {
    let of_share = source.strip_prefix("//").and_then(|share| share.split('/').next());
    of_share.or(source.split_once(":/").map(|(server, _)| server))
}
