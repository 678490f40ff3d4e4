//! Where in a stack of devices each request can be counted once.

use std::collections::BTreeMap;

use super::stack::Layer;
use super::storage::Storage;

/// Of devices by `major:minor`. Filesystems on the partitions of one disk have the same route.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Route {
    /// Where the filesystem's own requests come in. A layer under it may pass them on as the kernel's.
    pub top: Vec<String>,
    /// The lowest devices that see each request once, those of other volumes too.
    pub shared: Vec<String>,
    /// What diskstats calls the same.
    pub counted_on: Vec<String>,
    /// The disks under an array, by number and as diskstats calls them. They may have other users, or a resync.
    pub members: Vec<(String, String)>,
    /// The name of each device that can have a limit.
    pub names: BTreeMap<String, String>,
}

/// Under these one request becomes several, or goes one of several ways.
fn fans_out(layer: &Layer) -> bool {
    layer.kind.starts_with("raid") || matches!(&*layer.kind, "mpath" | "bcache")
}

impl Route {
    /// None where the disks are unknown.
    pub fn of(storage: &Storage) -> Option<Self> {
        // Cgroups count and limit whole devices only.
        let whole = |layer: &'_ Layer| match layer.below.first() {
            Some(disk) if layer.kind == "partition" => storage.layer(disk)?.number.clone(),
            _ => layer.number.clone(),
        };
        let mut route = Self::default();
        let mut reached = Vec::from_iter(storage.layers.iter().filter(|top| top.depth == 0).map(|top| &top.name));
        // A layer comes before those under it.
        for layer in &storage.layers {
            let number = whole(layer)?;
            if layer.depth == 0 && !route.top.contains(&number) {
                route.top.push(number.clone());
            }
            if layer.kind != "partition" {
                route.names.insert(number.clone(), layer.name.clone());
            }
            if !reached.contains(&&layer.name) {
                route.members.extend(layer.below.is_empty().then(|| (number, layer.name.clone())));
                continue;
            }
            if fans_out(layer) || layer.below.is_empty() {
                let paths = storage.disks.iter().find(|disk| disk.name == layer.name).map(|disk| disk.paths.clone());
                route.counted_on.extend(paths.filter(|paths| !paths.is_empty()).unwrap_or(vec![layer.name.clone()]));
                route.shared.push(number);
            } else {
                reached.extend(&layer.below);
            }
        }
        (!route.shared.is_empty()).then_some(route)
    }
}
