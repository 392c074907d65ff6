"""After Quarto: link each page to its notebook, and fit its tables and equations to a phone."""

import re
import shutil
from pathlib import Path

from bs4 import BeautifulSoup, Tag

ROOT = Path(__file__).resolve().parents[1]
SITE = ROOT / "_site"


def _link_notebook(soup: BeautifulSoup, page: Path, notebook: Path) -> None:
    shutil.copy(notebook, page.parent)
    link = soup.new_tag("a", href=notebook.name, download="", string="Download this notebook")
    line = soup.new_tag("p", attrs={"class": "notebook-link"})
    line.extend([link, f", which is {notebook.relative_to(ROOT).as_posix()} in the source."])
    soup.select_one("#title-block-header").append(line)


def _label_cells(table: Tag) -> None:
    """Let a table of sentences be stacked, by giving each cell its column's name."""
    names = [cell.get_text() for cell in table.select("thead th")]
    if names and any(len(cell.get_text().split()) > 6 for cell in table.select("td")):
        table["class"].append("prose")
        for row in table.select("tbody tr"):
            for name, cell in zip(names, row.select("td"), strict=True):
                cell["data-column"] = name


def _let_scroll(soup: BeautifulSoup, wide: Tag) -> None:
    """Put a table or an equation in a box that scrolls. A table's caption stays outside it."""
    kind = "div" if wide.name == "table" else "span"  # an equation is within a paragraph
    box = wide.wrap(soup.new_tag(kind, attrs={"class": "scrolls"}))
    if caption := wide.find("caption"):
        caption.name = "p"
        caption["class"] = "table-caption"
        box.insert_before(caption)


def _keep_arrows_whole(soup: BeautifulSoup) -> None:
    """A browser would break `A->B` after its hyphen. Source code scrolls, and needs no help."""
    for text in soup.main.find_all(string=re.compile("->")):
        if not text.find_parent(class_="sourceCode") and not text.find_parent("math"):
            parts = re.split(r"(\w*->\w*)", text)
            parts[1::2] = [
                soup.new_tag("span", attrs={"class": "move"}, string=part) for part in parts[1::2]
            ]
            text.replace_with(*parts)


def finish(page: Path) -> None:
    soup = BeautifulSoup(page.read_text(encoding="utf-8"), "html.parser")
    if soup.main.has_attr("data-finished"):  # Quarto may have rendered only the other pages
        return
    soup.main["data-finished"] = ""
    if (notebook := ROOT / page.relative_to(SITE).with_suffix(".ipynb")).exists():
        _link_notebook(soup, page, notebook)
    for table in soup.select("main table.table:not(.dataframe)"):
        _label_cells(table)
    for wide in soup.select("main table, main math[display=block]"):
        _let_scroll(soup, wide)
    _keep_arrows_whole(soup)
    page.write_text(str(soup), encoding="utf-8")


if __name__ == "__main__":
    for page in [*SITE.glob("*.html"), *SITE.glob("nbs/**/*.html")]:
        finish(page)
