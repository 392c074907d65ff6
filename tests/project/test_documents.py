"""Every command and code sample in the README and the plain pages runs, and does what they say."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest
from _claims import CLAIMS
from _samples import run_samples, samples

import iohmm_evac as ie
from iohmm_evac.cli.arguments import COMMANDS
from iohmm_evac.common.warnings import catalogue
from tools import warnings_page
from tools.numbering import number_page
from tools.pages import for_readers

ROOT = Path(__file__).parents[2]
TUTORIAL = [f"nbs/guide/{name}.ipynb" for name in ("first-fit", "believing", "paper")]
QUICK = ["nbs/guide/how-to.qmd", "nbs/guide/clinic.ipynb"]
QUICK += [
    f"nbs/reference/{name}.qmd"
    for name in ("commands", "model-file", "richer-models", "recipe", "scenarios", "other-packages")
]
SLOW = ["README.md", "nbs/reference/claims.qmd", "nbs/reference/cluster.qmd"]


# Any warning fails a sample, except those that the guides explain.
@pytest.mark.filterwarnings(
    "error::iohmm_evac.FitWarning",
    "ignore:survey_design",
    "ignore:extrapolation",
    "ignore:other_faults",
    "ignore:no_home",
)
@pytest.mark.parametrize("page", QUICK + [pytest.param(p, marks=pytest.mark.full) for p in SLOW])
def test_the_samples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert run_samples(ROOT / page)
    printed = " ".join(capsys.readouterr().out.split())
    quoted = "...".join(text for language, _, text in samples(ROOT / page) if language == "text")
    assert [part for part in quoted.split("...") if " ".join(part.split()) not in printed] == []
    if check_claims := CLAIMS.get(Path(page).stem):
        check_claims(" ".join((ROOT / page).read_text("utf-8").split()), printed)


@pytest.mark.filterwarnings("error::iohmm_evac.FitWarning")
def test_the_tutorials_commands_give_what_its_python_does(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for page in TUTORIAL:
        assert run_samples(ROOT / page)
    in_python = pd.read_csv("claims.csv", index_col="claim")["mended"]
    by_command = ie.load_fit("mended").parameters.to_dict()
    assert in_python.to_dict() == pytest.approx(
        {name: by_command[name] for name in in_python.index}
    )
    assert "Loading of the trait" in Path("estimates.tex").read_text("utf-8")


def test_one_version_is_cited():
    assert f"\nversion: {ie.__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
    assert f"Version {ie.__version__}." in (ROOT / "index.qmd").read_text("utf-8")


def test_a_first_model_is_five_lines():
    first = next(text for _, name, text in samples(ROOT / "nbs/guide/how-to.qmd") if name)
    assert len(first.splitlines()) == 5


def test_the_documents_show_every_command():
    shown = "".join(text for page in TUTORIAL + QUICK + SLOW for _, _, text in samples(ROOT / page))
    assert [name for name in COMMANDS if f"iohmm-evac {name} " not in shown] == []


def test_the_catalogue_has_every_warning_and_no_other():
    source = "".join(path.read_text("utf-8") for path in ROOT.glob("iohmm_evac/*/*.py"))
    assert set(re.findall(r'\b(?:warn|Doubt)\(\s*"(\w+)"', source)) == set(catalogue())
    assert {entry.severity for entry in catalogue().values()} == {"note", "caution", "fault"}
    assert warnings_page.PAGE.read_text("utf-8") == warnings_page.page(), "run make export"


def test_quarto_is_left_no_directive_of_nbdev():
    for path in ROOT.glob("nbs/**/[!.]*.ipynb"):
        for cell in for_readers(json.loads(path.read_bytes()))["cells"]:
            assert not re.findall(r"^#\| (?![\w-]+: ).*", "".join(cell["source"]), re.M), path


def test_the_chapters_pages_are_numbered_through():
    page = number_page(json.loads((ROOT / "nbs/chapter/03-storms.ipynb").read_bytes()))
    text = "\n".join("".join(cell["source"]) for cell in page["cells"])
    assert re.findall(r"^#+ ([\d.]+) ", text, re.M) == ["3", "3.1", "3.2", "3.3"]
    assert re.findall(r'-cap: "(\w+ \d+):', text) == ["Table 1", "Table 2", "Table 3", "Figure 1"]
    assert "1](02-model.ipynb#the-eq-moves)" in text and r"\qquad (5)" in text
