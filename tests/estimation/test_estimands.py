"""Every interval takes a level, and stored intervals stay at 95%."""

import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special, stats

import iohmm_evac as ie
from iohmm_evac import report
from iohmm_evac.diagnostics.bootstrap import fewest_draws, percentile_interval
from iohmm_evac.diagnostics.monte_carlo import coverage_band

MODEL = ie.Model(
    ["off", "on"],
    id="id",
    time="t",
    transitions={"inputs": ["x"]},
    emissions={"y": "gaussian"},
)
STRETCH = stats.norm.ppf(0.9) / stats.norm.ppf(0.975)  # of an 80% interval, against a 95% one
ENDS = ["ci_lower", "ci_upper"]


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    x, on = rng.normal(size=(12, 80)), np.zeros((12, 80), bool)
    on[0] = rng.random(80) < 0.4
    for t in range(1, 12):
        on[t] = on[t - 1] ^ (rng.logistic(size=80) < np.where(on[t - 1], -1, x[t] - 1))
    columns = {"id": np.arange(80).repeat(12), "t": np.tile(np.arange(12), 80), "x": x.T.ravel()}
    return pd.DataFrame(columns).assign(y=rng.normal(4.0 * on.T.ravel()))


@pytest.fixture(scope="module")
def fit(table):
    return ie.fit(table, MODEL)


def ahead(table):
    return table.assign(y=table["y"].where(table["t"] < 10))


def of_forecast(fit, table, **level):
    found = ie.forecast(fit, ahead(table), **level)
    return found.rename(columns={"ci_lower_on": "ci_lower", "ci_upper_on": "ci_upper"})


def of_rates(fit, table, **level):
    continuous = MODEL.replace(transitions={"inputs": ["x"], "clock": "continuous"})
    return ie.rates(ie.fit(table, continuous, effort="low"), **level)


def of_lagged(fit, table, **level):
    lagged = ie.fit(table, MODEL.replace(transitions={"inputs": ["x", "lag(y)"]}), effort="low")
    return of_forecast(lagged, table, simulations=20, **level)


def of_sensitivity(fit, table, **level):
    asked = {"add": {"x": 1}, "sensitivity": True, "models": ["dwell", "peers"], "group": "town"}
    return ie.whatif(fit, table.assign(town=table["id"] // 10), **asked, **level).sensitivity


CASES = {  # each with the scale on which its interval is symmetric
    "transitions": (lambda f, t, **level: ie.transition_probabilities(f, **level), special.logit),
    "effects": (ie.marginal_effects, np.asarray),
    "sojourn": (lambda f, t, **level: ie.sojourn(f, **level), lambda stay: np.log(stay - 1)),
    "curves": (lambda f, t, **level: ie.curves(f, t, "x", points=3, **level), special.logit),
    "whatif": (lambda f, t, **level: ie.whatif(f, t, add={"x": 1}, **level).headline, np.asarray),
    "forecast": (of_forecast, special.logit),
    "lagged forecast": (of_lagged, special.logit),
    "rates": (of_rates, np.log),
    "sensitivity": (of_sensitivity, np.asarray),
}


@pytest.mark.parametrize("name", CASES)
def test_a_level_stretches_an_interval_about_its_centre(name, fit, table):
    ask, link = CASES[name]
    wide, narrow = (
        link(ask(fit, table, **level)[ENDS].to_numpy()) for level in ({}, {"level": 0.8})
    )
    assert (np.diff(wide) > 0).all()
    np.testing.assert_allclose(np.diff(narrow), STRETCH * np.diff(wide), rtol=1e-6)
    np.testing.assert_allclose(narrow.mean(axis=1), wide.mean(axis=1), atol=1e-9)


def test_a_summary_has_the_intervals_of_a_logistic_regression(table, tmp_path):
    high = table.assign(y=1 * (table["y"] > 2))
    model = ie.Model(1, id="id", emissions={"y": {"family": "bernoulli", "inputs": ["x"]}})
    ie.save_fit(ie.fit(high, model, tolerance=1e-12), tmp_path / "fit")
    ours = ie.load_fit(tmp_path / "fit").summary(level=0.9, odds_ratios=True, fixed=False)
    theirs = sm.Logit(high["y"], sm.add_constant(high["x"])).fit(disp=0).conf_int(0.1).to_numpy()
    np.testing.assert_allclose(ours[ENDS], [special.expit(theirs[0]), theirs[1]], rtol=1e-5)
    assert ours["odds_ratio_upper"].iloc[1] == pytest.approx(np.exp(theirs[1, 1]), rel=1e-5)


def test_a_sandwich_keeps_students_t_at_any_level(table):
    clustered = ie.fit(table.assign(town=table["id"] // 10), MODEL, cluster="town")
    row = clustered.summary(level=0.99).set_index("name").loc["beta[off->on,x]"]
    assert (row["ci_upper"] - row["estimate"]) / row["se"] == pytest.approx(stats.t.ppf(0.995, 7))


def test_percentiles_leave_out_the_right_number_of_draws():
    draws = np.arange(1.0, 200)[:, None]
    ends = {
        level: np.ravel(percentile_interval(draws, level)).tolist() for level in (0.8, 0.9, 0.95)
    }
    assert ends == {0.8: [20, 180], 0.9: [10, 190], 0.95: [5, 195]}
    assert [fewest_draws(level) for level in (0.8, 0.9, 0.95, 0.99)] == [9, 19, 39, 199]


def test_the_commands_take_a_level_and_store_95(run, fit, table):
    table.to_csv("panel.csv", index=False)
    ie.save_fit(fit, "fit")
    assert run("report fit-summary --fit fit --level 0.8 --output table.csv")[0] == 0
    np.testing.assert_allclose(pd.read_csv("table.csv")[ENDS], fit.summary(level=0.8)[ENDS])

    options = "--fit fit --input panel.csv --replications 39 --workers 1"
    _, printed, _ = run(f"bootstrap {options} --level 0.8")
    slopes = np.sort(pd.read_parquet("fit/bootstrap_draws.parquet")["beta[off->on,x]"])
    stored = pd.read_csv("fit/bootstrap.csv", index_col="name").loc["beta[off->on,x]", ENDS]
    assert stored.tolist() == pytest.approx([slopes[0], slopes[-1]])
    assert f"{slopes[3]:#.4g}" in printed and f"{slopes[-4]:#.4g}" in printed

    _, printed, _ = run(f"validate {options} --start truth --level 0.8 --output study")
    assert "passing range 72-88%" in printed and ie.load_study("study").level == 0.95


def test_a_study_judges_the_level_that_it_is_given(fit, table, tmp_path):
    options = {"replications": 30, "start": "truth", "workers": 1, "output": tmp_path / "study"}
    usual, half = (ie.validate(fit, table, level=level, **options) for level in (0.95, 0.5))
    rows = half.estimates.set_index("name")
    sigma, p = rows.loc["sigma[y,on]"], rows.loc["pi[on]"]
    reach = stats.norm.ppf(0.75)
    np.testing.assert_allclose(
        np.log(sigma["ci_upper"] / sigma["estimate"]), reach * sigma["se"] / sigma["estimate"]
    )
    assert (special.logit(p["ci_lower"]) < special.logit(p["estimate"])).all()
    assert half.table["coverage"].mean() == pytest.approx(0.5, abs=3 * np.sqrt(0.25 / (30 * 5)))
    assert (usual.verdicts[0].band, half.verdicts[0].band) == ("93-97%", "30-70%")
    assert coverage_band(0.95) == (0.93, 0.97)

    ie.save_study(half, tmp_path / "half")
    again = ie.load_study(tmp_path / "half")
    assert again.verdicts == half.verdicts
    assert report.plot_coverage(again.table).axes[0].get_xlabel() == "Coverage of the 50% interval"


@pytest.mark.parametrize(("level", "fewest"), [(0.99, "150"), (0.999, "1,500"), (1e-4, "15,000")])
def test_too_few_misses_give_no_verdict(level, fewest):
    reach = stats.norm.ppf((1 + level) / 2)

    def estimate(y):
        return {"estimate": y, "se": 1, "ci_lower": y - reach, "ci_upper": y + reach}

    options = {"replications": 100, "workers": 1, "level": level}
    study = ie.run_monte_carlo(lambda rng: rng.normal(), estimate, 0, **options)
    assert study.passed is None and f"at least {fewest} replications" in str(study)


def test_draws_that_are_too_few_for_the_stored_level_are_warned_of(run, fit, table):
    table.to_csv("panel.csv", index=False)
    ie.save_fit(fit, "fit")
    line = "bootstrap --fit fit --input panel.csv --replications 9 --workers 1 --level 0.8"
    with warnings.catch_warnings(action="always"):
        _, printed, said = run(line)
    assert "9 draws cannot give the 95% intervals of bootstrap.csv" in said
    assert "The intervals are at 80%. Those in the folder stay at 95%." in printed


def test_check_reports_its_level(fit, table, tmp_path):
    page = tmp_path / "check.html"
    found = ie.check(fit, table, replications=30, workers=1, level=0.9, output=page)
    assert "90% intervals" in str(found) and "95%" not in str(found)
    assert "bars are 90% intervals" in page.read_text("utf-8")


def test_double_machine_learning_takes_a_level():
    x, t, noise = np.random.default_rng(0).normal(size=(3, 300))
    found = ie.structural_dml(2 * t + x + noise, t, x[:, None], verbose=False, level=0.8)
    assert (found.ci_upper - found.mu_hat) / found.se == pytest.approx(stats.norm.ppf(0.9))


@pytest.mark.parametrize("level", [95, 1, 0, -0.5, "0.9", np.nan])
def test_a_level_out_of_range_is_refused(fit, level):
    with pytest.raises(ie.InputError, match="level must"):
        fit.summary(level=level)


def test_a_level_without_intervals_is_refused(fit, table):
    with pytest.raises(ie.InputError, match="turned off"):
        ie.forecast(fit, ahead(table), intervals=False, level=0.9)
