"""Join the chapter's notebooks into one document for Quarto, and save each figure."""

import base64
import contextlib
import json
import re
import shutil
from typing import Any

from tools.execute import ROOT, executed
from tools.numbering import SOURCE, section_label
from tools.pages import for_readers

OUTPUT = ROOT / "output" / "chapter"
_README_FIGURE = ROOT / "nbs" / "images" / "coverage-sweep.png"
_FRONT = """---
title: Can phone records tell a planner what an earlier order would do?
author: The iohmm-evac developers
abstract: |
  An input-output hidden Markov model can infer the unseen stages of a hurricane evacuation, and
  predict the effect of earlier orders. We test such predictions on simulated households, and on
  fifty people in a laboratory game. With a right model and clean signals its intervals cover, and
  it beats a sequential logit on observed departures. Neighbours who follow each other make it
  understate the gain, and households that never leave make it overstate. Fitting the richer
  models that the data point to shows which conclusions survive, and mends the rest. On raw
  positions with commuting, a careful distance rule does as well as the hidden states, an
  allowance for neighbours matters more than either, and the mending warns but does not cure. Under
  Hurricane Irma's real orders and forecasts, a few hundred phones separate the order from the
  threat if each household's zone is known. If only its county is, orders that do nothing seem to
  work. In the game, a logit that respects the shelter's capacity predicts new trials as well as
  any model with hidden stages or peers. But fitted where beds were ample, it is wrong about
  scarce ones, where people left sooner. A check of the data can mend a model, and cannot foresee
  a response to something that never varied.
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


def _as_section(text: str, label: str) -> str:
    """Markdown of a page, with a label on its heading and no links to the rest of the site."""
    text = re.sub(r"\A(# .*)\n\n> .*", rf"\1 {{#{label}}}", text)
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
            notebook = for_readers(executed(path.read_text(encoding="utf-8"), ("png", "pdf")))
        for cell in notebook["cells"]:
            if cell["cell_type"] == "markdown":
                text = _as_section("".join(cell["source"]), section_label(path))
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
