//! Groups one workload's cells by speed.

use serde::{Deserialize, Serialize};

use super::causes::{self, Traits};
use crate::stats;

/// Neighbours closer than this are one cluster, however quiet the runs.
const LEAST_GAP: f64 = 1.2;
/// With one run each, the noise is unknown.
const LEAST_GAP_UNREPEATED: f64 = 1.5;
/// A second gap counts only if it is this share of the widest, on a log scale.
const SECOND_GAP_SHARE: f64 = 0.6;

pub struct Point<'a> {
    pub setup: &'a str,
    pub traits: &'a Traits,
    /// The median of `runs`.
    pub rate: f64,
    pub runs: Vec<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cluster {
    pub workload: String,
    /// `slow`, `middle` or `fast`; `all` when the cells do not fall apart.
    pub name: String,
    pub setups: Vec<String>,
    pub least_bytes_per_second: f64,
    pub median_bytes_per_second: f64,
    pub most_bytes_per_second: f64,
    /// The settings that its cells have and no other cell has.
    pub settings: Option<String>,
}

impl Cluster {
    pub fn explanation(&self) -> &str {
        match &self.settings {
            Some(settings) => settings,
            None if self.name == "all" => "no gap stands out from the noise",
            None => "no few settings set these apart",
        }
    }
}

/// Where to cut points that are in order of speed.
fn cuts(points: &[Point]) -> Vec<usize> {
    let spreads = points.iter().filter(|point| point.runs.len() > 1).filter_map(|point| stats::spread(&point.runs));
    let least = stats::median(spreads).map_or(LEAST_GAP_UNREPEATED, |noise| LEAST_GAP.max(1.0 + 3.0 * noise));
    let gap = |cut: usize| points[cut].rate / points[cut - 1].rate;
    let quartile = |point: &Point, fraction| stats::quantile(point.runs.iter().copied(), fraction);
    let is_clear = |cut: usize| quartile(&points[cut - 1], 0.75) < quartile(&points[cut], 0.25);
    let mut cuts = Vec::from_iter((1..points.len()).filter(|cut| gap(*cut) >= least && is_clear(*cut)));
    cuts.sort_by(|a, b| gap(*b).total_cmp(&gap(*a)));
    let widest = cuts.first().map_or(1.0, |cut| gap(*cut));
    cuts.retain(|cut| gap(*cut).ln() >= SECOND_GAP_SHARE * widest.ln());
    cuts.truncate(2);
    cuts.sort_unstable();
    cuts
}

/// Slowest first.
pub fn find(workload: &str, mut points: Vec<Point>) -> Vec<Cluster> {
    points.sort_by(|a, b| a.rate.total_cmp(&b.rate));
    let cuts = cuts(&points);
    let names = [&["all"][..], &["slow", "fast"], &["slow", "middle", "fast"]][cuts.len()];
    let bounds = [vec![0], cuts, vec![points.len()]].concat();
    let cluster = |(name, bounds): (&&str, &[usize])| {
        let members = &points[bounds[0]..bounds[1]];
        let others = points[..bounds[0]].iter().chain(&points[bounds[1]..]).map(|point| point.traits);
        Some(Cluster {
            workload: workload.into(),
            name: (*name).into(),
            setups: members.iter().map(|point| point.setup.into()).collect(),
            least_bytes_per_second: members.first()?.rate,
            median_bytes_per_second: stats::median(members.iter().map(|point| point.rate))?,
            most_bytes_per_second: members.last()?.rate,
            settings: causes::separate(members.iter().map(|point| point.traits).collect(), &Vec::from_iter(others)),
        })
    };
    names.iter().zip(bounds.windows(2)).filter_map(cluster).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::host::Switch;
    use crate::host::disk::WriteCache::{Back, Through};
    use crate::matrix::plan::{Filesystem, Setup};

    const SETUPS: [(Filesystem, &str); 6] = [
        (Filesystem::Ext4, ""),
        (Filesystem::Ext4, "dioread_nolock"),
        (Filesystem::Ext4, "nobarrier"),
        (Filesystem::Ext4, "nobarrier,dioread_nolock"),
        (Filesystem::Xfs, ""),
        (Filesystem::Xfs, "nobarrier"),
    ];

    /// `runs` are of `SETUPS` at write back, then at write through.
    fn clustered(runs: Vec<Vec<f64>>, xfs_heeds_nobarrier: bool) -> Vec<Cluster> {
        let setups = [Back, Through].into_iter().flat_map(|mode| {
            SETUPS.map(|(filesystem, mount)| {
                let off = mount.contains("nobarrier") && (filesystem != Filesystem::Xfs || xfs_heeds_nobarrier);
                let mount = mount.split_terminator(',').map(str::to_owned).collect();
                (Setup { filesystem, mkfs: Vec::new(), mount, write_cache: Some(mode) }, Switch::from(!off))
            })
        });
        let (names, traits): (Vec<_>, Vec<_>) =
            setups.map(|(setup, barriers)| (setup.name(), Traits::of(&setup, barriers, &[]))).unzip();
        let point = |(index, runs): (usize, Vec<f64>)| Point {
            setup: &names[index],
            traits: &traits[index],
            rate: stats::median(runs.clone()).unwrap(),
            runs,
        };
        find("w", runs.into_iter().enumerate().map(point).collect())
    }

    fn steady(rates: [u32; 12]) -> Vec<Vec<f64>> {
        rates.map(|rate| [0.98, 1.0, 1.02].map(|noise| f64::from(rate) * noise).to_vec()).to_vec()
    }

    fn said(clusters: &[Cluster]) -> Vec<String> {
        clusters.iter().map(|cluster| format!("{}: {}", cluster.name, cluster.explanation())).collect()
    }

    #[test]
    fn writes_at_200_to_360_and_at_460_are_told_apart_by_cache_mode_and_barriers() {
        for [a, b, c] in [[200, 215, 205], [330, 360, 310]] {
            let clusters = clustered(steady([a, b, 455, 462, c, 463, 458, 466, 460, 459, 470, 461]), true);
            assert_eq!(said(&clusters), ["slow: write back with barriers", "fast: write through, or without barriers"]);
            assert_eq!(clusters[0].setups.len(), 3);
        }
    }

    #[test]
    fn xfs_that_ignores_nobarrier_joins_the_slow_cluster_for_the_same_cause() {
        let clusters = clustered(steady([200, 215, 455, 462, 205, 203, 458, 466, 460, 459, 470, 461]), false);
        assert_eq!(said(&clusters)[0], "slow: write back with barriers");
        assert!(clusters[0].setups.contains(&"xfs nobarrier, write back".into()));
    }

    #[test]
    fn read_write_may_cluster_the_other_way_round() {
        let clusters = clustered(steady([120, 118, 58, 57, 122, 59, 58, 60, 57, 58, 59, 58]), true);
        assert_eq!(said(&clusters)[1], "fast: write back with barriers");
    }

    #[test]
    fn a_cause_that_no_setting_shows_is_not_invented() {
        let clusters = clustered(steady([200, 460, 460, 200, 460, 200, 460, 200, 200, 460, 200, 460]), true);
        assert_eq!(clusters.len(), 2);
        assert!(clusters.iter().all(|cluster| cluster.settings.is_none()));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn noise_alone_makes_no_clusters(runs in prop::collection::vec(prop::collection::vec(80.0..120.0, 5), 12)) {
            prop_assert_eq!(said(&clustered(runs, true)), ["all: no gap stands out from the noise"]);
        }
    }
}
