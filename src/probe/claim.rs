//! Locks on a folder that need no write, so they can be taken on a frozen, full or read-only filesystem.
//!
//! The child that does the I/O holds the lock. A child stuck in the kernel keeps it, which is what stops
//! a restarted daemon from adding another. These are record locks, so `flock` users never notice them.

use std::os::fd::AsFd;
use std::thread::sleep;
use std::time::Duration;

use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;

/// Each is one byte of the folder's lock range.
#[derive(Clone, Copy)]
pub enum Claim {
    Target,
    /// Held beside `Target` by a daemon's child, whose work is short unless it is stuck.
    TargetByDaemon,
    State,
}

impl Claim {
    fn range(self, kind: libc::c_int) -> libc::flock {
        let (l_type, l_whence) = (kind as libc::c_short, libc::SEEK_SET as libc::c_short);
        libc::flock { l_type, l_whence, l_start: 0x6470_0000 + self as libc::off_t, l_len: 1, l_pid: 0 }
    }

    pub fn is_held_by_another(self, folder: impl AsFd) -> nix::Result<bool> {
        let mut range = self.range(libc::F_WRLCK);
        fcntl(folder, FcntlArg::F_OFD_GETLK(&mut range))?;
        Ok(libc::c_int::from(range.l_type) != libc::F_UNLCK)
    }

    /// Held until the folder is closed. False if another process has it.
    pub fn take(self, folder: impl AsFd) -> nix::Result<bool> {
        // A folder opens read-only and so takes shared locks only. Whoever then sees a second holder
        // backs off, so at most one goes on.
        for _ in 0..4 {
            fcntl(&folder, FcntlArg::F_OFD_SETLK(&self.range(libc::F_RDLCK)))?;
            if !self.is_held_by_another(&folder)? {
                return Ok(true);
            }
            fcntl(&folder, FcntlArg::F_OFD_SETLK(&self.range(libc::F_UNLCK)))?;
            sleep(Duration::from_millis(fastrand::u64(1..20)));
        }
        Ok(false)
    }
}

#[cfg(test)]
mod tests {
    use std::fs::File;

    use super::*;

    #[test]
    fn a_claim_has_one_holder_until_its_folder_is_closed() {
        let folder = tempfile::tempdir().unwrap();
        let [first, second] = [(); 2].map(|()| File::open(folder.path()).unwrap());
        assert_eq!(Claim::Target.take(&first), Ok(true));
        assert_eq!(Claim::Target.take(&second), Ok(false));
        assert_eq!(Claim::State.take(&second), Ok(true));
        drop(first);
        assert_eq!(Claim::Target.take(&second), Ok(true));
    }
}
