"""The shipped rules as a live ruler is given them."""

import json

import yaml

from deploy.alerts.alertmanager import RULES


def hurried_rules(folder, source=RULES, waits=("for", "keep_firing_for")):
    """Every group runs at the ruler's own interval, and its alerts lose their `waits`."""
    rules = yaml.load(source.read_text(), yaml.CSafeLoader)
    for group in rules["groups"]:
        group.pop("interval", None)
        for rule in group["rules"]:
            for wait in waits:
                rule.pop(wait, None)
    file = folder / "rules.yaml"
    file.write_text(json.dumps(rules))
    return file
