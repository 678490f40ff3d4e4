use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use serde::Serialize;
use serde_json::Value;

use super::Ending;
use super::flags::Format;
use super::output::{self, Text, cell};
use crate::config::Source;
use crate::config::input::read_text;
use crate::store::history::Recorded;
use crate::units::{self, MIB};
use crate::verdict::baseline::Sample;
use crate::verdict::detector::{Context, State, Track};

const MOST_BYTES: u64 = 128 * MIB;
const MOST_LINE_BYTES: usize = 1 << 20;
const MOST_SERIES: usize = 10_000;

/// Show what the detector would have said about recorded runs
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  diskprobe history > runs.jsonl && diskprobe replay runs.jsonl
  diskprobe replay runs.jsonl --config stricter.yaml

Each line needs {\"workload\", \"bytes_per_second\"}; a run with no \"time\" is one interval after the last.
Exits 1 if a workload collapsed at any point.")]
pub struct Args {
    /// One run a line, as `history` prints them
    #[arg(value_name = "RUNS.jsonl")]
    runs: PathBuf,
    /// A config, for its detector settings, floors and interval
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// How to print the report
    #[arg(long, default_value = "table", ignore_case = true)]
    format: Format,
}

#[derive(Serialize)]
struct Event {
    line: usize,
    #[serde(skip_serializing_if = "String::is_empty")]
    target: String,
    workload: String,
    state: State,
    ratio: Option<f64>,
}

fn parse(line: &str) -> Result<Recorded> {
    ensure!(line.len() <= MOST_LINE_BYTES, "the line is over the limit of 1 MiB");
    let fields: serde_json::Map<String, Value> = serde_json::from_str(line).context("expected one JSON object")?;
    let fields: Value = fields.into_iter().map(|(key, value)| (key.trim().to_lowercase(), value)).collect();
    let mut recorded: Recorded = serde_json::from_value(fields)?;
    let run = &mut recorded.run;
    run.workload = run.workload.trim().to_lowercase();
    ensure!(!run.workload.is_empty(), "there is no \"workload\"");
    ensure!(
        !run.outcome.has_number() || run.bytes_per_second.is_some_and(|rate| rate > 0.0),
        "\"bytes_per_second\" must be a number above 0"
    );
    Ok(recorded)
}

impl Args {
    pub fn run(self) -> Result<Ending> {
        let config = Source { file: self.config, ..Source::default() }.load()?;
        let mut tracks: HashMap<(String, String), (Track, Option<f64>)> = HashMap::new();
        let (mut events, mut runs) = (Vec::new(), 0);
        for (line, text) in
            (1..).zip(read_text(&self.runs, MOST_BYTES)?.lines()).filter(|(_, text)| !text.trim().is_empty())
        {
            let Recorded { target, run } = parse(text).with_context(|| format!("{}:{line}", self.runs.display()))?;
            let floor = config
                .targets
                .iter()
                .find(|each| each.name == target || target.is_empty())
                .and_then(|each| each.floors.get(&run.workload));
            let series = (target.clone(), run.workload.clone());
            ensure!(
                tracks.len() < MOST_SERIES || tracks.contains_key(&series),
                "{}:{line}: over the limit of {MOST_SERIES} targets and workloads",
                self.runs.display()
            );
            let (track, last_time) = tracks.entry(series).or_default();
            let gap =
                run.time.zip(*last_time).map(|(time, last)| Duration::from_secs_f64((time - last).clamp(0.0, 3600.0)));
            let Some(sample) = Sample::of(&run, gap.unwrap_or(config.interval)) else { continue };
            let before = track.state;
            track.observe(
                sample,
                &Context { thresholds: config.thresholds, floor: floor.map(|floor| *floor as f64), cause_known: false },
            );
            (*last_time, runs) = (run.time, runs + 1);
            if track.state != before {
                events.push(Event { line, target, workload: run.workload, state: track.state, ratio: track.ratio() });
            }
        }
        if self.format == Format::Json {
            output::print_json(&serde_json::json!({"format": 1, "runs": runs, "events": events}))?;
        } else {
            let mut text = Text::default();
            text.line(format!("{runs} runs, {} changes of state", events.len()));
            let row = |event: &Event| {
                vec![
                    event.line.to_string(),
                    event.workload.clone(),
                    event.state.to_string(),
                    cell(event.ratio, units::ratio),
                    event.target.clone(),
                ]
            };
            text.table(&[">line", "workload", "state", ">ratio", ""], events.iter().map(row));
            text.print()?;
        }
        Ok(Ending::trouble_if(events.iter().any(|event| event.state == State::Collapsed)))
    }
}
