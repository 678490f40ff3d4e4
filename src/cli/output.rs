//! Writing reports.

use std::io::{self, Write};

use anyhow::Result;
use comfy_table::{CellAlignment, Table, presets};
use serde::Serialize;

use crate::host::text::printable;
use crate::verdict::findings::Finding;
use crate::verdict::suspects::Suspect;

/// A reader that has had enough, such as `head`, is no error.
pub fn print(bytes: impl AsRef<[u8]>) -> Result<()> {
    match io::stdout().write_all(bytes.as_ref()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(serde_json::to_string_pretty(value)? + "\n")
}

/// To standard error.
pub fn note(text: &str) {
    for line in text.lines() {
        let _ = writeln!(io::stderr(), "{}", printable(line));
    }
}

/// A dash for what is not known.
pub fn cell<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map_or_else(|| "-".into(), show)
}

/// A report for a terminal.
#[derive(Default)]
pub struct Text(String);

impl Text {
    pub fn line(&mut self, line: impl AsRef<str>) {
        self.0.extend([printable(line.as_ref()).trim_end(), "\n"]);
    }

    /// A header that starts with `>` is aligned right, with its column.
    pub fn table(&mut self, header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
        let mut table = Table::new();
        table.load_style(presets::NOTHING).set_header(header.iter().map(|title| title.trim_start_matches('>')));
        table.add_rows(rows.into_iter().map(|row| row.iter().map(|cell| printable(cell)).collect::<Vec<_>>()));
        for (column, title) in table.column_iter_mut().zip(header) {
            column.set_padding((2, 0));
            column.set_cell_alignment(if title.starts_with('>') { CellAlignment::Right } else { CellAlignment::Left });
        }
        table.lines().for_each(|line| self.line(line));
    }

    pub fn suspects(&mut self, suspects: &[Suspect]) {
        for Suspect { change, likelihood, evidence } in suspects {
            self.line(format!(
                "  {likelihood:<8} {} {} -> {}: {evidence}",
                change.setting, change.before, change.after
            ));
        }
    }

    pub fn findings<'a>(&mut self, findings: impl IntoIterator<Item = &'a Finding>) {
        findings.into_iter().for_each(|finding| self.line(format!("  finding  {}: {}", finding.kind, finding.message)));
    }

    pub fn into_string(self) -> String {
        self.0.trim_matches('\n').to_owned() + "\n"
    }

    pub fn print(self) -> Result<()> {
        print(self.into_string())
    }
}
