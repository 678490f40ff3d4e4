//! A target's settings by meaning, and the difference between two sets of them.
//!
//! Device names are left out because they move between boots. A setting that is unknown on either side is
//! no change, so a lost permission never becomes a suspect.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::host::ignored::canonical;
use crate::host::kernel::Kernel;
use crate::host::storage::Storage;

/// Mount options that bear on speed, without any `no` in front. Kernels differ in which others they print.
const OPTIONS: &[&str] = &[
    "ac",
    "allocsize",
    "atime",
    "auto_da_alloc",
    "autodefrag",
    "commit",
    "compress",
    "compress-force",
    "data",
    "datacow",
    "datasum",
    "dax",
    "delalloc",
    "dioread_nolock",
    "dirsync",
    "discard",
    "flushoncommit",
    "journal_async_commit",
    "largeio",
    "lazytime",
    "logbsize",
    "logbufs",
    "max_batch_time",
    "min_batch_time",
    "nconnect",
    "proto",
    "quota",
    "rsize",
    "space_cache",
    "ssd",
    "stripe",
    "sunit",
    "swidth",
    "sync",
    "treelog",
    "vers",
    "wsize",
    "wsync",
];

/// The `pti` setting says what came of these.
const PTI_PARAMETERS: [&str; 4] = ["pti", "nopti", "kpti", "nokaiser"];

type Values = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    values: Values,
    /// Lists that are known whole, so that a missing entry means "not set".
    lists: BTreeMap<String, Values>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub setting: String,
    pub before: String,
    pub after: String,
}

fn option_values(options: &[String], storage: &Storage) -> Values {
    let in_effect =
        options.iter().filter(|option| !storage.ignored_options.iter().any(|ignored| ignored.option == **option));
    let meaning = |option: &String| {
        let option = canonical(option);
        let (name, value) = match option.split_once('=') {
            Some(pair) => pair,
            None if option == "dioread_lock" => ("dioread_nolock", "off"),
            None if option == "relatime" => ("atime", "relative"),
            None => option.strip_prefix("no").map_or((option, "on"), |name| (name, "off")),
        };
        OPTIONS.contains(&name).then(|| (format!("option.{name}"), value.to_owned()))
    };
    in_effect.filter_map(meaning).collect()
}

impl Settings {
    pub fn of(kernel: &Kernel, storage: &Storage) -> Self {
        let distinct = |values: BTreeSet<&str>| (!values.is_empty()).then(|| Vec::from_iter(values).join(", "));
        let layers = || storage.layers.iter();
        let missing_disks = layers().filter_map(|layer| layer.md_missing_disks).max();
        let named = [
            ("kernel", kernel.release.clone()),
            ("pti", kernel.pti.known().map(|pti| pti.to_string())),
            ("pcid", kernel.pcid.known().map(|pcid| pcid.to_string())),
            ("cpu_governor", kernel.cpu_governor.clone()),
            ("fstype", storage.fstype.clone()),
            ("filesystem", storage.filesystem_id.clone()),
            ("barriers", storage.barriers.known().map(|barriers| barriers.to_string())),
            ("io_limit", storage.io_limit.clone()),
            ("stack", distinct(layers().map(|layer| layer.kind.as_str()).collect())),
            ("md_sync", distinct(layers().filter_map(|layer| layer.md_sync.as_deref()).collect())),
            ("md_missing_disks", missing_disks.map(|count| count.to_string())),
            ("disks", storage.across_disks(|disk| disk.id.clone())),
            ("disk_count", Some(storage.disks.len()).filter(|count| *count > 0).map(|count| count.to_string())),
            ("stack_write_cache", distinct(layers().filter_map(|layer| layer.write_cache).map(<&str>::from).collect())),
            ("model", storage.across_disks(|disk| disk.model.clone())),
            ("firmware", storage.across_disks(|disk| disk.firmware.clone())),
            ("write_cache", storage.across_disks(|disk| disk.write_cache)),
            ("fua", storage.across_disks(|disk| disk.fua)),
            ("rotational", storage.across_disks(|disk| disk.rotational)),
            ("scheduler", storage.across_disks(|disk| disk.scheduler.clone())),
            ("read_ahead_kb", storage.across_disks(|disk| disk.read_ahead_kb)),
            ("nr_requests", storage.across_disks(|disk| disk.nr_requests)),
            ("wbt_lat_usec", storage.across_disks(|disk| disk.wbt_lat_usec)),
            ("max_sectors_kb", storage.across_disks(|disk| disk.max_sectors_kb)),
            ("link", storage.across_disks(|disk| disk.link.as_ref().map(|link| link.bus.describe(link.negotiated)))),
        ];
        let mut values: Values =
            named.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect();
        values.extend(kernel.writeback.iter().map(|(name, value)| (format!("vm.{name}"), value.clone())));
        for (name, status) in kernel.mitigations.iter().filter(|(name, _)| *name != "meltdown") {
            // What follows the first clause is reworded from one kernel to the next.
            values.insert(format!("mitigation.{name}"), status.split([';', ',']).next().unwrap_or(status).to_owned());
        }
        let boot = kernel.boot_parameters.as_ref().map(|parameters| {
            let others = parameters.iter().filter(|(name, _)| !PTI_PARAMETERS.contains(&name.as_str()));
            others
                .map(|(name, value)| {
                    (format!("boot.{name}"), if value.is_empty() { "on".into() } else { value.clone() })
                })
                .collect()
        });
        let lists = [
            ("boot_parameters", boot),
            ("mount_options", (!storage.options.is_empty()).then(|| option_values(&storage.options, storage))),
            ("own_options", storage.filesystem_options.as_ref().map(|options| option_values(options, storage))),
        ];
        Self { values, lists: lists.into_iter().filter_map(|(name, list)| Some((name.to_owned(), list?))).collect() }
    }

    pub fn get(&self, setting: &str) -> Option<&str> {
        self.values.get(setting).map(String::as_str)
    }

    /// Takes from `other` what is unknown here.
    pub fn complete_from(&mut self, other: &Self) {
        for (name, value) in &other.values {
            self.values.entry(name.clone()).or_insert_with(|| value.clone());
        }
        for (name, list) in &other.lists {
            self.lists.entry(name.clone()).or_insert_with(|| list.clone());
        }
    }

    pub fn changes_to(&self, after: &Self) -> Vec<Change> {
        // The filesystem's own list sorts last, and so overrides the mount table's.
        let listed = |own: &Self, other: &Self| -> Values {
            own.lists
                .iter()
                .filter(|(name, _)| other.lists.contains_key(*name))
                .flat_map(|(_, list)| list.clone())
                .collect()
        };
        let (listed_before, listed_after) = (listed(self, after), listed(after, self));
        let names: BTreeSet<_> = listed_before.keys().chain(listed_after.keys()).collect();
        let value = |list: &Values, name| list.get(name).cloned().unwrap_or_else(|| "unset".into());
        self.values
            .iter()
            .filter_map(|(name, before)| Some((name, before.clone(), after.values.get(name)?.clone())))
            .chain(names.into_iter().map(|name| (name, value(&listed_before, name), value(&listed_after, name))))
            .filter(|(_, before, after)| before != after)
            .map(|(name, before, after)| Change { setting: name.clone(), before, after })
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::tree::Tree;

    fn lvm_on_raid(dm: &str, minor: u32, disks: [&str; 2], schedulers: &str) -> Storage {
        let tree = Tree::new();
        let partitions = disks.map(|disk| format!("{disk}1"));
        for (index, disk) in disks.into_iter().enumerate() {
            tree.device(disk, &format!("8:{index}0"), &[]).device(
                &format!("{disk}/{disk}1"),
                &format!("8:{index}1"),
                &[],
            );
            tree.file(&format!("sys/block/{disk}/device/wwid"), &format!("naa.{index}"));
            tree.file(&format!("sys/block/{disk}/queue/scheduler"), schedulers);
        }
        tree.device("md3", "9:3", &[&partitions[0], &partitions[1]]).device(dm, &format!("253:{minor}"), &["md3"]);
        tree.mounts(&[&format!("61 20 253:{minor} / /db rw - xfs /dev/mapper/vg-db rw")]).storage("/db")
    }

    fn changes(before: &Storage, after: &Storage) -> Vec<String> {
        let [before, after] = [before, after].map(|storage| Settings::of(&Kernel::default(), storage));
        before
            .changes_to(&after)
            .iter()
            .map(|change| format!("{} {} {}", change.setting, change.before, change.after))
            .collect()
    }

    #[test]
    fn names_and_text_that_move_at_a_reboot_are_no_change() {
        let before = lvm_on_raid("dm-4", 4, ["sde", "sdf"], "[mq-deadline] none");
        assert_eq!(Vec::from_iter(before.disks.iter().map(|disk| &disk.name)), ["sde", "sdf"]);
        assert_eq!(changes(&before, &lvm_on_raid("dm-2", 2, ["sdc", "sdb"], "none [mq-deadline]")), [""; 0]);
        assert_eq!(
            changes(&before, &lvm_on_raid("dm-2", 2, ["sdc", "sdb"], "[none] bfq")),
            ["scheduler mq-deadline none"]
        );
    }

    #[test]
    fn a_list_that_can_no_longer_be_read_is_no_change() {
        let list = |options: &str| options.split(',').map(str::to_owned).collect::<Vec<_>>();
        let before = Storage {
            options: list("rw"),
            filesystem_options: Some(list("data=ordered,commit=5")),
            ..Storage::default()
        };
        assert_eq!(changes(&before, &Storage { options: list("rw"), ..Storage::default() }), [""; 0]);
        let after = Storage {
            options: list("rw,sync"),
            filesystem_options: Some(list("data=journal,commit=5")),
            ..Storage::default()
        };
        assert_eq!(changes(&before, &after), ["option.data ordered journal", "option.sync unset on"]);
    }
}
