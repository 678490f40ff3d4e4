"""The daemon's metrics, from the table in the manual, which `cargo test` holds to the code."""

import re
from typing import NamedTuple

from lab.shell import REPO


class Metric(NamedTuple):
    kind: str
    labels: list[str]


ROWS = re.findall(r"^\| `(\w+)` \| (\w+) \|(.*?)\|", (REPO / "docs/metrics.md").read_text(), re.MULTILINE)
CATALOGUE = {name: Metric(kind, re.findall(r"\w+", labels)) for name, kind, labels in ROWS}
