"""The status page of a daemon that does not answer."""

import re
import signal

from playwright.sync_api import expect

from lab.browser import browser_page
from lab.daemon import Daemon

expect.set_options(timeout=60_000)


def test_the_page_is_marked_stale_while_the_daemon_does_not_answer(folder):
    with Daemon(folder) as daemon, browser_page() as page:
        assert page.goto(f"http://{daemon.address}/").headers["cache-control"] == "no-store"
        expect(page.locator("#age")).to_have_text(re.compile(r", \d s ago"))
        expect(page.get_by_role("alert")).to_be_hidden()
        daemon.process.send_signal(signal.SIGSTOP)
        try:
            expect(page.get_by_role("alert")).to_contain_text("Stale: no answer from the daemon for")
            assert page.title().startswith("stale")
        finally:
            daemon.process.send_signal(signal.SIGCONT)
        expect(page.get_by_role("alert")).to_be_hidden()
