"""Write the reference's page of warnings from the package's catalogue."""

from itertools import groupby
from pathlib import Path

from iohmm_evac.common.warnings import catalogue

PAGE = Path(__file__).resolve().parents[1] / "nbs" / "reference" / "warnings.qmd"
_OPENING = """\
---
# Written by `make export` from iohmm_evac/common/warnings.toml. Edit that file.
title: Warnings
subtitle: What each one means, and what to do
---

A warning comes with a result that needs care, and begins with its name. In Python it is a
`FitWarning`. Those of a fit are also kept in `fit.warnings` and in `fit.toml`.

Each entry of `fit.warnings` is a string with three attributes: its `name`, its `subjects` (the
columns, states or parameters concerned), and its `severity`. A *fault* means that the estimates may
not be the best ones. A *note* leaves the numbers as good as they were. Any other is a *caution*.

To silence one, write `warnings.filterwarnings("ignore", "few_clusters:")` in Python, or
`--silence few_clusters` after any command.
"""


def page() -> str:
    lines = [_OPENING]
    for topic, entries in groupby(catalogue().values(), lambda entry: entry.topic):
        lines += [f"## {topic}", "", "| Name | Meaning | What to do |", "|---|---|---|"]
        for entry in entries:
            label = f"[`{entry.name}`]{{#{entry.name}}}"
            if entry.severity != "caution":
                label += f" ({entry.severity})"
            lines.append(f"| {label} | {entry.meaning} | {entry.remedy} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
