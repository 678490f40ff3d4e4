"""A dashboard as Grafana would open it on a Prometheus."""

import json
import math
import os
import re
import time
from pathlib import Path

from deploy.dashboards.boards import BOARDS, panels
from lab.shell import REPO, sh


def node(script, *arguments, **options):
    environment = os.environ | {"NODE_PATH": str(REPO / ".tools/grafana/node_modules")}
    return json.loads(
        sh("node", Path(__file__).with_name(script), *arguments, env=environment, **options).stdout
    )


def interpolate(text, values):
    return re.sub(r"\$(__\w+|[a-z]+)", lambda found: values[found[1]], text)


def choose_variables(server, board, **chosen):
    """Gives each variable that is not chosen the value that it has when the dashboard opens."""
    values = {"__rate_interval": "15m", "__range": "5m", "now": math.ceil(time.time())}
    for variable in board["templating"]["list"]:
        if variable["type"] == "query":
            series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            options = server.api(f"label/{label}/values", **{"match[]": interpolate(series, values)})
            saved = chosen.get(variable["name"], variable.get("current", {}).get("value"))
            fallback = variable["allValue"] if saved == "$__all" else next(iter(options), "")
            values[variable["name"]] = saved if saved in options else fallback
    return values


def answer(server, query, values):
    expression, now = interpolate(query["expr"], values), values["now"]
    if query.get("instant"):
        return server.api("query", query=expression, time=now)
    return server.api("query_range", query=expression, start=now - 60, end=now, step=30)


def views(server, *names, **chosen):
    """By dashboard and title: a table's rows, or the last value of each line. A colour follows its text."""
    places, asked = [], []
    for name in names:
        values = choose_variables(server, BOARDS[name], **chosen)
        for panel in panels(BOARDS[name]):
            places.append((name, interpolate(panel["title"], values)))
            asked.append(
                {"panel": panel, "answers": [answer(server, query, values) for query in panel["targets"]]}
            )
    shown = {name: {} for name in names}
    for (name, title), rows in zip(places, node("grafana_view.js", input=json.dumps(asked)), strict=True):
        shown[name][title] = sorted(rows, key=str)
    return shown
