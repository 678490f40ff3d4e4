//! Many hosts side by side: what is usual for like disks, which targets are not, and what sets those apart.

mod causes;
pub mod kernels;
pub mod member;
pub mod odd;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use self::causes::{Explainer, Holders};
use self::kernels::{KernelGroup, SlowKernel};
use self::member::{Entry, Group, Member, Points};
use self::odd::{Found, LEAST_PEERS};
use super::policy::Policy;
use super::ratio::Ratio;
use super::result::WorkloadResult;
use crate::host::storage::Storage;
use crate::judge::explain::changes::Change;
use crate::judge::explain::suspects::{self, Suspect};
use crate::judge::explain::symptom::{Movement, Symptom};
use crate::judge::findings::finding::Reported;
use crate::judge::gate::{Ground, Objection};
use crate::judge::load::Range;
use crate::judge::sample::{Sample, rates};
use crate::judge::verdict::{Rule, State, Verdict};
use crate::probe::run::Outcome;
use crate::probe::workload::{Speed, WorkloadSpec};
use crate::stats;

#[derive(Default)]
pub struct Fleet {
    /// By their disks, in words.
    groups: BTreeMap<String, Group>,
}

#[derive(Debug, Default, Serialize)]
pub struct Survey {
    pub groups: Vec<GroupSummary>,
    /// The slowest first.
    pub outliers: Vec<Outlier>,
    pub slow_kernels: Vec<SlowKernel>,
    pub unmeasured: Vec<OfHost<LeftOut>>,
    /// They have numbers and enough like disks, but too few of those were measured as they were.
    pub uncompared: Vec<OfHost<LeftOut>>,
    pub complaints: Vec<OfHost<Complaint>>,
    pub findings: Vec<OfHost<Reported>>,
}

#[derive(Debug, Serialize)]
pub struct OfHost<T> {
    pub host: String,
    #[serde(flatten)]
    pub value: T,
}

#[derive(Debug, Serialize)]
pub struct LeftOut {
    pub target: String,
    pub workloads: Vec<String>,
}

/// What a report holds against its own target, whatever the others do.
#[derive(Debug, Serialize)]
pub struct Complaint {
    pub target: String,
    pub message: String,
}

#[derive(Debug, Serialize)]
pub struct GroupSummary {
    pub disks: String,
    pub targets: usize,
    pub workloads: Vec<Typical>,
    pub kernels: Vec<KernelGroup>,
}

/// Of the targets that are no outliers.
#[derive(Debug, Serialize)]
pub struct Typical {
    pub workload: String,
    pub description: Option<String>,
    pub spec: Option<WorkloadSpec>,
    pub targets: usize,
    pub bytes_per_second: f64,
    pub spread: Option<f64>,
    /// The share of that speed under which one target alone is found. Few targets, or unlike ones, hide much.
    pub outlier_below: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct Outlier {
    pub host: String,
    pub target: String,
    pub disks: String,
    pub workload: String,
    #[serde(flatten)]
    pub verdict: Verdict,
    pub bytes_per_second: f64,
    pub typical_bytes_per_second: f64,
    /// Of the target. Empty if no setting separates it from the rest.
    pub suspects: Vec<Suspect>,
    #[serde(skip)]
    pub speed: Speed,
}

impl Outlier {
    pub fn ratio(&self) -> f64 {
        self.bytes_per_second / self.typical_bytes_per_second
    }
}

impl Fleet {
    /// False if this took the place of another report of the same host, target and kernel, or lost to it.
    pub fn add(&mut self, entry: Entry) -> bool {
        self.groups.entry(member::likeness(entry.storage)).or_default().add(entry)
    }

    pub fn survey(&self, policy: &Policy) -> Survey {
        let mut survey = Survey::default();
        for (disks, group) in &self.groups {
            survey.add_group(disks, group, policy);
            for member in group.members.iter().filter(|member| !group.is_superseded(member)) {
                survey.add_troubles(member);
            }
        }
        survey.outliers.sort_by(|a, b| a.ratio().total_cmp(&b.ratio()).then_with(|| a.host.cmp(&b.host)));
        survey
    }
}

impl Survey {
    fn add_group(&mut self, disks: &str, group: &Group, policy: &Policy) {
        let members = &group.members;
        let (holders, series) = (Holders::of(members), member::series(members));
        let (mut workloads, mut movements) = (Vec::new(), BTreeMap::<usize, Vec<Movement>>::new());
        let found = odd::find(&Vec::from_iter(series.iter().map(|(_, points)| points)), &holders, policy);
        for ((like, points), Found { members: odd, lone_below: outlier_below }) in series.iter().zip(found) {
            let usual = Vec::from_iter(points.iter().filter(|(index, _)| !odd.contains(index)).map(|(_, it)| *it));
            let Some(typical) = Sample::median(&usual) else { continue };
            let is_busy = |index: usize| members[index].result(like).is_some_and(|it| it.outcome == Outcome::Contended);
            let are_most_busy = 2 * points.iter().filter(|(index, _)| is_busy(*index)).count() > points.len();
            let shape = like.shape();
            for (index, own) in points {
                let ratio = Ratio::without_interval(own.bytes_per_second / typical.bytes_per_second);
                // A host that was busy when the others were not is not blamed for what load can explain.
                let load = if is_busy(*index) && !are_most_busy { Range::WIDEST } else { Range::AS_MEASURED };
                let rule =
                    if odd.contains(index) { ratio.rule(load, &policy.thresholds()) } else { Rule::WithinBaseline };
                let movement = Movement { workload: like.workload.clone(), shape, rule, before: typical, after: *own };
                movements.entry(*index).or_default().push(movement);
            }
            workloads.push(Typical {
                workload: like.workload.clone(),
                description: like.description.clone(),
                spec: like.spec.clone(),
                targets: points.len(),
                bytes_per_second: typical.bytes_per_second,
                spread: stats::spread(&Vec::from_iter(rates(&usual))).filter(|_| usual.len() > 1),
                outlier_below,
            });
        }
        let rest = BTreeSet::from_iter(
            movements
                .extract_if(.., |_, own| own.iter().all(|it| it.state() == State::Healthy))
                .map(|(index, _)| index),
        );
        let (faster, slower): (Vec<usize>, Vec<usize>) =
            movements.keys().partition(|index| movements[index].iter().any(|it| it.state() == State::Faster));
        for odd in [slower, faster] {
            let explainer = Explainer::new(&holders, &odd, &rest);
            for index in odd.into_iter().filter(|index| !group.is_superseded(&members[*index])) {
                self.add_outlier(disks, &members[index], &movements[&index], &explainer.of(index));
            }
        }
        self.add_uncompared(group, &series);
        let kernels = kernels::of(members, &series, &rest);
        self.slow_kernels.extend(kernels::slow(disks, &kernels, policy.degraded_below));
        self.groups.push(GroupSummary { disks: disks.into(), targets: members.len(), workloads, kernels });
    }

    fn add_uncompared(&mut self, group: &Group, series: &[(&WorkloadResult, Points)]) {
        let has_too_few = |points: &Points| points.len() < LEAST_PEERS && group.members.len() >= LEAST_PEERS;
        let mut by_member = BTreeMap::<usize, Vec<String>>::new();
        for (like, points) in series.iter().filter(|(_, points)| has_too_few(points)) {
            points.iter().for_each(|(index, _)| by_member.entry(*index).or_default().push(like.workload.clone()));
        }
        for (index, workloads) in by_member {
            let member @ Member { host, target, .. } = &group.members[index];
            if !group.is_superseded(member) {
                self.uncompared
                    .push(OfHost { host: host.clone(), value: LeftOut { target: target.clone(), workloads } });
            }
        }
    }

    fn add_outlier(&mut self, disks: &str, member: &Member, movements: &[Movement], causes: &[Change]) {
        let storage = Storage { ignored_options: member.ignored_options.clone(), ..Storage::default() };
        let suspects = suspects::rank(causes, &Symptom::of(movements.to_vec()), |_| false, &storage);
        self.outliers.extend(movements.iter().filter(|each| each.state() != State::Healthy).map(|each| Outlier {
            host: member.host.clone(),
            target: member.target.clone(),
            disks: disks.into(),
            workload: each.workload.clone(),
            verdict: Verdict::new(each.rule, Some(each.ratio())),
            speed: each.shape.speed(),
            bytes_per_second: each.after.bytes_per_second,
            typical_bytes_per_second: each.before.bytes_per_second,
            suspects: suspects.clone(),
        }));
    }

    fn add_troubles(&mut self, Member { host, target, results, findings, complaints, .. }: &Member) {
        let lacking = results.iter().filter(|each| each.sample().is_none() && !each.reason.rules_workload_out());
        let failure = lacking.clone().find(|result| result.reason.is_failure());
        let failure = failure.map(|result| format!("{} has no number ({})", result.workload, result.reason));
        self.complaints.extend(
            complaints
                .iter()
                .cloned()
                .chain(failure)
                .map(|message| OfHost { host: host.clone(), value: Complaint { target: target.clone(), message } }),
        );
        let workloads = Vec::from_iter(lacking.map(|result| result.workload.clone()));
        if !workloads.is_empty() {
            self.unmeasured.push(OfHost { host: host.clone(), value: LeftOut { target: target.clone(), workloads } });
        }
        self.findings.extend(findings.iter().map(|finding| OfHost { host: host.clone(), value: finding.clone() }));
    }

    pub fn objections(&self) -> Vec<Objection> {
        let on = |host: &str, objection: Objection| Objection {
            target: format!("{host} {}", objection.target),
            ..objection
        };
        let states = self.outliers.iter().filter_map(|each| {
            Some(on(&each.host, Objection::to_state(&each.target, &each.workload, each.verdict.state)?))
        });
        let findings =
            self.findings.iter().flat_map(|each| Objection::to_finding(&each.value).map(|it| on(&each.host, it)));
        let complaints = self
            .complaints
            .iter()
            .map(|each| on(&each.host, Objection::new(Ground::Degraded, &each.value.target, &each.value.message)));
        let kernels = self.slow_kernels.iter().map(|each| Objection::new(Ground::Degraded, &each.disks, each));
        kernels.chain(states).chain(complaints).chain(findings).collect()
    }
}
