"""Join the chapter's notebooks into one document for Quarto, and save each figure."""

import base64
import contextlib
import json
import re
import shutil
from typing import Any

from tools.execute import ROOT, executed

SOURCE, OUTPUT = ROOT / "nbs" / "chapter", ROOT / "output" / "chapter"
_README_FIGURE = ROOT / "nbs" / "images" / "coverage-sweep.png"
_FRONT = """---
title: What can be recovered from an evacuation, and what a wrong model costs
author: The iohmm-evac developers
abstract: |
  An input-output hidden Markov model can infer the unseen stages of a hurricane evacuation from
  noisy signals. We test on a simulated storm whether to believe it. When the model is right, it
  recovers most states and its intervals cover. When it ignores peers, congestion and time on the
  road, a few transition coefficients are biased, and more data make their intervals worse. The
  residual checks detect only the last of these omissions. The model still says that earlier
  orders help, but it understates by how much. Score tests against named alternatives find the
  peer effect from the data alone, and a model that allows for it recovers the answer.
bibliography: references.bib
citeproc: true
link-citations: true
number-sections: true
toc: true
toc-depth: 1
papersize: a4
fontsize: 10.5pt
tbl-colwidths: false
margin: {x: 2.4cm, y: 2.6cm}
execute: {enabled: false, echo: false}
include-in-header:
  text: |
    #show table: set text(size: 8.5pt, hyphenate: false)
    #show table: set par(justify: false)
    #show table.cell.where(y: 0): strong
    #show figure.caption: set text(size: 9.5pt)
    #set table(inset: 4pt)
---
"""


def _as_section(text: str, name: str) -> str:
    """Markdown of a page, with links to the chapter's other pages turned into references."""
    text = re.sub(r"\A(# .*)\n\n> .*", rf"\1 {{#sec-{name}}}", text)
    text = re.sub(r"\[[^\]]*\]\(\d-([a-z]+)\.ipynb\)", r"@sec-\1", text)
    return re.sub(r"\[([^\]]*)\]\(\.\./[^)]*\)", r"\1", text)


def _save_figure(cell: dict[str, Any]) -> None:
    label = re.search(r"#\| label: fig-(\S+)", "".join(cell["source"]))
    for output in cell["outputs"] if label else ():
        data = output.get("data", {})
        if label and "image/png" in data:
            path = OUTPUT / "figures" / label[1]
            path.with_suffix(".png").write_bytes(base64.b64decode(data["image/png"]))
            path.with_suffix(".pdf").write_bytes(base64.b64decode(data.pop("application/pdf")))


def main() -> None:
    (OUTPUT / "figures").mkdir(parents=True, exist_ok=True)
    cells: list[dict[str, Any]] = [{"cell_type": "raw", "metadata": {}, "source": [_FRONT]}]
    for path in sorted(SOURCE.glob("*.ipynb")):
        print(path.name)
        with contextlib.chdir(SOURCE):
            notebook = executed(path.read_text(encoding="utf-8"), ("png", "pdf"))
        for cell in notebook["cells"]:
            if cell["cell_type"] == "markdown":
                text = _as_section("".join(cell["source"]), path.stem.partition("-")[2])
                cell["source"] = text.splitlines(True)
            else:
                _save_figure(cell)
            cells.append(cell | {"id": f"cell{len(cells)}"})
    cells.append(
        {"cell_type": "markdown", "metadata": {}, "source": ["# References {.unnumbered}"]}
    )
    (OUTPUT / "chapter.ipynb").write_text(json.dumps(notebook | {"cells": cells}))
    (OUTPUT / "_quarto.yml").write_text("project:\n  type: default\n")  # not a page of the site
    shutil.copy(SOURCE / "references.bib", OUTPUT)
    shutil.copy(OUTPUT / "figures" / _README_FIGURE.name, _README_FIGURE)


if __name__ == "__main__":
    main()
