//! A ledger as one page of a file, rewritten in place: a kill cannot tear it, and it needs no free space.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use nix::fcntl::OFlag;

use super::scratch::Scratch;
use crate::probe::budget::{Ledger, PAGE_BYTES};
use crate::probe::run::{Doing, Failure};

pub fn open(scratch: &Scratch, name: &str, flags: OFlag) -> Result<Option<File>, Failure> {
    scratch.open_existing(name, flags).doing("open a budget ledger")
}

pub fn read(file: &File) -> Result<Ledger, Failure> {
    let mut page = [0; PAGE_BYTES as usize];
    let length = file.read_at(&mut page, 0).doing("read a budget ledger")?;
    Ok(serde_json::from_slice(&page[..length]).unwrap_or_default())
}

pub fn write(file: &File, ledger: &Ledger) -> io::Result<()> {
    let mut page = serde_json::to_vec(ledger)?;
    page.resize(PAGE_BYTES as usize, b' ');
    file.write_all_at(&page, 0)
}
