"""The schema that editors use agrees with diskprobe."""

import json

import jsonschema
import pytest
import yaml

from lab.shell import REPO

SCHEMA = json.loads((REPO / "config/diskprobe.schema.json").read_text())


@pytest.mark.parametrize("config", ["config/diskprobe.example.yaml", "tests/data/released/config.yaml"])
def test_the_schema_takes_a_good_config(config):
    jsonschema.validate(yaml.safe_load((REPO / config).read_text()), SCHEMA)


@pytest.mark.parametrize(
    "mistake", [{"intervall": "5m"}, {"file_size": "16k"}, {"workloads": [{"name": "a", "pattern": "x"}]}]
)
def test_the_schema_refuses_a_mistake(mistake):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(mistake, SCHEMA)
