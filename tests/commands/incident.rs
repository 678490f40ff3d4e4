//! Mark Callaghan's 2018 figures, through `compare` and `replay`.

use serde_json::{Value, json};

use crate::documents::{column, columns, compare, list, text};
use crate::hosts::{inspect, tree};
use crate::support::{DEFAULTS, Run, diskprobe, folder, write};

pub struct Host {
    release: &'static str,
    pti: bool,
    /// In MB/s, of the first six default workloads: two that read, and four that write.
    rates: [u32; 6],
}

pub const NVME_BEFORE: Host = Host { release: "4.8.0-36-generic", pti: false, rates: [151, 450, 536, 568, 482, 756] };
pub const NVME_AFTER: [Host; 2] = [
    Host { release: "4.13.0-26-generic", pti: true, rates: [148, 459, 217, 297, 8, 213] },
    Host { release: "4.13.0-26-generic", pti: false, rates: [155, 466, 238, 309, 8, 229] },
];
pub const SATA_BEFORE: Host = Host { release: "4.4.0-38-generic", pti: false, rates: [115, 271, 214, 236, 217, 324] };
const SATA_AFTER: [Host; 2] = [
    Host { release: "4.4.0-109-generic", pti: true, rates: [119, 271, 212, 233, 217, 347] },
    Host { release: "4.4.0-109-generic", pti: false, rates: [122, 272, 214, 236, 218, 348] },
];

impl Host {
    fn round(&self) -> Vec<Value> {
        let run = |(workload, rate)| {
            let rate = f64::from(rate) * 1e6;
            json!({"target": "/data", "workload": workload, "outcome": "measured", "bytes_per_second": rate})
        };
        DEFAULTS.into_iter().zip(self.rates).map(run).collect()
    }

    /// The real `inspect` of a host with XFS and nobarrier and no readable log, plus the published rates.
    pub fn report(&self) -> Value {
        let root = tree(&[
            ("proc/1/mountinfo", "61 20 8:16 / /data rw,noatime - xfs /dev/sdb rw,nobarrier"),
            ("proc/sys/kernel/osrelease", self.release),
            ("proc/cpuinfo", if self.pti { "flags\t: fpu pcid pti" } else { "flags\t: fpu pcid" }),
            ("etc/fstab", "/dev/sdb /data xfs noatime,nobarrier 0 2"),
        ]);
        let mut report = inspect(&root).arg("/data").json(0);
        report["results"] = self.round().into();
        report
    }
}

#[test]
fn the_nvme_host_collapses_and_nobarrier_is_first() {
    for after in NVME_AFTER {
        let found = compare(&folder(), &NVME_BEFORE.report(), &after.report()).json(1);
        assert_eq!(column(&found["verdicts"], "workload"), DEFAULTS[..6]);
        let states = ["healthy", "healthy", "collapsed", "collapsed", "collapsed", "collapsed"];
        assert_eq!(column(&found["verdicts"], "state"), states);

        let mut suspects =
            vec![["barriers", "off", "on", "likely"], ["kernel", NVME_BEFORE.release, after.release, "changed"]];
        if after.pti {
            suspects.push(["pti", "off", "on", "unlikely"]);
        }
        assert_eq!(columns(&found["suspects"], ["setting", "before", "after", "likelihood"]), suspects);
        assert!(text(&found["suspects"][0]["evidence"]).starts_with("nobarrier is now ignored"), "{found:#}");
    }
}

#[test]
fn the_table_leads_with_the_collapse() {
    let table = compare(&folder(), &NVME_BEFORE.report(), &NVME_AFTER[0].report()).exits(1).stdout;
    insta::assert_snapshot!("compare", table);
}

#[test]
fn the_sata_host_stays_healthy() {
    for after in SATA_AFTER {
        let found = compare(&folder(), &SATA_BEFORE.report(), &after.report()).json(0);
        assert_eq!(column(&found["verdicts"], "state"), ["healthy"; 6]);
        let mut likelihoods = column(&found["suspects"], "likelihood");
        likelihoods.dedup();
        assert_eq!(likelihoods, ["unlikely"]);
    }
}

#[test]
fn the_detector_says_the_same_run_by_run() {
    let rounds = [vec![NVME_BEFORE.round(); 20], vec![NVME_AFTER[1].round(); 12]].concat();
    let lines: Vec<String> = rounds.iter().flatten().map(Value::to_string).collect();
    let folder = folder();
    let saved_on_windows = write(&folder, "runs.jsonl", format!("\u{feff}{}\r\n\r\n", lines.join("\r\n")));
    let replayed = diskprobe(["replay"]).arg(saved_on_windows).json(1);

    let twelfth_round = 67..=72;
    for (event, line) in list(&replayed["events"]).iter().zip(twelfth_round) {
        assert_eq!((&event["line"], text(&event["state"])), (&json!(line), "healthy"));
    }
    let mut later = columns(&replayed["events"], ["workload", "state"]).split_off(6);
    later.sort();
    let writes = ["buffered_fsync_4", "direct_write_1", "direct_write_4", "sequential_write_1"];
    assert_eq!(later, writes.map(|workload| [workload, "collapsed"]));
}
