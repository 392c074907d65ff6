"""Each figure draws the numbers that it was given, and each table writes them."""

import shutil
import subprocess

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from _panels import SWITCH, switching
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats

import iohmm_evac as ie
from iohmm_evac import diagnostics, report
from iohmm_evac.report import tables
from iohmm_evac.report.style import time_axis

TABLE = switching(30)


@pytest.fixture(scope="module")
def fit():
    yield ie.fit(TABLE, SWITCH, starts=2)
    plt.close("all")


def points(ax):
    return np.asarray(ax.collections[-1].get_offsets())


def bars(ax):
    return np.array(ax.collections[0].get_segments())[:, :, 0]


def test_effects():
    table = pd.DataFrame({"from": "A", "to": ["A", "B"], "estimate": [0.7, 0.3]})
    (ax,) = report.plot_effects(table.assign(ci_lower=[0.5, 0.2], ci_upper=[0.8, 0.5])).axes
    assert points(ax)[:, 0].tolist() == [0.7, 0.3] and bars(ax).tolist() == [[0.5, 0.8], [0.2, 0.5]]
    assert [label.get_text() for label in ax.get_yticklabels()] == ["A → A", "A → B"]


def test_coverage():
    table = pd.DataFrame({"name": ["a", "b"], "coverage": [0.95, 0.5], "se_ratio": [1.0, 0.4]})
    left, right = report.plot_coverage(table.assign(n=100, se_ratio_mcse=0.05)).axes
    assert points(left).tolist() == [[0.95, 0], [0.5, 1]]
    assert points(right)[:, 0].tolist() == [1, 0.4]
    wilson = stats.binomtest(50, 100).proportion_ci(2 * stats.norm.cdf(2) - 1, "wilson")
    assert_allclose(bars(left)[1], wilson)


def test_confusion():
    ax = report.plot_state_recovery_confusion([[0.9, 0.1], [0.3, 0.7]], ["a", "b"])
    assert ax.images[0].get_array().tolist() == [[0.9, 0.1], [0.3, 0.7]]
    assert {text.get_text(): text.get_position() for text in ax.texts}["0.10"] == (1, 0)
    assert ax.get_ylabel() == "True state"


def test_parameter_recovery():
    truth, found = (ie.FitParameters.from_values(SWITCH, {"mu[y,S2]": mu}) for mu in (3, 5))
    figure = report.plot_parameter_recovery(diagnostics.parameter_recovery(truth, found))
    (ax,) = (ax for ax in figure.axes if ax.get_title() == "μ, y\nRMSE 1.4")
    marks = [line.get_xydata().tolist() for line in ax.lines if line.get_marker() == "o"]
    assert marks == [[[0, 0]], [[3, 5]]]


def test_trace(fit):
    left, right = report.plot_ll_trace(fit).axes
    drawn = np.concatenate([line.get_ydata() for line in left.lines])
    assert_allclose(drawn, fit.trace["log_likelihood"] - fit.log_likelihood)
    assert_allclose(points(right)[:, 1], -fit.starts["shortfall"])


def test_sequence(fit):
    rows = TABLE.query("id == 4")
    top, _ = report.plot_sequence(fit, TABLE, 4).axes
    assert_allclose(points(top), rows[["t", "y"]])
    colours = pd.Series(map(tuple, top.collections[-1].get_facecolors()))
    assert colours.factorize()[0].tolist() == rows["z"].factorize()[0].tolist()


def test_whatif(fit):
    result = ie.whatif(fit, TABLE, set={"x": 3})
    (left, right), rows = report.plot_whatif(result).axes, result.occupancy.query("label == 'S1'")
    drawn = [line.get_ydata() for line in (*left.lines[:2], right.lines[0])]
    assert_allclose(drawn, rows[["baseline", "changed", "difference"]].T)
    band = right.collections[0].get_paths()[0].vertices[:, 1]
    assert (band.min(), band.max()) == (rows["ci_lower"].min(), rows["ci_upper"].max())


def test_residuals(fit):
    result = ie.diagnose_residuals(fit, TABLE, simulations=2)
    quantiles, lags, means, _ = report.plot_residuals(result).axes
    ends = [stats.norm.ppf(239.5 / 240), result.residuals["y"].max()]
    assert_allclose(quantiles.lines[-1].get_xydata()[-1], ends)
    assert_allclose(
        np.array(lags.collections[1].get_segments())[:, 1, 1], result.autocorrelation["value"]
    )
    assert_allclose(means.lines[0].get_ydata(), TABLE.groupby("t")["y"].mean())


def test_a_saved_figure_is_the_one_given(tmp_path):
    red, _ = plt.figure(figsize=(1, 2), facecolor="red"), plt.figure(facecolor="blue")
    report.save_figure(red, tmp_path / "a.png")
    image = plt.imread(tmp_path / "a.png")
    assert image.shape == (400, 200, 4) and (image == [1, 0, 0, 1]).all()


def test_tables(tmp_path):
    table = pd.DataFrame({"name": ["≥65", "a\rb"], "value": [-1 / 3, 1234.567]})
    for suffix in ("csv", "md", "tex"):
        report.write_table(table, tmp_path / f"a.{suffix}")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "a.csv"), table, check_exact=True)
    assert "| ≥65 | -0.3333 |\n| a b | 1234.57 |" in (tmp_path / "a.md").read_text("utf-8")
    assert r"$\geq$65 & $-$0.3333 \\" in (tmp_path / "a.tex").read_text("utf-8")
    with pytest.warns(ie.FitWarning, match="latex_characters: .*'京'"):
        report.write_table(pd.DataFrame({"city": ["東京"]}), tmp_path / "a.tex")
    assert "東京" in (tmp_path / "a.tex").read_text("utf-8")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.filterwarnings("error::iohmm_evac.FitWarning")
def test_every_character_that_brings_no_warning_compiles(tmp_path):
    known = [c for c in map(chr, range(32, 0x3000)) if not tables._UNKNOWN.match(c)]
    names = ["≥65", "Sa\u0303o Tome\u0301", "[x]", "*", *known, *tables._LATEX]
    report.write_table(pd.DataFrame({"name": ["".join(names[4:]), *names[:4]]}), tmp_path / "t.tex")
    document = (
        r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{t}\end{document}"
    )
    (tmp_path / "a.tex").write_text(document)
    command = ["pdflatex", "-interaction=nonstopmode", "a.tex"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert result.returncode == 0, result.stdout[-2_000:]


def test_an_axis_of_dates_is_on_the_datas_own_clock():
    times = pd.Series(pd.date_range("2030-09-03 09:00", periods=120, freq="h", tz="Asia/Tokyo"))
    ax = Figure().subplots()
    ax.plot(times, range(120))
    time_axis(ax, times, "time")
    tick = ax.get_xticklabels()[1]
    moment = pd.Timestamp(tick.get_position()[0], unit="D", tz="Asia/Tokyo")
    assert moment.hour == 0 and tick.get_text() == f"{moment.day:02}"
