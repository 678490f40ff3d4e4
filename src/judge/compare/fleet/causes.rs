//! The settings that the odd targets have and the rest do not.

use std::collections::{BTreeMap, BTreeSet};

use super::member::Member;
use crate::judge::compare::separation::combinations;
use crate::judge::explain::changes::Change;
use crate::judge::explain::settings::KERNEL;

/// Of the targets with a setting, this share may be fine and it still separates: a large fleet has its flukes.
const EXCEPTIONS: f64 = 0.1;
/// Of the settings that all odd targets have, so many of the rarest are tried together.
const MOST_TRIED: usize = 16;
/// Enough settings describe any few hosts, so a set of them counts only if luck would find one this seldom.
const CHANCE: f64 = 0.05;

/// A setting and its value.
type Term<'a> = (&'a str, String);

/// For each setting that is not the same on all members, and each of its values, the members that have it.
pub struct Holders<'a>(BTreeMap<&'a str, BTreeMap<String, Vec<usize>>>);

impl<'a> Holders<'a> {
    pub fn of(members: &'a [Member]) -> Self {
        let differences = members.iter().flat_map(|member| &member.differences);
        let first_values = BTreeMap::from_iter(differences.map(|change| (change.setting.as_str(), &change.before)));
        let holders_of = |(setting, first): (&'a str, &String)| {
            let mut values = BTreeMap::<String, Vec<usize>>::new();
            let is_a_value = members.iter().any(|member| member.known_settings.contains(setting));
            for (index, member) in members.iter().enumerate() {
                let own = member.differences.iter().filter(|change| change.setting == setting);
                let own = Vec::from_iter(own.map(|change| change.after.as_str()));
                if own.is_empty() && is_a_value && !member.known_settings.contains(setting) {
                    continue;
                }
                values.entry(if own.is_empty() { first.clone() } else { own.join(", ") }).or_default().push(index);
            }
            (setting, values)
        };
        // What nearly every host has its own value of separates any of them, and explains nothing.
        let is_shared =
            |(setting, values): &(&str, BTreeMap<_, _>)| *setting == KERNEL || values.len() <= 2.max(members.len() / 2);
        Self(first_values.into_iter().map(holders_of).filter(is_shared).collect())
    }

    fn terms(&self) -> impl Iterator<Item = (Term<'a>, &Vec<usize>)> {
        self.0.iter().flat_map(|(setting, values)| values.iter().map(|(value, who)| ((*setting, value.clone()), who)))
    }

    pub fn shared(&self) -> impl Iterator<Item = &Vec<usize>> {
        self.0.values().flat_map(BTreeMap::values).filter(|members| members.len() > 1)
    }

    fn of_term(&self, (setting, value): &Term<'a>) -> &[usize] {
        &self.0[setting][value]
    }
}

/// What separates some odd members from the rest.
pub struct Explainer {
    /// Each with the odd members that it covers.
    causes: Vec<(Change, BTreeSet<usize>)>,
}

impl Explainer {
    pub fn new(holders: &Holders, odd: &[usize], rest: &BTreeSet<usize>) -> Self {
        let odd = BTreeSet::from_iter(odd.iter().copied());
        let among = |who: &[usize], set: &BTreeSet<usize>| {
            BTreeSet::from_iter(who.iter().copied().filter(|it| set.contains(it)))
        };
        let alone = holders.terms().filter(|(_, who)| among(who, rest).len() as f64 <= EXCEPTIONS * who.len() as f64);
        let mut terms = Vec::from_iter(alone.map(|(term, who)| (term, among(who, &odd))));
        if terms.iter().all(|(_, covered)| covered.len() < odd.len()) {
            terms.extend(together(holders, &odd, rest).into_iter().map(|term| (term, odd.clone())));
        }
        let cause = |((setting, after), covered): (Term, _)| {
            let others = holders.0[setting].iter().filter(|(value, _)| **value != after);
            let (before, _) = others.max_by_key(|(_, who)| among(who, rest).len())?;
            Some((Change { setting: setting.into(), before: before.clone(), after, devices: Vec::new() }, covered))
        };
        Self { causes: terms.into_iter().filter(|(_, covered)| !covered.is_empty()).filter_map(cause).collect() }
    }

    /// Of the member's causes, those that cover the most others too.
    pub fn of(&self, member: usize) -> Vec<Change> {
        let own = || self.causes.iter().filter(|(_, covered)| covered.contains(&member));
        let widest = own().map(|(_, covered)| covered.len()).max().unwrap_or(0) as f64;
        let wide = own().filter(|(_, covered)| covered.len() as f64 >= (1.0 - EXCEPTIONS) * widest);
        wide.map(|(change, _)| change.clone()).collect()
    }
}

/// The fewest settings that all the odd members have, and that none of the rest has all of.
fn together<'a>(holders: &Holders<'a>, odd: &BTreeSet<usize>, rest: &BTreeSet<usize>) -> Vec<Term<'a>> {
    let has = |member: &usize, term: &Term<'a>| holders.of_term(term).binary_search(member).is_ok();
    let mut common =
        Vec::from_iter(holders.terms().map(|(term, _)| term).filter(|term| odd.iter().all(|it| has(it, term))));
    common.sort_by_key(|term| holders.of_term(term).len());
    common.truncate(MOST_TRIED);
    let is_exclusive = |terms: &Vec<&Term<'a>>| !rest.iter().any(|other| terms.iter().all(|term| has(other, term)));
    let ways = |count: usize, chosen: usize| {
        (0..chosen).map(|step| (count - step) as f64 / (step + 1) as f64).product::<f64>()
    };
    let is_beyond_luck = |terms: &Vec<&Term>| {
        let candidates = holders.shared().filter(|who| who.len() >= odd.len()).count().max(terms.len());
        ways(candidates, terms.len()) <= CHANCE * ways(odd.len() + rest.len(), odd.len().min(rest.len()))
    };
    combinations(&common).into_iter().find(is_exclusive).filter(is_beyond_luck).into_iter().flatten().cloned().collect()
}
