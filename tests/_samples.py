"""Run the commands and the code that a page shows."""

import contextlib
import json
import re
import shlex
import subprocess
import sys
import threading
from pathlib import Path

from iohmm_evac.cli.main import main


def samples(page):
    """Each fenced block or cell: its language, the file that it may stand for, and its text."""
    text = page.read_text(encoding="utf-8")
    if page.suffix == ".ipynb":
        fences = {"code": "```python\n{}\n```", "markdown": "{}"}
        cells = json.loads(text)["cells"]
        text = "\n".join(fences[c["cell_type"]].format("".join(c["source"])) for c in cells)
    return re.findall(r'^```\{?\.?(\w+)(?: filename="(.*?)"\})?\n(.*?)^```', text, re.M | re.S)


def commands(text):
    lines = text.replace("\\\n", " ").splitlines()
    return [words for line in lines if (words := shlex.split(line, comments=True))]


@contextlib.contextmanager
def dask(arguments):
    command = [Path(sys.executable).parent / "dask", *arguments]
    server = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    try:
        assert any("Scheduler at" in line or "Registered to" in line for line in server.stderr)
        threading.Thread(target=server.stderr.read, daemon=True).start()
        yield
    finally:
        server.terminate()
        server.wait(60)


def run_samples(page):
    """Run them in the working directory, and return how many there were."""
    namespace, ran = {}, 0
    with contextlib.ExitStack() as servers:
        for language, name, text in samples(page):
            if name:
                Path(name).write_text(text)
            elif language == "python":
                exec(text, namespace)
                ran += 1
            for program, *arguments in commands(text) if language == "bash" else ():
                if program == "dask":
                    servers.enter_context(dask(arguments))
                elif program not in ("make", "pip"):
                    assert program == "iohmm-evac" and main(arguments) == 0, arguments
                    ran += 1
    return ran
