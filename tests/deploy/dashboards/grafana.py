"""A dashboard as Grafana would open it on a Prometheus."""

import json
import os
import re
import time
from pathlib import Path

from deploy.dashboards.boards import panels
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
    values = {"__rate_interval": "1m", "__range": "5m", "now": time.time()}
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
    return server.api("query_range", query=expression, start=now - 60, end=now, step=2)


def view(server, board, **chosen):
    """By title: a table's rows, or the last value of each line. A colour follows its text."""
    values = choose_variables(server, board, **chosen)
    asked = [
        {"panel": panel, "answers": [answer(server, query, values) for query in panel["targets"]]}
        for panel in panels(board)
    ]
    views = node("grafana_view.js", input=json.dumps(asked))
    titles = [interpolate(panel["title"], values) for panel in panels(board)]
    return {title: sorted(rows, key=str) for title, rows in zip(titles, views, strict=True)}
