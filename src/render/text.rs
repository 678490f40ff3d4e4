//! A report for a terminal.

use anstyle::AnsiColor;
use comfy_table::{CellAlignment, Table, presets};

use super::lost_time;
use crate::host::text::printable;
use crate::judge::compare::policy::Miss;
use crate::judge::explain::lost_time::LostTime;
use crate::judge::explain::suspects::Suspect;
use crate::judge::findings::finding::Reported;
use crate::judge::verdict::State;

/// A dash for what is not known.
pub fn cell<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map_or_else(|| "-".into(), show)
}

/// A table's lines. A header that starts with `>` is aligned right, with its column.
pub fn lay_out(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Vec<String> {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header.iter().map(|title| title.trim_start_matches('>')));
    table.add_rows(rows.into_iter().map(|row| row.iter().map(|cell| printable(cell)).collect::<Vec<_>>()));
    for (column, title) in table.column_iter_mut().zip(header) {
        column.set_padding((2, 0));
        column.set_cell_alignment(if title.starts_with('>') { CellAlignment::Right } else { CellAlignment::Left });
    }
    table.lines().collect()
}

#[derive(Default)]
pub struct Text(String);

impl Text {
    pub fn line(&mut self, line: impl AsRef<str>) {
        self.0.extend([printable(line.as_ref()).trim_end(), "\n"]);
    }

    /// With `word` in the state's colour, which is dropped where the output is no terminal.
    pub fn line_with_state(&mut self, before: &str, state: State, word: &str, after: &str) {
        let style = match state {
            State::Healthy => AnsiColor::Green.on_default(),
            State::Learning => AnsiColor::Cyan.on_default(),
            State::Unknown | State::Faster | State::Degraded => AnsiColor::Yellow.on_default().bold(),
            State::Collapsed => AnsiColor::Red.on_default().bold(),
        };
        self.0 += &format!("{}{style}{word}{style:#}", printable(before));
        self.line(after);
    }

    pub fn table(&mut self, header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
        lay_out(header, rows).into_iter().for_each(|line| self.line(line));
    }

    pub fn lost_time(&mut self, lost: Option<&LostTime>) {
        lost.into_iter().for_each(|lost| self.line(format!("  time     {}", lost_time::line(lost))));
    }

    pub fn suspects(&mut self, suspects: &[Suspect]) {
        suspects.iter().for_each(|suspect| self.suspect(suspect, suspect.change.to_string()));
    }

    pub fn suspect(&mut self, Suspect { likelihood, evidence, .. }: &Suspect, change: String) {
        self.line(format!("  {likelihood:<8} {change}: {evidence}"));
    }

    pub fn findings<'a>(&mut self, findings: impl IntoIterator<Item = &'a Reported>) {
        findings.into_iter().for_each(|finding| self.line(format!("  finding  {}: {}", finding.kind, finding.message)));
    }

    pub fn misses<'a>(&mut self, misses: impl IntoIterator<Item = &'a Miss>) {
        for miss in misses {
            self.line(format!("  missed   {miss}: {}", miss.state));
        }
    }

    pub fn into_string(self) -> String {
        self.0.trim_matches('\n').to_owned() + "\n"
    }
}
