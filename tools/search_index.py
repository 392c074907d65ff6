"""After Quarto: index the site by rows too, since a section can be many screens of a phone."""

import copy
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bs4 import BeautifulSoup, Tag

SITE = Path(__file__).resolve().parents[1] / "_site"
_ROWS = "table.prose tbody tr, section > ul > li, main > ul > li"


def _words(element: Tag) -> str:
    """Its own text, without that of the sections within it."""
    own = copy.copy(element)
    for inner in own.select("section, .notebook-link, .quarto-page-breadcrumbs"):
        inner.extract()
    return " ".join(own.get_text().split())


def name_rows(soup: BeautifulSoup) -> None:
    """Give each row of a table of sentences, and each point of a list, an id to land on."""
    for number, row in enumerate(soup.main.select(_ROWS)):
        label = row.select_one("td:first-child span[id]")
        row["id"] = label.attrs.pop("id") if label else row.get("id", f"row-{number}")


def entries(soup: BeautifulSoup, href: str, crumbs: list[str]) -> Iterator[dict[str, Any]]:
    """One for the top of a page, one for each section, and one for each row."""
    title = soup.select_one("h1.title").get_text().strip()

    def entry(link: str, heading: str, element: Tag) -> dict[str, Any]:
        place = {"objectID": link, "href": link, "title": title, "crumbs": crumbs}
        return place | {"section": heading.strip(), "text": _words(element)}

    yield entry(href, "", soup.main)
    for section in soup.main.select("section[id]"):
        if heading := section.find(["h1", "h2", "h3", "h4"], recursive=False):
            yield entry(f"{href}#{section['id']}", heading.get_text(), section)
    for row in soup.main.select(_ROWS):
        label = row.td or row.strong
        heading = (label or row.find_previous(["h1", "h2", "h3"])).get_text()
        section = row.find_parent("section")
        within = f"{href}#{section['id']}" if section else href
        yield entry(f"{href}#{row['id']}", heading, row) | {"within": within, "named": bool(label)}


def main() -> None:
    index = SITE / "search.json"
    crumbs = {entry["href"]: entry.get("crumbs", []) for entry in json.loads(index.read_bytes())}
    found = []
    for page in [SITE / "index.html", *sorted(SITE.glob("nbs/**/*.html"))]:
        soup = BeautifulSoup(page.read_text(encoding="utf-8"), "html.parser")
        name_rows(soup)
        page.write_text(str(soup), encoding="utf-8")
        href = page.relative_to(SITE).as_posix()
        found += entries(soup, href, crumbs.get(href, []))
    index.write_text(json.dumps(found))


if __name__ == "__main__":
    main()
