import html
import re
import urllib.error
import urllib.request

import pytest

from lab.browser import chromium
from lab.daemon import Daemon

NAME = '<script>document.title="x"</script> & "db"'
WORKLOADS = ["direct_read_1", "buffered_fsync_4"]


def test_the_page_shows_a_collapse_and_keeps_names_as_text(folder, slow_flush):
    slow_flush.remount("barrier=0")
    target = {"path": slow_flush.path, "name": NAME, "workloads": WORKLOADS, "file_size": "8MiB"}
    with Daemon(folder, config={"interval": "200ms", "targets": [target]}) as daemon:
        daemon.wait_for_verdict("healthy", WORKLOADS[1:])
        assert "barriers_off" in daemon.get("/")
        slow_flush.remount("barrier=1")
        daemon.wait_for_verdict("collapsed", WORKLOADS[1:])
        page = chromium(f"http://{daemon.address}/", folder, "--dump-dom")
        assert daemon.metrics().verdicts(target=NAME)
    text = html.unescape(re.sub(r"<[^>]*>", "", page))
    for expected in (
        f"{NAME}collapsed",
        "barriers off → on",
        f"{slow_flush.device.name}: loop",
        "of 4 GiB in the last day",
    ):
        assert expected in text
    assert "<script" not in page
    assert page.count('<polyline class="runs"') == page.count('<line class="mark change"') == 2
    assert '<line class="baseline"' in page
    assert set(re.findall(r'(?:href|src)="([^"]*)"', page)) == {"data:,", "metrics", "api/v1/status"}


@pytest.mark.parametrize(
    ("method", "route", "code"), [("POST", "/api/v1/status", 405), ("GET", "/pause", 404)]
)
def test_nothing_over_tcp_changes_state(folder, method, route, code):
    with Daemon(folder) as daemon, pytest.raises(urllib.error.HTTPError) as refused:
        urllib.request.urlopen(urllib.request.Request(f"http://{daemon.address}{route}", method=method))
    assert refused.value.code == code
