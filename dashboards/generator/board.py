"""What surrounds the panels: rows, variables, annotations and links."""

import itertools
from collections.abc import Mapping, Sequence

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.models import dashboard as model

from dashboards.generator.panels import DATASOURCE, Panel


def board(
    name: str,
    title: str,
    description: str,
    variables: Sequence[dashboard.QueryVariable],
    rows: Mapping[str, Sequence[Panel]],
    since: str = "now-24h",
) -> dashboard.Dashboard:
    siblings = dashboard.DashboardLink("diskprobe").type(model.DashboardLinkType.DASHBOARDS)
    made = (
        dashboard.Dashboard(f"diskprobe / {title}")
        .uid(f"diskprobe-{name}")
        .description(description)
        .tags(["diskprobe"])
        .time(since, "now")
        .refresh("5m")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .link(siblings.tags(["diskprobe"]).keep_time(True))
        .with_variable(dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"))
    )
    for each in variables:
        made.with_variable(each)
    ids = itertools.count(1)
    for heading, panels in rows.items():
        made.with_row(dashboard.Row(heading).id(next(ids)))
        for panel in panels:
            made.with_panel(panel.id(next(ids)))
    return made


def one_of(name: str, label: str, series: str, default: str | None = None) -> dashboard.QueryVariable:
    """A choice of one value of the label `name`. Match it with `=`."""
    variable = (
        dashboard.QueryVariable(name)
        .label(label)
        .datasource(DATASOURCE)
        .query(f"label_values({series}, {name})")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.NATURAL_ASC)
    )
    return variable.current(model.VariableOption(text=default, value=default)) if default else variable


def any_of(name: str, label: str, series: str) -> dashboard.QueryVariable:
    """A choice of several values, all at first. Match it with `=~`."""
    everything = model.VariableOption(text="All", value="$__all")
    return one_of(name, label, series).multi(True).include_all(True).all_value(".*").current(everything)


def marks(name: str, colour: str, seconds: str, text: str) -> dashboard.AnnotationQuery:
    """Marks every graph at the Unix times that `seconds` gives."""
    return (
        dashboard.AnnotationQuery()
        .name(name)
        .datasource(DATASOURCE)
        .icon_color(colour)
        .expr(f"1000 * {seconds}")
        .use_value_for_time(True)
        .title_format(text)
    )
