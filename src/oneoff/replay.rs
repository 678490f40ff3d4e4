//! Feeding recorded events, or runs alone, to the judge.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use strum::VariantArray;

use crate::config::Config;
use crate::input::read_text;
use crate::judge::compare::report::{FORMAT, VERSION};
use crate::judge::monitor::event::{Action, Event, Time};
use crate::judge::monitor::heartbeat;
use crate::judge::monitor::memory::Memory;
use crate::judge::monitor::schedule;
use crate::judge::monitor::spec::TargetSpec;
use crate::judge::monitor::target::Target;
use crate::judge::verdict::{State, Verdict};
use crate::probe::run::{Reason, Run};
use crate::probe::workload::{Pattern, Workload, WorkloadSpec};
use crate::render::history::{Replay, StateChange};
use crate::stats;
use crate::store::history::{Entry, Line};
use crate::units::MIB;

const MOST_BYTES: u64 = 128 * MIB;
const MOST_LINE_BYTES: usize = 1 << 20;
const LINES_FOR_THE_PACE: usize = 2000;
const MOST_SERIES: usize = 10_000;
/// No config can give one target more.
const MOST_WORKLOADS: usize = 256;

struct Replayer<'a> {
    config: &'a Config,
    /// The config's thresholds, floors and ceilings take the place of the recorded ones.
    overrides: bool,
    /// Runs that stand alone come about an interval apart, so any first ones that come sooner are a quick start.
    keeps_the_interval: bool,
    /// By name, and for runs that stand alone by workload too: nothing says how those fell among each other.
    targets: HashMap<(String, Option<String>), (Target, Time)>,
    replay: Replay,
}

pub fn replay(path: &Path, config: &Config, overrides: bool) -> Result<Replay> {
    let recorded = read_text(path, MOST_BYTES)?;
    let mut replayer = Replayer {
        config,
        overrides,
        keeps_the_interval: usual_gap_seconds(&recorded).is_some_and(|gap| gap >= config.interval.as_secs_f64() / 2.0),
        targets: HashMap::new(),
        replay: Replay { format: FORMAT, version: VERSION, ..Replay::default() },
    };
    for (number, text) in (1..).zip(recorded.lines()).filter(|(_, text)| !text.trim().is_empty()) {
        parse(text)
            .and_then(|line| replayer.take(number, line))
            .with_context(|| format!("{}:{number}", path.display()))?;
    }
    Ok(replayer.replay)
}

/// Between two runs of one workload. Confirming runs and first runs are not usual, even where they are most.
fn usual_gap_seconds(recorded: &str) -> Option<f64> {
    let (mut times, mut gaps) = (HashMap::new(), Vec::new());
    for line in recorded.lines().take(LINES_FOR_THE_PACE).filter_map(|text| parse(text).ok()) {
        if let Some((run, time)) = line.run().and_then(|run| Some((run, run.time?))) {
            gaps.extend(times.insert((line.target.clone(), run.workload.clone()), time).map(|last| time - last));
        }
    }
    stats::quantile(gaps, 0.75)
}

fn parse(text: &str) -> Result<Line> {
    ensure!(text.len() <= MOST_LINE_BYTES, "the line is over the limit of 1 MiB");
    let fields: serde_json::Map<String, Value> = serde_json::from_str(text).context("expected one JSON object")?;
    let mut line = Line::parse(&fields.into_iter().map(|(key, value)| (key.trim().to_lowercase(), value)).collect())?;
    if let Entry::Run(run) | Entry::Event(Event::Ran(run)) = &mut line.entry {
        run.workload = run.workload.trim().to_lowercase();
        ensure!(!run.workload.is_empty(), "there is no \"workload\"");
        let has_number = run.outcome.has_number();
        ensure!(
            !has_number || run.bytes_per_second.is_some_and(|rate| rate > 0.0),
            "\"bytes_per_second\" must be a number above 0"
        );
    }
    Ok(line)
}

impl Replayer<'_> {
    fn take(&mut self, number: usize, line: Line) -> Result<()> {
        self.replay.runs += usize::from(line.run().is_some_and(|run| run.outcome.has_number()));
        let now = line.time();
        let Line { target: name, entry, .. } = line;
        match entry {
            Entry::Saved { .. } => {}
            Entry::Restored { state, .. } => self.restore(number, name, now, *state)?,
            Entry::Run(run) => self.take_lone_run(number, name, run)?,
            Entry::Event(mut event) => {
                if let Event::Configured { spec } = &mut event {
                    self.adapt(spec)?;
                }
                let key = (name, None);
                match (self.targets.get_mut(&key), event) {
                    (Some((target, _)), event) => {
                        let actions = target.apply(now, event);
                        self.announce(number, &key.0, Some(now.unix), actions);
                    }
                    // Whoever cut the file left out the state that its events begin from.
                    (None, Event::Ran(run)) => self.take_lone_run(number, key.0, run)?,
                    (None, _) => {}
                }
            }
        }
        ensure!(self.targets.len() <= MOST_SERIES, "over the limit of {MOST_SERIES} targets and workloads");
        Ok(())
    }

    fn adapt(&self, spec: &mut TargetSpec) -> Result<()> {
        ensure!(spec.workloads.len() <= MOST_WORKLOADS, "over the limit of {MOST_WORKLOADS} workloads of a target");
        if self.overrides {
            let configured = self.config.targets.iter().find(|each| each.name == spec.name || spec.name.is_empty());
            spec.thresholds = self.config.thresholds;
            spec.floors = configured.map(|target| target.floors.clone()).unwrap_or_default();
            if let Some(heartbeat) = &mut spec.heartbeat {
                let own = configured.and_then(|target| target.heartbeat);
                heartbeat.max_p99 = own.and_then(|own| own.max_p99);
                heartbeat.max_p50 = own.map_or(heartbeat.max_p50, |own| own.max_p50);
            }
        }
        Ok(())
    }

    /// Announces what the stored state says that the events so far did not.
    fn restore(&mut self, number: usize, name: String, now: Time, mut memory: Memory) -> Result<()> {
        self.adapt(&mut memory.spec)?;
        let key = (name, None);
        let known = self.targets.remove(&key).map(|(known, _)| announced(&known.memory)).unwrap_or_default();
        let mut stored = announced(&memory);
        // The name may have passed to a target that has yet to learn.
        for (workload, _) in &known {
            if stored.iter().all(|(other, _)| other != workload) {
                stored.push((workload.clone(), Verdict::default()));
            }
        }
        stored.retain(|(workload, verdict)| {
            let was = known.iter().find(|(other, _)| other == workload);
            verdict.state != was.map_or(State::Learning, |(_, was)| was.state)
        });
        let actions = stored.into_iter().map(|(workload, verdict)| Action::Announce { workload, verdict });
        self.announce(number, &key.0, Some(now.unix), actions.collect());
        self.targets.insert(key, (Target::new(memory), now));
        Ok(())
    }

    fn take_lone_run(&mut self, number: usize, name: String, mut run: Box<Run>) -> Result<()> {
        let key = (name, Some(run.workload.clone()));
        if !self.targets.contains_key(&key) {
            let workload = WorkloadSpec::new(&Workload::new(&run.workload, Pattern::Append, 1), 0);
            let mut spec = TargetSpec {
                name: key.0.clone(),
                workloads: vec![workload],
                interval: self.config.interval,
                starts_quickly: self.keeps_the_interval && schedule::can_start_quickly(self.config.interval),
                ..TargetSpec::default()
            };
            self.adapt(&mut spec)?;
            let mut target = Target::default();
            target.apply(Time::default(), Event::Configured { spec: spec.into() });
            self.targets.insert(key.clone(), (target, Time::default()));
        }
        let Some((target, last)) = self.targets.get_mut(&key) else { return Ok(()) };
        // A line written by hand may have an outcome and no reason, or the reverse.
        if run.reason.outcome().has_number() != run.outcome.has_number() {
            run.reason =
                Reason::VARIANTS.iter().copied().find(|reason| reason.outcome() == run.outcome).unwrap_or_default();
        }
        let time = run.time;
        let gap = time.map_or(self.config.interval.as_secs_f64(), |time| (time - last.unix).max(0.0));
        *last = Time { unix: time.unwrap_or(last.unix + gap), uptime: last.uptime + gap };
        let actions = target.apply(*last, Event::Ran(run));
        self.announce(number, &key.0, time, actions);
        Ok(())
    }

    fn announce(&mut self, line: usize, target: &str, time: Option<f64>, actions: Vec<Action>) {
        for action in actions {
            if let Action::Announce { workload, verdict } = action {
                let Verdict { state, rule, ratio, .. } = verdict;
                self.replay.events.push(StateChange {
                    line,
                    target: target.into(),
                    workload,
                    state,
                    rule,
                    ratio,
                    time,
                });
            }
        }
    }
}

fn announced(memory: &Memory) -> Vec<(String, Verdict)> {
    let workloads = memory.workloads.iter().take(memory.spec.workloads.len());
    let verdicts = workloads.map(|workload| (workload.name().to_owned(), workload.announced));
    verdicts.chain([(heartbeat::NAME.into(), memory.heartbeat.announced)]).collect()
}
