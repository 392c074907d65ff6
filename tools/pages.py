"""Quarto's notebook filter: what a reader sees of a notebook."""

import json
import re
import sys
from typing import Any

_FOLDED = re.compile(r"#\| *(?:exporti?|hide)\n")
_FOR_NBDEV = re.compile(r"^#\| (?:exports|notest)\n", re.M)
_IMPORTS = re.compile(r"(?:(?:from |import |[ )]).*\n|\n)*")
_SECTIONS = re.compile(r'\n\n +(?:Parameters|Returns)\n +-+\n.*?\n( +""")', re.S)


def _brief(code: str) -> str:
    """Code whose functions leave their arguments and examples to the Python reference."""
    return re.sub(r'(""".+)\n +"""', r'\1"""', _SECTIONS.sub(r"\n\1", code))


def _folded(code: str) -> str:
    summary = "Imports" if _IMPORTS.fullmatch(code + "\n") else "Supporting code"
    return f'#| code-fold: true\n#| code-summary: "{summary}"\n{code}'


def for_readers(notebook: dict[str, Any]) -> dict[str, Any]:
    """The notebook without nbdev's directives. Neighbouring hidden cells share one fold."""
    cells, fold = [], list[str]()
    for cell in notebook["cells"]:
        source = "".join(cell["source"])
        if source.startswith("#| default_exp"):
            continue
        if hidden := _FOLDED.match(source):
            if fold:
                cells.pop()
            fold.append(source[hidden.end() :])
            source, cell["outputs"] = _folded("\n\n".join(fold)), []
        else:
            source = _FOR_NBDEV.sub("", source)
            fold = []
        source = _brief(source) if cell["cell_type"] == "code" else source
        cells.append(cell | {"source": source.splitlines(True)})
    for data in (out.get("data", {}) for cell in cells for out in cell.get("outputs", ())):
        if "text/html" in data:  # for an HTML output, Quarto would load scripts from the web
            html = "".join(data.pop("text/html"))
            data["text/markdown"] = f"```{{=html}}\n{html}\n```\n".splitlines(True)
    return notebook | {"cells": cells}


def as_page(notebook: dict[str, Any]) -> dict[str, Any]:
    """The notebook with its heading and opening question turned into Quarto's front matter."""
    title, question, rest = "".join(notebook["cells"][0]["source"]).split("\n\n", 2)
    matter = {"title": title.removeprefix("# "), "subtitle": question.removeprefix("> ")}
    header = "".join(f"{key}: {json.dumps(value)}\n" for key, value in matter.items())
    notebook["cells"][0]["source"] = rest.splitlines(True)
    front = {"cell_type": "raw", "id": "front", "metadata": {}, "source": [f"---\n{header}---\n"]}
    notebook["cells"].insert(0, front)
    return notebook


if __name__ == "__main__":
    from pathlib import Path

    sys.path[0] = str(Path(__file__).resolve().parents[1])  # Quarto runs this file as a script
    from tools.execute import executed
    from tools.numbering import number_page

    notebook = executed(sys.stdin.buffer.read().decode())
    print(json.dumps(as_page(number_page(for_readers(notebook)))))
