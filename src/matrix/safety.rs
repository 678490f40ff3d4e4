//! Why a cell's speed is not one that a database could keep through a power cut.

use super::plan::Setup;
use crate::host::disk::WriteCache;
use crate::host::storage::Storage;
use crate::probe::workload::{SyncMode, Workload};
use crate::verdict::findings::{Finding, Kind};

/// `had_cache` is whether the device was write back before the matrix set its mode.
pub fn setup_risks(setup: &Setup, storage: &Storage, findings: &[Finding], had_cache: bool) -> Vec<String> {
    let found = |kind| findings.iter().any(|finding| finding.kind == kind);
    let through = setup.write_cache == Some(WriteCache::Through);
    let no_journal = setup.mkfs.iter().flat_map(|option| option.settings()).any(|each| each == "-O ^has_journal");
    let risks = [
        (through && had_cache || found(Kind::WriteCacheChanged), "the cache is on and gets no flushes"),
        (found(Kind::BarriersOff), "barriers are off"),
        (found(Kind::SyncWithoutFlush) && !found(Kind::BarriersOff), "syncs sent no flush"),
        (no_journal || storage.has_option("norecovery") || storage.has_option("noload"), "there is no journal"),
        (found(Kind::NotBackedByDisk), "the device is memory"),
    ];
    risks.into_iter().filter(|(holds, _)| *holds).map(|(_, risk)| risk.to_owned()).collect()
}

/// A workload that syncs now and then keeps what it synced, which is all that it was promised.
pub fn workload_risk(workload: &Workload, storage: &Storage) -> Option<String> {
    (workload.writes() && workload.sync == SyncMode::None && !storage.has_option("sync"))
        .then(|| "the workload syncs only when it ends".to_owned())
}
