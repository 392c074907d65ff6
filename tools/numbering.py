"""Number the chapter's pages on the site as the PDF does.

Quarto starts every page of a site at 1, and cannot refer from one to another. So the numbers are
counted here over the whole chapter, and written into each page as plain text and links.
"""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

SOURCE = Path(__file__).resolve().parents[1] / "nbs" / "chapter"
_WORDS = {"sec": "Section", "fig": "Figure", "tbl": "Table", "eq": "Equation"}
_DEFINED = re.compile(r"(?:#\| label: |\{#)((?:fig|tbl|eq)-[\w-]+)")


def section_label(path: Path) -> str:
    """`03-storms.ipynb` is `sec-storms`."""
    return f"sec-{path.stem.partition('-')[2]}"


def _sources(path: Path) -> list[str]:
    return ["".join(cell["source"]) for cell in json.loads(path.read_bytes())["cells"]]


def numbers() -> dict[str, tuple[int, Path]]:
    """Each label's number and page."""
    found, counts = {}, Counter[str]()
    for path in sorted(SOURCE.glob("*.ipynb")):
        for label in [section_label(path), *_DEFINED.findall("\n".join(_sources(path)))]:
            counts[kind := label.partition("-")[0]] += 1
            found[label] = counts[kind], path
    return found


def _numbered(text: str, known: dict[str, tuple[int, Path]]) -> str:
    def link(match: re.Match[str]) -> str:
        number, path = known[match[0][1:]]
        prefix = "cell-" * (match[1] == "fig")  # a figure that can be enlarged has no id of its own
        anchor = "" if match[1] == "sec" else f"#{prefix}the-{match[0][1:]}"
        return f"[{_WORDS[match[1]]}\N{NO-BREAK SPACE}{number}]({path.name}{anchor})"

    def caption(match: re.Match[str]) -> str:
        title = f"{_WORDS[match[2]]} {known[match[1]][0]}"
        return f'#| label: the-{match[1]}\n#| {match[2]}-cap: "{title}: '

    def equation(match: re.Match[str]) -> str:
        return f"[$${match[1]} \\qquad ({known[match[2]][0]})$$]{{#the-{match[2]}}}"

    text = re.sub(r"@(sec|fig|tbl|eq)-\w+(?:-\w+)*", link, text)
    text = re.sub(r'#\| label: ((fig|tbl)-\S+)\n#\| \2-cap: "', caption, text)
    return re.sub(r"\$\$([^$]+)\$\$ \{#(eq-[\w-]+)\}", equation, text)


def number_page(notebook: dict[str, Any]) -> dict[str, Any]:
    """An executed notebook with the chapter's numbers, if it is one of the chapter's pages."""
    known, opening = numbers(), "".join(notebook["cells"][0]["source"])
    own = [n for key, (n, path) in known.items() if "sec-" in key and _sources(path)[0] == opening]
    if not own:
        return notebook
    parts = iter(range(1, 100))
    for cell in notebook["cells"]:
        text = _numbered("".join(cell["source"]), known)
        if cell["cell_type"] == "markdown":
            text = re.sub(r"\A# ", f"# {own[0]} ", text)
            text = re.sub(r"^## ", lambda _: f"## {own[0]}.{next(parts)} ", text, flags=re.M)
        cell["source"] = text.splitlines(True)
        for data in (output.get("data", {}) for output in cell.get("outputs", ())):
            if "text/markdown" in data:
                data["text/markdown"] = _numbered("".join(data["text/markdown"]), known).splitlines(
                    True
                )
    return notebook
