//! Users and groups by name. A static binary cannot load the C library's name services, so it reads their files.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::sources::Sources;

/// Whom `prepare` makes folders for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Owner {
    pub uid: u32,
    pub gid: u32,
}

/// The two numbers after a name and a password: a user's id and group, or a group's id.
fn ids(file: &str, is_it: impl Fn(&str, u32) -> bool) -> Option<(u32, Option<u32>)> {
    let entry = |line: &str| {
        let mut fields = line.split(':');
        let (name, id) = (fields.next()?, fields.nth(1)?.parse().ok()?);
        is_it(name, id).then(|| (id, fields.next().and_then(|group| group.parse().ok())))
    };
    Sources::default().lines("accounts", Path::new(file), entry)?.into_iter().next()
}

/// Of `USER` or `USER:GROUP`.
pub fn owner(given: &str) -> Result<Owner, String> {
    let (user, group) = given.split_once(':').map_or((given, ""), |(user, group)| (user, group.trim()));
    let (user, unknown) = (user.trim(), |file, name| format!("{file} has no `{name}`; give the number instead"));
    let known = ids("/etc/passwd", |name, id| name == user || user.parse() == Ok(id));
    let uid = known.map(|(uid, _)| uid).or(user.parse().ok()).ok_or_else(|| unknown("/etc/passwd", user))?;
    if group.is_empty() {
        return Ok(Owner { uid, gid: known.and_then(|(_, gid)| gid).unwrap_or(uid) });
    }
    let gid = group.parse().ok().or_else(|| Some(ids("/etc/group", |name, _| name == group)?.0));
    Ok(Owner { uid, gid: gid.ok_or_else(|| unknown("/etc/group", group))? })
}
