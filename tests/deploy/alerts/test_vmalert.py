"""The rules under Debian's vmalert and VictoriaMetrics, changed as the manual says."""

import contextlib
import json
import re
import time
import urllib.request

from deploy.alerts.alertmanager import alertmanager
from deploy.alerts.cases import CASES, expected
from deploy.alerts.staged import exporting, hurried_rules
from lab.shell import REPO, background, free_port, sh, wait_for

# The others need a history, or a ruler with no host at all.
STANDING = {
    name: case
    for name, case in CASES.items()
    if case.fleet and case.minute < 1440 and all(len(host.changes) == 1 for host in case.fleet)
}


def rules_for_vmalert(folder):
    [command] = re.findall(r"^sed .*vmalert.*", (REPO / "docs/alerts.md").read_text(), re.MULTILINE)
    (folder / "alerts").symlink_to(REPO / "alerts")
    sh("sh", "-c", command, cwd=folder)
    return hurried_rules(folder, folder / command.split(">")[-1].strip())


@contextlib.contextmanager
def vmalert(folder, exporter, manager):
    database, ruler = (f"127.0.0.1:{free_port()}" for _ in range(2))
    job = {"job_name": "made-up", "honor_labels": True, "static_configs": [{"targets": [exporter]}]}
    (folder / "scrape.yaml").write_text(json.dumps({"scrape_configs": [job | {"scrape_interval": "2s"}]}))
    with background(
        "victoria-metrics",
        f"-httpListenAddr={database}",
        f"-storageDataPath={folder / 'data'}",
        f"-promscrape.config={folder / 'scrape.yaml'}",
        "-search.latencyOffset=1s",
        log=folder / "database.log",
    ):
        wait_for(lambda: urllib.request.urlopen(f"http://{database}/health"), "VictoriaMetrics")
        with background(
            "vmalert",
            f"-httpListenAddr={ruler}",
            f"-rule={rules_for_vmalert(folder)}",
            f"-datasource.url=http://{database}",
            f"-remoteWrite.url=http://{database}",
            f"-notifier.url=http://{manager.address}",
            "-evaluationInterval=2s",
            "-remoteWrite.flushInterval=500ms",
            "-datasource.queryStep=5m",
            "-disableAlertgroupLabel",
            log=folder / "vmalert.log",
        ):
            yield


def test_each_standing_alert_has_the_labels_and_words_that_it_has_in_prometheus(tmp_path):
    fleet = [host.labelled(cluster=name) for name, case in STANDING.items() for host in case.fleet]
    due = [
        ({"alertname": alert, "cluster": name} | labels, words)
        for name in STANDING
        for alert, labels, words in [expected(name)]
    ]
    with (
        exporting(fleet) as exporter,
        alertmanager(tmp_path) as manager,
        vmalert(tmp_path, exporter, manager),
    ):

        def missing():
            sent = [(each["labels"], each["annotations"]) for each in manager.alerts()]
            return [each for each in due if each not in sent]

        # VictoriaMetrics takes some seconds to find a new series, and each rule waits for the one before.
        with contextlib.suppress(AssertionError):
            wait_for(lambda: time.sleep(2) or not missing(), "every alert", 240)
        assert missing() == []
        assert re.findall(r".*\terror\t.*", (tmp_path / "vmalert.log").read_text()) == []
