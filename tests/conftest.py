import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings
from playwright.sync_api import sync_playwright

os.environ.setdefault("MPLBACKEND", "Agg")
settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("quick")
QUIET = "quic background-networking component-update sync"


@pytest.fixture(scope="session")
def reference():
    folder = os.environ.get("IOHMM_EVAC_REFERENCE")
    if not folder:
        pytest.skip("IOHMM_EVAC_REFERENCE does not name the folder of reference cases")
    return Path(folder)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command line in an empty folder, and return (status, stdout, stderr)."""
    from iohmm_evac.cli.main import main

    monkeypatch.chdir(tmp_path)

    def command(line):
        status = main(line.split())
        return (status, *capsys.readouterr())

    return command


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    flags = ["--no-first-run", *(f"--disable-{name}" for name in QUIET.split())]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=flags)
