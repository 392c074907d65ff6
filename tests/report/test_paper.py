"""What a paper prints: the states' distributions, their means, and the table of estimates."""

import shutil
import subprocess
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from _panels import by_name
from numpy.testing import assert_allclose
from scipy import stats

import iohmm_evac as ie
from iohmm_evac import report

MODEL = ie.Model(
    ["at_home", "50% gone"],
    id="id",
    known="seen",
    transitions={"allowed": ["at_home->50% gone"], "inputs": ["x"]},
    emissions={"km": "gaussian", "calls": {"family": "poisson", "inputs": ["x"]}},
)
HOME, GONE = MODEL.states


@pytest.fixture(scope="module")
def table():
    values = {f"alpha[{HOME}->{GONE}]": -2, f"beta[{HOME}->{GONE},x]": 1, f"mu[km,{GONE}]": 4}
    values |= {f"slope[calls,{GONE},x]": 0.5, f"pi[{HOME}]": 1.0, f"pi[{GONE}]": 0.0}
    x = np.random.default_rng(0).normal(size=2_000)
    plan = pd.DataFrame({"id": np.arange(2_000) // 10, "x": x})
    return ie.sample(ie.FitParameters.from_values(MODEL, values), plan)


@pytest.fixture(scope="module")
def fit(table):
    yield ie.fit(table, MODEL, tolerance=1e-11)
    plt.close("all")


@pytest.fixture(scope="module")
def regression(table):
    gone = table[table["seen"] == GONE]
    return sm.GLM(gone["calls"], sm.add_constant(gone["x"]), sm.families.Poisson()).fit()


def test_each_states_curve_is_its_density_times_its_share(fit, table):
    lines = report.plot_outputs(fit, table).axes[0].lines
    for line, state in zip(lines, MODEL.states, strict=False):
        km = table["km"][table["seen"] == state]
        density = stats.norm.pdf(line.get_xdata(), km.mean(), km.std(ddof=0))
        assert_allclose(line.get_ydata(), density * len(km) / len(table), atol=1e-3)
    assert_allclose(lines[2].get_ydata(), lines[0].get_ydata() + lines[1].get_ydata())


def test_a_skewed_measurement_is_drawn_on_a_log_axis():
    logs = np.random.default_rng(0).normal(0, 1, 500)
    table = pd.DataFrame({"km": 10**logs})
    (ax,) = report.plot_outputs(
        ie.fit(table, ie.Model(1, emissions={"km": "lognormal"})), table
    ).axes
    x, y = ax.lines[0].get_data()
    assert ax.get_xscale() == "log"
    assert_allclose(y, stats.norm.pdf(np.log10(x), logs.mean(), logs.std()), atol=1e-3)
    areas = [bar.get_height() * np.log10(1 + bar.get_width() / bar.get_x()) for bar in ax.patches]
    assert sum(areas) == pytest.approx(1, abs=0.005)


def test_a_mean_and_its_band_are_the_regressions(fit, table, regression):
    ours = ie.output_curves(fit, table, "x", points=5, level=0.9).query("state == @GONE")
    theirs = regression.get_prediction(sm.add_constant(ours["x"])).summary_frame(alpha=0.1)
    assert_allclose(ours[["estimate", "se", "ci_lower", "ci_upper"]], theirs, rtol=1e-3)
    (ax,) = report.plot_outputs(fit, table, over="x", points=5).axes
    assert_allclose(ax.lines[1].get_ydata(), theirs["mean"], rtol=1e-3)


def test_an_outputs_effect_is_the_mean_derivative_over_all_the_rows(fit, table, regression):
    ours = ie.marginal_effects(fit, table).query("state == @GONE")
    means, slope = regression.predict(sm.add_constant(table["x"])), regression.params["x"]
    gradient = np.array([slope * means.mean(), (means * (1 + slope * table["x"])).mean()])
    assert ours["estimate"].item() == pytest.approx(slope * means.mean(), rel=1e-5)
    se = np.sqrt(gradient @ regression.cov_params() @ gradient)
    assert ours["se"].item() == pytest.approx(se, rel=0.05)  # it is from a thousand of the rows


def test_an_absorbing_state_has_no_long_run_panel(fit, table):
    titles = [
        ax.get_title("left") + ax.get_title()
        for ax in report.plot_curves(ie.curves(fit, table, "x")).axes
    ]
    assert len(titles) == 1 and HOME in titles[0]


def test_the_table_has_each_estimate_in_its_states_column_and_its_error_beneath(fit, table):
    paper, estimates = report.table(fit), by_name(fit)
    rows = paper.iloc[:, 0].tolist()
    for section, name in {
        "km (Gaussian)": f"mu[km,{GONE}]",
        "Moves: Effect of x (log odds)": f"beta[{HOME}->{GONE},x]",
    }.items():
        value, error = paper[GONE][rows.index(section) + 1 :][:2]
        estimate, se = estimates.loc[name, ["estimate", "se"]]
        assert abs(float(value) - estimate) < se / 10 > abs(float(error.strip("()")) - se)
    assert paper[GONE].tolist()[-2:] == ["0", "(boundary)"]
    assert "2,000 observed rows in 200 sequences" in paper.attrs["note"]
    assert f"{-fit.log_likelihood:,.2f}" in paper.attrs["note"]


def test_a_small_p_and_a_boundary_are_printed_as_a_reader_expects(fit, tmp_path):
    report.write_table(fit.summary(tests=True), tmp_path / "t.tex")
    lines = (tmp_path / "t.tex").read_text("utf-8").splitlines()
    assert r"\textless{}0.001" in next(line for line in lines if line.startswith("beta"))
    assert next(line for line in lines if line.startswith("pi[50")).split(" & ")[1] == "0"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_commands_files_compile(fit, table, run):
    table.to_csv("a.csv", index=False)
    ie.save_fit(fit, "with_x")
    ie.save_fit(ie.fit(table, MODEL.replace(transitions={})), "plain")
    assert run("report table --fit with_x --fit plain --output t.tex")[0] == 0
    assert run("report outputs --fit with_x --input a.csv --over x --output f.pdf")[0] == 0
    Path("a.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}"
        r"\begin{document}\input{t}\includegraphics{f}\end{document}"
    )
    result = subprocess.run(["pdflatex", "-interaction=nonstopmode", "a.tex"], capture_output=True)
    assert result.returncode == 0, result.stdout[-2_000:]
    assert r"\multicolumn{2}{c}{with\_x}" in Path("t.tex").read_text("utf-8")


@pytest.mark.parametrize("term", ["year", "smooth(year)"])
def test_a_states_mean_is_given_where_the_data_are(term):
    years = np.tile(np.arange(1980, 2005), 40)
    y = 2 - 0.07 * (years - 1992) + np.random.default_rng(0).normal(0, 0.1, len(years))
    rows = pd.DataFrame({"id": np.arange(1_000) // 25, "year": years, "y": y})
    model = ie.Model(1, id="id", emissions={"y": {"family": "gaussian", "inputs": [term]}})
    cells = dict(report.table(ie.fit(rows, model)).to_numpy())
    assert float(cells["Mean at mean inputs"]) == pytest.approx(2, abs=0.015)
    if term == "year":
        assert float(cells["Mean at inputs of 0"]) == pytest.approx(2 + 0.07 * 1992, abs=3)
    else:
        assert "Mean at inputs of 0" not in cells


@pytest.mark.filterwarnings("ignore:separation")
@pytest.mark.parametrize("origin", [0, 2_000, -2_000])
def test_a_move_that_never_happens_has_no_infinite_coefficient(table, origin):
    both_ways = MODEL.replace(transitions={"inputs": ["x"]})
    paper = report.table(ie.fit(table.assign(x=origin + table["x"] / 100), both_ways))
    backward = np.flatnonzero(paper.iloc[:, 0] == f"From {GONE}")
    chance, intercept, slope = (paper[HOME][row : row + 2].tolist() for row in backward)
    assert chance == ["0", "(boundary)"]
    assert intercept == slope == ["", "(separated)"]
