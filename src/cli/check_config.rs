use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use super::Ending;
use super::flags::Format;
use super::output::{self, Text};
use crate::config::web::WebConfig;
use crate::config::{Source, Target};
use crate::host::text;
use crate::probe::budget::{ROUTINE_SHARE, STRETCH_SHARE};
use crate::units::{self, DAY};

/// Validate a config, and print what would run and what it would write a day
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  diskprobe check-config /etc/diskprobe/diskprobe.yaml && systemctl reload diskprobe

It does not look at the targets, so it can run anywhere.")]
pub struct Args {
    /// A YAML config
    file: PathBuf,
    /// Also validate this TLS and auth file
    #[arg(long = "web.config.file", value_name = "FILE")]
    web_config: Option<PathBuf>,
    /// How to print the report
    #[arg(long, default_value = "table", ignore_case = true)]
    format: Format,
}

#[derive(Serialize)]
struct Plan<'a> {
    name: &'a str,
    path: String,
    workloads: &'a [crate::probe::workload::Workload],
    scratch_bytes: u64,
    bytes_per_round: u64,
    /// Without scratch files and confirming runs.
    bytes_per_day: u64,
    write_budget: u64,
    /// The budget makes write workloads run less often than the interval.
    stretched: bool,
}

fn plan(target: &Target, rounds_a_day: f64) -> Plan<'_> {
    let (wanted, budget) = (target.bytes_per_round() as f64 * rounds_a_day, target.write_budget as f64);
    Plan {
        name: &target.name,
        path: text::from_path(&target.path),
        workloads: &target.workloads,
        scratch_bytes: target.scratch_bytes(),
        bytes_per_round: target.bytes_per_round(),
        bytes_per_day: wanted.min(budget * ROUTINE_SHARE) as u64,
        write_budget: target.write_budget,
        stretched: wanted > budget * ROUTINE_SHARE,
    }
}

impl Args {
    pub fn run(self) -> Result<Ending> {
        let config = Source { file: Some(self.file.clone()), ..Source::default() }.load()?;
        self.web_config.as_deref().map(WebConfig::load).transpose()?;
        let plans: Vec<_> =
            config.targets.iter().map(|target| plan(target, DAY.div_duration_f64(config.interval))).collect();
        if self.format == Format::Json {
            output::print_json(
                &serde_json::json!({"format": 1, "interval_seconds": config.interval.as_secs_f64(), "targets": plans}),
            )?;
            return Ok(Ending::Fine);
        }
        let mut text = Text::default();
        let schedule = if plans.is_empty() {
            "no targets, so host facts only".into()
        } else {
            format!("a round every {}", humantime::format_duration(config.interval))
        };
        text.line(format!("valid: {schedule}"));
        for plan in plans {
            text.line("");
            text.line(if plan.name == plan.path { plan.path.clone() } else { format!("{}  {}", plan.name, plan.path) });
            let row = |workload: &crate::probe::workload::Workload| {
                vec![
                    workload.name.clone(),
                    workload.operations.unwrap_or_default().to_string(),
                    units::size(workload.bytes_written_at_most()),
                    workload.describe(),
                ]
            };
            text.table(&["workload", ">operations", ">writes", ""], plan.workloads.iter().map(row));
            let [daily, budget, scratch] = [plan.bytes_per_day, plan.write_budget, plan.scratch_bytes].map(units::size);
            text.line(format!("  writes {daily} a day of a budget of {budget}, and {scratch} once for scratch files"));
            if plan.stretched {
                text.line(format!("  warning: the interval asks for more, so past {:.0}% of the budget write workloads will run less often", STRETCH_SHARE * 100.0));
            }
        }
        text.print()?;
        Ok(Ending::Fine)
    }
}
