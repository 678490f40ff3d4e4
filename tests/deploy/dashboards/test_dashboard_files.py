"""The committed JSON is what the generator makes, and what Grafana's types allow."""

import itertools
import json
import re

import jsonschema
import pytest

from dashboards.generator.__main__ import rendered
from deploy.dashboards.boards import BOARDS, panels
from deploy.dashboards.grafana import node
from lab.shell import REPO

# The Prometheus data source keeps these on an annotation; the core schema leaves them to it.
PROMETHEUS_ANNOTATION_KEYS = {"expr", "titleFormat", "useValueForTime"}

each_board = pytest.mark.parametrize("board", BOARDS.values(), ids=BOARDS)


@pytest.fixture(scope="module")
def validate():
    kinds = {panel["type"] for board in BOARDS.values() for panel in panels(board)}
    schemas = node("grafana_schema.js", *kinds)
    schemas["dashboard"]["AnnotationQuery"]["properties"] |= dict.fromkeys(PROMETHEUS_ANNOTATION_KEYS, True)

    def against(kind, name, value):
        jsonschema.Draft7Validator({"$ref": f"#/definitions/{name}", "definitions": schemas[kind]}).validate(
            value
        )

    return against


@pytest.mark.filterwarnings("ignore:Prefer using dashboardv2")
def test_the_json_has_not_drifted_from_the_generator():
    committed = {path: path.read_text() for path in (REPO / "dashboards").glob("*.json")}
    assert committed == rendered(), "run: .tools/venv/bin/python -m dashboards.generator"


@each_board
def test_the_json_fits_grafanas_schema(validate, board):
    for panel in panels(board):
        validate("dashboard", "Panel", panel)
        validate(panel["type"], "Options", panel["options"])
        if custom := panel["fieldConfig"]["defaults"].get("custom"):
            validate(panel["type"], "FieldConfig", custom)
    validate("dashboard", "Dashboard", board)


def test_the_schema_refuses_a_misspelt_key(validate):
    with pytest.raises(jsonschema.ValidationError):
        validate("dashboard", "Dashboard", BOARDS["host"] | {"pannels": []})


@each_board
def test_every_panel_is_described_and_follows_the_data_source_variable(board):
    for panel in panels(board):
        assert panel["description"], panel["title"]
        assert {each["datasource"]["uid"] for each in [panel, *panel["targets"]]} == {"${datasource}"}
        assert panel["type"] != "timeseries" or panel["fieldConfig"]["defaults"]["unit"], panel["title"]


@each_board
def test_the_default_data_source_is_taken_and_every_link_keeps_the_choice(board):
    [source] = [each for each in board["templating"]["list"] if each["type"] == "datasource"]
    assert (source["current"]["text"], source["current"]["value"]) == ("default", "default")
    links = re.findall(r'"url": "/d/([\w-]+)(.*?)"', json.dumps(board))
    assert {uid for uid, _ in links} | {board["uid"]} == {each["uid"] for each in BOARDS.values()}
    for _, choices in links:
        assert "${datasource:queryparam}&${cluster:queryparam}" in choices


@each_board
def test_panels_fit_the_grid_without_overlapping(board):
    cells = [
        cell
        for at in (panel["gridPos"] for panel in board["panels"])
        for cell in itertools.product(range(at["x"], at["x"] + at["w"]), range(at["y"], at["y"] + at["h"]))
    ]
    assert len(cells) == len(set(cells))
    assert max(x for x, _ in cells) < 24


@pytest.mark.parametrize("name", ["fleet", "rollout"])
def test_hosts_link_to_the_host_dashboard(name):
    [link] = set(re.findall(r'"/d/([\w-]+)\?var-(\w+)=', json.dumps(BOARDS[name])))
    host = BOARDS["host"]
    assert link in [(host["uid"], variable["name"]) for variable in host["templating"]["list"]]
