"""The rendered site, as files and in a real browser. Run `make docs`, then `make test-site`."""

import re
import subprocess
import sys
import threading
from functools import cache, partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect

from tools.finish import ROOT, SITE
from tools.reference import anchor, public

pytestmark = pytest.mark.site
SOURCES = [ROOT / "index.qmd", *ROOT.glob("nbs/**/*.qmd"), *ROOT.glob("nbs/**/[!.]*.ipynb")]
PAGES = {SITE / source.relative_to(ROOT).with_suffix(".html"): source for source in SOURCES}
LESSONS = [f"diagnostics/{name}" for name in ("decoding", "alignment", "recovery", "metrics")]
LESSONS += ["report/reports"]
LEAKS = r"#\| *(?:default_exp|export|hide|echo|label|fig-|code-)|\?@[a-z]+-|quarto-unresolved-ref"
DESKTOP, PHONE = 1280, 360


def soup(page):
    return BeautifulSoup(page.read_text(encoding="utf-8"), "html.parser")


@cache
def ids(page):
    return set(re.findall(r'\bid="([^"]+)"', page.read_text(encoding="utf-8")))


def faults(page):
    whole = soup(page)
    yield from (f"remote {own['src']}" for own in whole.select("[src^=http]"))
    # A sentence may name a directive, as inline code.
    yield from re.findall(LEAKS, re.sub(r"(?<!<pre>)<code>[^<\n]*</code>", "", str(whole.main)))
    for image in whole.main.select("img"):
        if len(image.get("alt", "")) < 20 or not image.find_parent("a", class_="lightbox"):
            yield f"{image['src']} has no alt text, or cannot be enlarged"
    if page.name != "index.html":  # it is the same on every page, and has most of the links
        whole.find(id="quarto-sidebar").extract()
    for element in whole.select("[href], [src]"):
        parts = urlsplit(link := element.get("href") or element.get("src") or "")
        target = (page.parent / unquote(parts.path)).resolve() if parts.path else page
        if parts.scheme:
            continue
        if not target.exists() or (target.suffix == ".ipynb") != element.has_attr("download"):
            yield f"broken link {link}"
        elif parts.fragment and parts.fragment not in ids(target):
            yield f"broken anchor {link}"


def test_links_and_images_are_whole_and_nothing_leaks():
    assert [f"{page.name}: {fault}" for page in PAGES for fault in faults(page)] == []


def test_each_page_links_to_its_notebook():
    for page, source in PAGES.items():
        if source.suffix == ".ipynb":
            (link,) = re.findall(r'<a download="" href="(.*?)"', page.read_text(encoding="utf-8"))
            assert (page.parent / link).read_bytes() == source.read_bytes()


def test_every_public_name_has_an_anchor():
    assert set(map(anchor, public())) <= ids(SITE / "nbs/reference/python.html")


@pytest.mark.parametrize("name", [*LESSONS, "guide/first-fit", "guide/paper"])
def test_code_copied_from_a_page_runs(name, tmp_path):
    blocks = soup(SITE / f"nbs/{name}.html").select("pre.python")
    (script := Path(tmp_path / "copied.py")).write_text("\n".join(b.get_text() for b in blocks))
    assert len(blocks) > 3
    subprocess.run([sys.executable, script], cwd=tmp_path, check=True)


@pytest.fixture(scope="module")
def address():
    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *details):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=SITE)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(params=[DESKTOP, PHONE])
def tab(request, browser):
    with browser.new_page(viewport={"width": request.param, "height": 800}) as page:
        yield page


def hits(tab, phrase):
    """Paste a phrase into the search box, and return the links to the results."""
    if tab.viewport_size["width"] == PHONE:
        tab.locator(".quarto-search-button").click()
    tab.locator("input.aa-Input:visible").fill(phrase)
    links = tab.locator(".aa-Item a.search-result-link:visible")
    expect(links.first).to_be_visible(timeout=60_000)
    return links


ANSWERS = {  # what is typed; the section that answers it; what that shows in Python and the shell
    "cluster-robust standard errors": ("cluster-robust-standard-errors", "cluster=", "--cluster"),
    "robust standard errors": ("robust-standard-errors", 'se="sandwich"', "--se sandwich"),
    "missing data": ("missing-data", 'gaps = "fill"', "iohmm-evac fit"),
    "confidence interval": ("confidence-intervals", "fit.summary(", "fit-summary"),
    "standard errors clustered": ("cluster-robust-standard-errors", "ie.fit(", "iohmm-evac fit"),
    "clustered SEs": ("cluster-robust-standard-errors", "cluster=", "--cluster"),
    "suppress a warning": ("silence-a-warning", "filterwarnings", "--silence"),
    "zero-inflated": ("count-data-overdispersion-and-zero-inflation", "zeros = true", "--model"),
    "random effects": ("random-effects-and-latent-classes", "random.outputs", "iohmm-evac fit"),
}


@pytest.mark.parametrize("phrase", ANSWERS)
def test_a_search_leads_to_its_answer_in_three_hits(tab, address, phrase):
    section, *shown = ANSWERS[phrase]
    tab.goto(address)
    first = hits(tab, phrase).all()[:3]
    (answer,) = (link for link in first if link.get_attribute("href").endswith(f"#{section}"))
    answer.click()
    expect(tab.locator(f"#{section} h2")).to_be_in_viewport()
    assert all(text in tab.inner_text(f"#{section}") for text in shown)


SEPARATION = "separation: beta[S1->S2,x] cannot be estimated, because an event always or never"
LANDINGS = {  # what is typed, and the page and element that it must bring into view
    "FitWarning: separation": ("warnings", "#separation"),
    f"C:\\study\\fit.py:12: FitWarning: {SEPARATION}": ("warnings", "#separation"),
    f"warning: {SEPARATION}": ("warnings", "#separation"),
    "FitWarning: separ": ("warnings", "#separation"),
    "few_folds": ("warnings", "#few_folds"),
    "tutorial": ("first-fit", "h1.title"),
    "getting started": ("first-fit", "h1.title"),
    "exit status": ("commands", "li:has-text('The exit status is')"),
}


@pytest.mark.parametrize("phrase", LANDINGS)
def test_a_hit_lands_on_its_row(tab, address, phrase):
    page, element = LANDINGS[phrase]
    tab.goto(address)
    first = hits(tab, phrase).all()[:3]
    next(link for link in first if f"/{page}.html" in link.get_attribute("href")).click()
    tab.wait_for_url(f"**/{page}.html*")
    expect(tab.locator(f"{element}:visible")).to_be_in_viewport(ratio=0.9)


def test_the_sidebars_sections_open_from_the_keyboard(browser, address):
    with browser.new_page(viewport={"width": DESKTOP, "height": 800}) as tab:
        tab.goto(address)
        sidebar = tab.locator("#quarto-sidebar")
        sidebar.get_by_role("link", name="How do I").focus()
        inside = sidebar.locator("a[href$='clinic.html']")
        expect(inside).to_be_hidden()
        tab.keyboard.press("Tab")
        tab.keyboard.press("Enter")
        expect(inside).to_be_visible()
        expect(tab.locator(".collapsing")).to_have_count(0)
        tab.keyboard.press("Space")
        expect(inside).to_be_hidden()


def test_the_site_holds_nothing_else():
    expected = "CITATION.cff LICENSE index.html nbs search.json site site_libs"
    assert sorted(path.name for path in SITE.iterdir()) == expected.split()


def test_the_manual_ranks_above_the_internals(tab, address):
    tab.goto(address + "nbs/tour.html")
    found = [link.get_attribute("href") for link in hits(tab, "quadrature").all()]
    in_manual = [bool(re.search("/(guide|reference)/", link)) for link in found]
    assert in_manual[0] and not in_manual[-1] and in_manual == sorted(in_manual, reverse=True)


def test_the_maths_font_is_shipped_and_a_figure_enlarges(tab, address):
    tab.goto(address + "nbs/diagnostics/decoding.html")
    loaded = "document.fonts.ready.then(all => [...all].filter(f => f.status == 'loaded'))"
    assert "Site Math" in tab.evaluate(loaded + ".then(fonts => fonts.map(f => f.family))")
    tab.locator("main img").first.click()
    expect(tab.locator(".gslide-image img")).to_be_visible()


MISFITS = """() => {
  const width = document.documentElement.clientWidth;
  const all = (selector) => [...document.querySelectorAll(`main :is(${selector})`)];
  const text = (kind) => (element) => `${kind}: ${element.innerText.slice(0, 40)}`;
  const lines = (element) => new Set([...element.getClientRects()].map((box) => box.top)).size;
  const scrolls = (element) => element.scrollWidth > element.clientWidth + 1;
  const overhangs = (element) => element.getBoundingClientRect().right > width;
  return [
    ...[document.documentElement].filter(scrolls).map(text("scrolls sideways")),
    ...all(".move").filter((move) => lines(move) > 1).map(text("a broken arrow")),
    ...all("caption, figcaption, .table-caption").filter(overhangs).map(text("a wide caption")),
    ...all(".scrolls:has(> table.prose)").filter(scrolls).map(text("sentences that scroll")),
  ];
}"""


def test_no_page_scrolls_sideways_and_captions_and_arrows_fit(tab, address):
    misfits = []
    for page in PAGES:
        tab.goto(address + page.relative_to(SITE).as_posix())
        misfits += [f"{page.name}: {misfit}" for misfit in tab.evaluate(MISFITS)]
    assert misfits == []
