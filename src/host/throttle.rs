//! I/O limits of the cgroup that this process, and so its probes, run in.

use std::collections::BTreeSet;
use std::path::Path;

use super::Roots;
use super::sources::Sources;

const VERSION_1_FILES: [(&str, &str); 4] = [
    ("blkio.throttle.read_bps_device", "rbps"),
    ("blkio.throttle.write_bps_device", "wbps"),
    ("blkio.throttle.read_iops_device", "riops"),
    ("blkio.throttle.write_iops_device", "wiops"),
];

/// Limits on the devices with these numbers, such as `wbps=1048576`, or `none`.
pub fn limits(roots: &Roots, numbers: &[&str], sources: &mut Sources) -> Option<String> {
    let membership = sources.text("cgroup", &roots.proc.join("self/cgroup"))?;
    let hierarchy = roots.sys.join("fs/cgroup");
    let mut limits = BTreeSet::new();
    let mut read = |file: &Path| -> Vec<String> {
        let text = sources.attribute(file).unwrap_or_default();
        let ours = text.lines().filter_map(|line| line.split_once(' ')).filter(|(number, _)| numbers.contains(number));
        ours.flat_map(|(_, values)| values.split(' ').map(str::to_owned)).collect()
    };
    for line in membership.lines() {
        let Some((controllers, group)) = line.split_once(':').and_then(|(_, rest)| rest.split_once(":/")) else {
            continue;
        };
        for group in Path::new(group).ancestors() {
            if controllers.is_empty() {
                let values = read(&hierarchy.join(group).join("io.max"));
                limits.extend(values.into_iter().filter(|value| !value.ends_with("=max")));
            } else if controllers == "blkio" {
                for (file, name) in VERSION_1_FILES {
                    let values = read(&hierarchy.join("blkio").join(group).join(file));
                    limits.extend(values.iter().map(|value| format!("{name}={value}")));
                }
            }
        }
    }
    Some(if limits.is_empty() { "none".into() } else { Vec::from_iter(limits).join(" ") })
}

#[cfg(test)]
mod tests {
    use crate::host::tree::Tree;

    #[test]
    fn a_limit_on_a_parent_group_counts_for_our_disk_only() {
        let tree = Tree::new();
        tree.device("sdb", "8:16", &[]).mounts(&["61 20 8:16 / /data rw - xfs /dev/sdb rw"]);
        tree.file("proc/self/cgroup", "0::/system.slice/diskprobe.service");
        tree.file("sys/fs/cgroup/system.slice/io.max", "8:0 rbps=5 wbps=max\n8:16 rbps=max wbps=1048576");
        assert_eq!(tree.storage("/data").io_limit.unwrap(), "wbps=1048576");
    }
}
