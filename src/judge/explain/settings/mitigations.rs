//! CPU mitigations by what they do. Kernels reword them, and add clauses that say only that nothing is done.

use super::Values;
use crate::host::kernel::Kernel;

/// `pti` says what came of the first. The second is about guests, and its text follows whether one is running.
const LEFT_OUT: [&str; 2] = ["meltdown", "itlb_multihit"];
/// The later clauses that name a mitigation of their own. The others describe SMT or virtual machines.
const CLAUSES: [&str; 5] = ["BHB", "BHI", "IBPB", "PBRSB-eIBRS", "STIBP"];

fn statuses(kernel: &Kernel) -> Option<impl Iterator<Item = (&String, &String)>> {
    let others = kernel.mitigations.iter().filter(|(name, _)| !LEFT_OUT.contains(&name.as_str()));
    (!kernel.mitigations.is_empty()).then_some(others)
}

pub fn first_clauses(kernel: &Kernel) -> Option<Values> {
    let first = |status: &String| status.split([';', ',']).next().unwrap_or(status).to_owned();
    Some(statuses(kernel)?.map(|(name, status)| (name.clone(), first(status))).collect())
}

pub fn later_clauses(kernel: &Kernel) -> Option<Values> {
    let clauses = statuses(kernel)?.flat_map(|(name, status)| {
        let named = status.split([';', ',']).map(|clause| match clause.trim() {
            // As kernels from before its modes printed it.
            "IBPB" => ("IBPB", "conditional"),
            clause => clause.split_once(": ").unwrap_or((clause, "forced")),
        });
        let own = named.filter(|(clause, _)| CLAUSES.contains(clause));
        own.map(move |(clause, value)| (format!("{name}.{}", clause.to_ascii_lowercase()), value.to_owned()))
    });
    Some(clauses.collect())
}

fn meaning(status: &str) -> String {
    /// Wordings of different kernels, each with one that stands for them all.
    const REWORDED: &[(&str, &str)] = &[
        ("enhanced / automatic ibrs", "enhanced ibrs"),
        ("full generic retpoline", "retpolines"),
        ("full amd retpoline", "lfence"),
        ("full retpoline", "retpolines"),
        // Without its microcode a mitigation does not protect, and costs all the same.
        ("vulnerable: safe ret", "safe ret"),
        ("vulnerable: clear cpu buffers attempted", "clear cpu buffers"),
        ("mitigation: ", ""),
    ];
    let status = REWORDED.iter().fold(status.to_ascii_lowercase(), |text, (was, is)| text.replace(was, is));
    let does_nothing = ["not affected", "vulnerable", "unknown", "disabled", "syscall hardening", super::ABSENT];
    if does_nothing.iter().any(|words| status.starts_with(words)) { String::new() } else { status }
}

pub fn is_same(before: &str, after: &str) -> bool {
    meaning(before) == meaning(after)
}
