//! The parts that the status page and the page of evidence share.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::lost_time;
use crate::host::storage::Storage;
use crate::judge::explain::lost_time::LostTime;
use crate::judge::explain::suspects::Suspect;
use crate::judge::findings::finding::Reported;
use crate::judge::monitor::notes::Note;
use crate::units;

pub fn document(title: &str, head: Markup, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                (head)
                link rel="icon" href="data:,";
                title { (title) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body { (body) }
        }
    };
    page.into_string()
}

pub fn explanation(lost: Option<&LostTime>, suspects: &[Suspect], findings: &[Reported]) -> Markup {
    html! {
        @if let Some(lost) = lost { h3 { "Where the time went" } p { (lost_time::line(lost)) } }
        @if !suspects.is_empty() {
            h3 { "What changed" }
            table { @for Suspect { change, likelihood, evidence } in suspects {
                tr {
                    td class=(likelihood) { (likelihood) }
                    td { b { (change.setting) " " (change.before) " → " (change.after) } ": " (evidence) }
                }
            } }
        }
        @if !findings.is_empty() {
            h3 { "Findings" }
            table { @for finding in findings { tr { td.warning { (finding.kind) } td { (finding.message) } } } }
        }
    }
}

pub fn stack(storage: &Storage) -> Markup {
    html! {
        @if let Some((mountpoint, fstype)) = storage.mountpoint.as_ref().zip(storage.fstype.as_ref()) {
            div { b { (mountpoint) } " " (fstype) ", barriers " (storage.barriers) }
            div.quiet { (storage.options.join(", ")) }
        }
        @for (depth, line) in storage.stack_lines() { div style={ "margin-left:" (depth.min(8)) "em" } { "└ " (line) } }
        @if storage.disks.is_empty() { div.quiet { "The disks are unknown." } }
    }
}

pub fn events<'a>(events: impl Iterator<Item = &'a Note>) -> Markup {
    html! {
        table { @for event in events {
            tr { td.quiet { (units::timestamp(event.time)[5..16].replace('T', " ")) } td { (event.message) } }
        } }
    }
}

pub fn legend() -> Markup {
    html! {
        p.quiet {
            span.baseline { "╌ baseline" } " " span.boot { "│ boot" } " " span.change { "│ changed setting" } " "
            span.stall { "│ stall" } " │ command ○ contended run. Where a line breaks, nothing was measured."
        }
    }
}
