"""Fail if the site has a broken link or reference, a leaked directive or a remote script."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from tools.execute import ROOT

_LEAKS = r"#\| *(?:default_exp|export|hide|echo|label|fig-cap)|\?@[a-z]+-|quarto-unresolved-ref"


def faults(page: Path) -> Iterator[str]:
    text = page.read_text(encoding="utf-8")
    yield from (
        f"remote script {url}" for url in re.findall(r'<script[^>]* src="(http[^"]+)', text)
    )
    html = re.sub(r"<script.*?</script>", "", text, flags=re.S)
    # A sentence may name a directive, as inline code.
    yield from re.findall(_LEAKS, re.sub(r"(?<!<pre>)<code>[^<\n]*</code>", "", html))
    for link in re.findall(r'(?:href|src)="([^"]+)"', html):
        parts = urlsplit(link)
        target = page.parent / unquote(parts.path) if parts.path else page
        if parts.scheme:
            continue
        if not target.exists() or target.suffix in (".ipynb", ".qmd"):
            yield f"broken link {link}"
        elif parts.fragment and f'id="{parts.fragment}"' not in target.read_text(encoding="utf-8"):
            yield f"broken anchor {link}"


if __name__ == "__main__":
    pages = sorted((ROOT / "_site").rglob("*.html"))
    found = [f"{page.relative_to(ROOT)}: {fault}" for page in pages for fault in faults(page)]
    print(*found, f"{len(pages)} pages, {len(found)} faults", sep="\n")
    sys.exit(bool(found) or not pages)
