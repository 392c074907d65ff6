"""The page of `check`, in a real browser. It needs Chromium on the PATH."""

import subprocess
import sys

import pytest
from _faults import faulty

import iohmm_evac as ie

STATES = ["<script>document.title='ran'</script>", "$5 & café $6"]
OUTPUT, INPUT, GROUP = "<img src=http://localhost/a.png>", "a_very_long_name_" * 3, "</p><b>"


STATUSES = {
    None: {"holds"},
    "curvature": {"holds", "shifts"},
    "candidates": {"holds", "fails"},
    "dwell": {"untested"},  # for lack of time
}


@pytest.fixture(scope="module", params=STATUSES)
def checked(request, tmp_path_factory):
    table = faulty(request.param)
    if request.param == "candidates":
        table = table.eval("x = other + 0.7 * sin(id * 20 + t)")
    table = table.rename(columns={"y": OUTPUT, "x": INPUT, "county": GROUP})
    model = ie.Model(
        STATES, id="id", time="t", transitions={"inputs": [INPUT]}, emissions={OUTPUT: "gaussian"}
    )
    path = tmp_path_factory.mktemp("page") / "report.html"
    options = {
        "replications": 30,
        "workers": 1,
        "budget": 1e-9 if request.param == "dwell" else 600,
    }
    options |= {"group": GROUP, "candidates": ["other"], "title": "<b>Lamps"}
    found = ie.check(ie.fit(table, model), table, output=path, **options)
    assert set(found.claims["status"]) == STATUSES[request.param]
    return found, path


@pytest.mark.parametrize("width", [1280, 360])
def test_the_page(browser, checked, width):
    (found, path), requests, errors = checked, [], []
    page = browser.new_page(viewport={"width": width, "height": 700})
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: errors.append(message.text))
    page.goto(path.as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert not errors and page.locator("script, b, link, a").count() == 0

    assert page.inner_text("h1") == found.headline and page.locator("h1").bounding_box()["y"] < 100
    assert page.title() == page.inner_text("#study") == "<b>Lamps"
    assert page.locator("#states strong").all_inner_texts() == STATES
    shown = page.locator("article").evaluate_all("all => all.map(one => one.className)")
    assert sorted(shown) == sorted(found.claims["status"]) and shown[0] == min(
        shown, key=["fails", "shifts", "untested", "holds"].index
    )
    for sentence in page.locator("article p").all_text_contents():
        assert sentence.startswith("Report ") and sentence in str(found)
    assert {*found.notes, *found.next_steps} <= set(page.locator("li").all_text_contents())
    assert page.locator("pre").count() == (found.mended is not found.fit)

    page.locator("details").evaluate_all("all => all.forEach(one => one.open = true)")
    names = page.locator("#estimates td:first-child").all_inner_texts()
    assert names == [*found.fit.summary()["name"]]
    edges = page.locator("td").evaluate_all("all => all.map(c => c.getBoundingClientRect().right)")
    assert max(edges) <= width
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    images = page.evaluate("[...document.images].map(i => [i.naturalWidth, i.width, i.alt.length])")
    assert len(images) == len(found.claims) + 3
    assert all(natural > 0 and 250 < shown <= width and alt for natural, shown, alt in images)
    policy = page.get_attribute("meta[http-equiv=Content-Security-Policy]", "content")
    assert policy == "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def test_only_writing_a_page_loads_its_libraries():
    code = "import sys, iohmm_evac.cli.commands; iohmm_evac.check; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "iohmm_evac.workflows.check" in loaded
    assert not {"jinja2", "matplotlib"} & set(loaded)
