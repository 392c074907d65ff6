"""Run notebooks for the site and the chapter, and keep their outputs until the code changes.

Quarto's own execution rewrites the source notebooks, and knows nothing of nbdev's directives.
As a program, this runs every notebook ahead of Quarto, on all the cores.
"""

import contextlib
import hashlib
import json
import os
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
_INPUTS = ["iohmm_evac/**/*.py", "iohmm_evac/**/*.toml", "nbs/**/*.csv", "nbs/**/*.toml"]
_INPUTS += ["studies/*.py", "tools/execute.py", "tools/reference.py"]
_SETUP = """
%matplotlib inline
from matplotlib_inline.backend_inline import set_matplotlib_formats
set_matplotlib_formats(*{formats}, dpi=170)
"""


def _outputs(sources: list[str], formats: tuple[str, ...]) -> list[Any]:
    from execnb.shell import CaptureShell

    shell, outputs = CaptureShell(), []
    shell.run(_SETUP.format(formats=formats))
    for source in sources:
        outputs.append(shell.run(source))
        if shell.exc:
            raise shell.exc
    return outputs


def executed(text: str, formats: tuple[str, ...] = ("png",)) -> dict[str, Any]:
    """A notebook with its outputs, as run in the working directory."""
    notebook = json.loads(text)
    cells = [cell for cell in notebook["cells"] if cell["cell_type"] == "code"]
    sources = ["".join(cell["source"]) for cell in cells]
    content = b"".join(path.read_bytes() for own in _INPUTS for path in sorted(ROOT.glob(own)))
    key = hashlib.sha256(content + f"{sources}{formats}".encode()).hexdigest()
    cached = ROOT / ".quarto" / "executed" / f"{key}.json"
    if not cached.exists():
        with contextlib.redirect_stdout(sys.stderr):
            outputs = _outputs(sources, formats)
        cached.parent.mkdir(parents=True, exist_ok=True)
        cached.write_text(json.dumps(outputs))
    for cell, outputs in zip(cells, json.loads(cached.read_text()), strict=True):
        cell["outputs"] = [out for out in outputs if out.get("name") != "stderr"]  # progress bars
    return notebook


def _run(path: Path) -> None:
    os.chdir(path.parent)
    try:
        executed(path.read_text(encoding="utf-8"))
    except Exception as error:
        raise RuntimeError(f"{path} failed") from error


if __name__ == "__main__":
    from concurrent.futures import ProcessPoolExecutor

    with ProcessPoolExecutor(max_tasks_per_child=1) as pool:
        list(pool.map(_run, sorted(ROOT.glob("nbs/**/[!.]*.ipynb"))))
