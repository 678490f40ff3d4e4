"""Values that between them use every released key and enumerated value still render."""

import json

import pytest
import yaml

from lab.shell import REPO, sh

CONFIG = yaml.safe_load((REPO / "tests/data/released/config.yaml").read_text())
LABELS = {"team": "storage"}
IMAGE = {"repository": "localhost/diskprobe"}
VALUES = [
    {
        "global": {},
        "enabled": True,
        "image": IMAGE | {"tag": "1", "digest": "sha256:" + "0" * 64, "pullPolicy": "Always"},
        "imagePullSecrets": [{"name": "registry"}],
        "nameOverride": "probe",
        "fullnameOverride": "storage-probe",
        "targets": [CONFIG["targets"][0] | {"create": True}],
        "config": {key: value for key, value in CONFIG.items() if key != "targets"},
        "log": {"level": "debug", "format": "json"},
        "runAsUser": 2000,
        "runAsGroup": 2000,
        "supplementalGroups": [6],
        "seLinuxOptions": {"type": "spc_t"},
        "state": {"hostPath": "/var/lib/probe"},
        "prepare": {"enabled": True, "image": "localhost/busybox"},
        "web": {"port": 9000, "existingSecret": "web", "tls": True, "clientCertificates": True},
        "resources": {"requests": {"cpu": "10m"}, "limits": {"memory": "1Gi"}},
        "hostNetwork": False,
        "nodeSelector": LABELS,
        "tolerations": [{"operator": "Exists"}],
        "affinity": {"nodeAffinity": {}},
        "priorityClassName": "high",
        "podLabels": LABELS,
        "podAnnotations": LABELS,
        "maxUnavailable": 2,
        "service": {"enabled": True},
        "monitor": {
            "enabled": True,
            "kind": "ServiceMonitor",
            "labels": LABELS,
            "endpoint": {"relabelings": [{"targetLabel": "team", "replacement": "storage"}]},
        },
        "prometheusRule": {"enabled": True, "labels": LABELS},
        "dashboards": {"enabled": True, "namespace": "grafana", "labels": LABELS, "annotations": LABELS},
        "networkPolicy": {"enabled": True, "from": [{"podSelector": {}}]},
    },
    {"image": IMAGE | {"pullPolicy": "IfNotPresent"}, "log": {"level": "info", "format": "text"}},
    {"image": IMAGE | {"pullPolicy": "Never"}, "log": {"level": "warn"}},
    {"image": IMAGE, "log": {"level": "error"}, "monitor": {"enabled": True, "kind": "PodMonitor"}},
]


def render(values):
    command = ("helm", "template", "diskprobe", REPO / "helm/diskprobe", "--values", "-")
    return sh(*command, input=json.dumps(values), check=False)


@pytest.mark.parametrize("values", VALUES)
def test_released_values_render(values):
    done = render(values)
    assert done.returncode == 0, done.stderr


def test_an_unknown_key_is_refused():
    assert "noSuchKey" in render({"image": IMAGE, "noSuchKey": 1}).stderr
