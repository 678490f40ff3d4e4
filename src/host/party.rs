//! Whom a cgroup belongs to, as its operator would say it: a pod, a container or a systemd unit.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::sources::{entries, file_name};

/// The same name is a label, and a cgroup's path can be thousands of bytes long.
const LONGEST_NAME_CHARS: usize = 200;
const CONTAINER_ID_CHARS: usize = 64;
const SHORT_ID_CHARS: usize = 12;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Identity {
    /// By uid.
    Pod(String),
    /// By id.
    Container(String),
    Named(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Party {
    /// The group that holds all of it.
    pub cgroup: String,
    pub identity: Identity,
}

/// `podUID` under the cgroupfs driver, and `kubepods-QOS-podUID.slice` under systemd's, with `_` for `-`.
fn pod(part: &str) -> Option<Identity> {
    let uid = part.strip_prefix("pod").or_else(|| Some(part.split_once(".slice")?.0.rsplit_once("-pod")?.1))?;
    let uid = uid.replace('_', "-");
    // That of a static pod is a hash, with no dashes.
    let is_uid = [32, 36].contains(&uid.len()) && uid.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    is_uid.then_some(Identity::Pod(uid))
}

/// `ID` under the cgroupfs driver, and `RUNTIME-ID.scope` under systemd's.
fn container(part: &str) -> Option<Identity> {
    if let Some(name) = part.strip_prefix("lxc.payload.") {
        return Some(Identity::Named(name.into()));
    }
    let id = part.trim_end_matches(".scope").rsplit(['-', ':']).next()?;
    let is_id = id.len() == CONTAINER_ID_CHARS && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_id.then(|| Identity::Container(id.into()))
}

fn unit(part: &str) -> Option<Identity> {
    let is_unit = [".service", ".scope", ".slice", ".mount", ".socket", ".swap"].iter().any(|end| part.ends_with(end));
    // The path's own escapes are undone, so that it is the name that systemctl takes.
    is_unit.then(|| Identity::Named(part.replace("\\x5cx", "\\x")))
}

impl Party {
    /// What runs in a pod or a container is that one's, whatever units it has inside.
    pub fn of(cgroup: &str) -> Self {
        let parts = Vec::from_iter(cgroup.split('/').enumerate());
        let outermost =
            |is_it: fn(&str) -> Option<Identity>| parts.iter().find_map(|(at, part)| Some((*at, is_it(part)?)));
        let innermost_unit = || parts.iter().rev().find_map(|(at, part)| Some((*at, unit(part)?)));
        match outermost(pod).or_else(|| outermost(container)).or_else(innermost_unit) {
            Some((at, identity)) => Self { cgroup: Vec::from_iter(cgroup.split('/').take(at + 1)).join("/"), identity },
            None => Self { cgroup: cgroup.into(), identity: Identity::Named(cgroup.into()) },
        }
    }

    /// `names` is what `look_up` found.
    pub fn name(&self, names: &Names) -> String {
        let name = names.get(&self.identity).cloned().flatten().unwrap_or_else(|| match &self.identity {
            Identity::Pod(uid) => format!("pod {uid}"),
            Identity::Container(id) => format!("container {}", &id[..SHORT_ID_CHARS]),
            Identity::Named(name) => name.clone(),
        });
        name.chars().take(LONGEST_NAME_CHARS).collect()
    }
}

/// None for one that was looked up in vain.
pub type Names = BTreeMap<Identity, Option<String>>;

/// Reads the node's own files, and so can hang with its disk.
pub fn look_up(wanted: &[Identity], rootfs: &Path) -> Vec<Option<String>> {
    // The kubelet calls each of these NAMESPACE_NAME_UID.
    let pod_logs = Vec::from_iter(entries(rootfs.join("var/log/pods")).iter().map(|folder| file_name(folder)));
    let name = |identity: &Identity| match identity {
        Identity::Pod(uid) => {
            let named = pod_logs.iter().find_map(|folder| folder.strip_suffix(uid)?.strip_suffix('_'))?;
            Some(named.replacen('_', "/", 1))
        }
        Identity::Container(id) => {
            let config =
                std::fs::read(rootfs.join("var/lib/docker/containers").join(id).join("config.v2.json")).ok()?;
            let config: serde_json::Value = serde_json::from_slice(&config).ok()?;
            Some(config["Name"].as_str()?.trim_start_matches('/').to_owned())
        }
        Identity::Named(_) => None,
    };
    wanted.iter().map(name).collect()
}
