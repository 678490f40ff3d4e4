//! Values over time as an SVG, against the level that they are judged by.

use maud::{Markup, html};

use crate::judge::monitor::notes::{Note, NoteKind};
use crate::store::charts::{Chart, Point};
use crate::units;

const WIDTH: f64 = 360.0;
const HEIGHT: f64 = 130.0;
const LEFT: f64 = 4.0;
const TOP: f64 = 16.0;
const BOTTOM: f64 = HEIGHT - 16.0;

pub struct Figure<'a> {
    pub label: String,
    pub chart: Option<&'a Chart>,
    /// Each with its name, which is also its class.
    pub levels: &'a [(&'a str, Option<f64>)],
    pub show: fn(f64) -> String,
}

#[derive(Clone, Copy)]
pub struct Timeline<'a> {
    pub events: &'a [Note],
    /// A chart reaches up to this, so that a silence at its end shows.
    pub now: f64,
}

fn span(chart: Option<&Chart>, now: f64) -> [f64; 2] {
    let times = || chart.iter().flat_map(|chart| &chart.0).map(|point| point.time);
    [times().fold(f64::MAX, f64::min), times().fold(now, f64::max)]
}

pub fn render(figure: Figure, timeline: Timeline) -> Markup {
    let ends = span(figure.chart, timeline.now);
    render_between(figure, timeline, ends)
}

/// `ends` are the times to write under it.
pub fn render_between(
    Figure { label, chart, levels, show }: Figure,
    Timeline { events, now }: Timeline,
    ends: [f64; 2],
) -> Markup {
    let Some(Chart(points)) = chart.filter(|chart| !chart.0.is_empty()) else {
        return html! { p.quiet { "No results yet." } };
    };
    let levels = || levels.iter().filter_map(|(name, level)| Some((name, (*level)?)));
    let [first, last] = span(chart, now);
    let highest = points.iter().map(|point| point.value).chain(levels().map(|(_, level)| level)).fold(1e-6, f64::max);
    let x = |time: f64| format!("{:.1}", LEFT + (WIDTH - 2.0 * LEFT) * (time - first) / (last - first).max(1e-3));
    let y = |value: f64| format!("{:.1}", BOTTOM - (BOTTOM - TOP) * value / highest);
    let points = Vec::from_iter(points);
    let stretches = points.split_inclusive(|point| point.is_before_gap);
    let line = |stretch: &[&Point]| {
        Vec::from_iter(stretch.iter().map(|point| format!("{},{}", x(point.time), y(point.value))))
    };
    let marks = events.iter().filter(|event| event.kind != NoteKind::Verdict && (first..=last).contains(&event.time));
    let clock = |time| units::timestamp(time)[5..19].replace('T', " ");
    html! {
        svg viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } role="img" aria-label=(label) {
            line.axis x1="0" x2=(WIDTH) y1=(BOTTOM) y2=(BOTTOM) {}
            text x="0" y="10" { "0 to " (show(highest)) }
            text x="0" y=(HEIGHT - 2.0) { (clock(ends[0])) }
            text x=(WIDTH) y=(HEIGHT - 2.0) text-anchor="end" { (clock(ends[1])) " UTC" }
            @for event in marks {
                line class={ "mark " (event.kind) } x1=(x(event.time)) x2=(x(event.time)) y1=(TOP) y2=(BOTTOM) { title { (event.message) } }
            }
            @for (name, level) in levels() {
                line class=(name) x1="0" x2=(WIDTH) y1=(y(level)) y2=(y(level)) { title { (name) " " (show(level)) } }
            }
            @for stretch in stretches {
                polyline.runs points=(line(stretch).join(" ")) {}
                @for point in stretch.iter().filter(|point| point.contended || stretch.len() == 1) {
                    circle.contended[point.contended] cx=(x(point.time)) cy=(y(point.value)) r="2" {}
                }
            }
        }
    }
}
