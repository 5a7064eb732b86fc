import os
import shutil
import subprocess

import pytest
import tomli_w

import bandwise

NAMES = ["<script>", "=1+1", "a_b&c%", "$x$"]


@pytest.fixture(scope="session")
def awkward_names():
    return NAMES


@pytest.fixture(scope="session")
def awkward_run(tmp_path_factory):
    """A slicing comparison whose slices are named as markup, a formula, LaTeX and mathematics."""
    folder = tmp_path_factory.mktemp("awkward")
    each = {"users": 2, "deadline": "10 ms", "traffic": {"model": "poisson", "rate": "2 Mbit/s", "size": "500 B"}}
    (folder / "cell.toml").write_text(tomli_w.dumps({"step": "50 ms", "slices": dict.fromkeys(NAMES, each)}))
    return bandwise.compare(folder / "cell.toml", ["equal", "proportional"], episodes=3, steps=6, out=folder / "run")


@pytest.fixture
def browse(tmp_path):
    """Open a page in Chromium, and return its DOM and the lines of its console."""
    program = shutil.which("chromium") or pytest.skip("chromium is not on PATH; Debian's package provides it")
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"),
        *("--enable-logging=stderr", "--dump-dom", f"--user-data-dir={tmp_path / 'profile'}"),
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
    ]

    def open_page(page):
        done = subprocess.run([program, *flags, page.as_uri()], capture_output=True, text=True, check=True, timeout=180)
        return done.stdout, [line for line in done.stderr.splitlines() if ":CONSOLE" in line]

    return open_page
