//! The users of a target or a filesystem, while it is in trouble.

use super::catalogue::*;
use super::exposition::Exposition;
use crate::judge::users::user::Usage;

const USERS_EXPORTED: usize = 3;

/// One of `target` and `mountpoint` is empty.
pub fn add(out: &mut Exposition, target: &str, mountpoint: &str, usage: &Usage) {
    for user in usage.users.iter().take(USERS_EXPORTED) {
        let labels = [target, mountpoint, &user.name];
        out.add(USER_SHARE, &labels, user.share);
        out.add(USER_REQUESTS, &labels, user.requests_per_second);
        out.add(USER_BYTES, &labels, user.bytes_per_second);
    }
    if let Some(neighbour) = &usage.neighbour {
        let labels = [target, mountpoint, &neighbour.name];
        out.add(NEIGHBOUR_SHARE, &labels, neighbour.share);
        out.add(NEIGHBOUR_USUAL_SHARE, &labels, neighbour.usual_share);
    }
}
