"""The committed dashboards."""

import json

from lab.shell import REPO

BOARDS = {path.stem: json.loads(path.read_text()) for path in sorted((REPO / "dashboards").glob("*.json"))}


def panels(board):
    return [panel for panel in board["panels"] if panel["type"] != "row"]
