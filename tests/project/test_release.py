"""What was written against an earlier release still works. It needs the repository's history."""

import ast
import inspect
import io
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pandas as pd
import pytest
from _samples import run_samples

import iohmm_evac as ie

RECORD = (Path(__file__).parents[1] / "interface.txt").read_text().splitlines()


RELEASES = {"1.0.0": "ad6822f", "1.1.0": "d8e41ec"}


@pytest.fixture(scope="module", params=RELEASES)
def release(request, tmp_path_factory):
    """The released files, in a folder that is named for their version."""
    line = ["git", "archive", RELEASES[request.param]]
    archive = subprocess.run(line, cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode:
        pytest.skip("this copy lacks the released commit")
    folder = tmp_path_factory.mktemp("release") / request.param
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder


def arguments(signature):
    """The positional and the keyword-only arguments, each with its default."""
    found = ast.parse(f"def f({signature}: pass").body[0].args
    defaults = [None] * (len(found.args) - len(found.defaults)) + found.defaults
    return [
        [(a.arg, d and ast.unparse(d)) for a, d in zip(*pair, strict=True)]
        for pair in [(found.args, defaults), (found.kwonlyargs, found.kw_defaults)]
    ]


def test_every_name_remains_and_signatures_gained_only_optional_keywords_at_the_end(release):
    now = dict(line.partition("(")[::2] for line in RECORD)
    for line in (release / "tests/interface.txt").read_text().splitlines():
        name, _, signature = line.partition("(")
        assert name in now
        if signature:
            (positional, keywords), (ours, our_keywords) = map(arguments, (signature, now[name]))
            assert all(
                a == b and before in (None, default)
                for (a, before), (b, default) in zip(positional, ours, strict=True)
            ), name
            if name == "iohmm_evac.select":  # where None stands for the same 10: see the next test
                keywords[0] = ("starts", "None")
            if name == "iohmm_evac.planners_measures":  # and None for "ER" and "SH", if they exist
                keywords = [(keyword, "None") for keyword, _ in keywords]
            assert our_keywords[: len(keywords)] == keywords, name
            assert all(default for _, default in our_keywords), name


def test_selects_starts_follow_the_effort_unless_they_are_given(monkeypatch):
    def stop(layouts, panel, settings, progress):
        raise LookupError(settings.starts)

    monkeypatch.setattr(inspect.getmodule(ie.select), "find_maxima", stop)
    table, model = pd.DataFrame({"y": [1.0, 2, 4]}), ie.Model(1, emissions={"y": "gaussian"})
    for given, starts in [
        ({}, 10),
        ({"effort": "high"}, 30),
        ({"effort": "high", "starts": 10}, 10),
    ]:
        with pytest.raises(LookupError, match=f"^{starts}$"):
            ie.select(table, model, [1], **given)


FIRST_PAGES = ["README.md", "nbs/guide/wages.ipynb"]
FIRST_PAGES += [f"nbs/guide/{name}.qmd" for name in ("command-line", "cluster", "other-packages")]
FIRST_PAGES += [f"nbs/reference/{name}.qmd" for name in ("commands", "model-file")]
LATER_PAGES = [f"nbs/guide/{name}.qmd" for name in ("believing", "clinic", "how-to")]
LATER_PAGES += [f"nbs/reference/{name}.qmd" for name in ("recipe", "richer-models", "scenarios")]
LATER_PAGES += [
    f"nbs/guide/{name}.ipynb"
    for name in ("classes", "continuous", "dwell", "phones", "survey", "track", "trait")
]
PAGES = [("1.0.0", page) for page in FIRST_PAGES]
PAGES += [("1.1.0", page) for page in FIRST_PAGES + LATER_PAGES]
UPGRADE = "iohmm_evac.inference.totals", "iohmm_evac.likelihood.posterior"  # from the changelog


@pytest.mark.full
@pytest.mark.parametrize(("release", "page"), PAGES, indirect=["release"], scope="module")
def test_the_released_pages_run(release, page, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(release / "nbs", tmp_path / "nbs") / "guide")
    upgraded = tmp_path / Path(page).name
    upgraded.write_text((release / page).read_text("utf-8").replace(*UPGRADE), "utf-8")
    assert run_samples(upgraded)


WRITE = """
import iohmm_evac as ie
storm = ie.simulate(households=200)
fit = ie.fit(storm.data, storm.model, cluster="county")
study = ie.validate(fit, storm.data, replications=3, start="truth", workers=1, output="study")
ie.save_simulation(storm, "storm.parquet"), ie.save_fit(fit, "fit")
tables = [storm.data, fit.summary(), fit.covariance(), fit.posterior_states, fit.trace, fit.starts]
for i, table in enumerate([*tables, study.estimates, study.table]):
    table.to_parquet(f"{i}.parquet")
print(ie.__version__, fit.log_likelihood)
"""


@pytest.mark.full
def test_bundles_that_the_release_writes_open_whole(release):
    version, value = subprocess.check_output([sys.executable, "-c", WRITE], cwd=release).split()
    storm, fit = ie.load_simulation(release / "storm.parquet"), ie.load_fit(release / "fit")
    study = ie.load_study(release / "study")
    tables = [storm.data, fit.summary(), fit.covariance(), fit.posterior_states, fit.trace]
    for i, table in enumerate([*tables, fit.starts, study.estimates, study.table]):
        theirs = pd.read_parquet(release / f"{i}.parquet")
        pd.testing.assert_frame_equal(table[theirs.columns], theirs, check_dtype=False)
    assert version.decode() == release.name and fit.log_likelihood == float(value)
    assert ie.score(fit, storm.data)["log_likelihood"].sum() == pytest.approx(float(value))
