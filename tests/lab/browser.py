"""Headless Chromium."""

import os
from pathlib import Path

from lab.shell import sh


def chromium(url: str, folder: Path, *flags: str) -> str:
    return sh(
        *("chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update", "--hide-scrollbars"),
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
        f"--user-data-dir={folder / 'chromium'}",
        *flags,
        url,
    ).stdout
