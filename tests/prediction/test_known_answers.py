"""Each function of a fit, against an answer found without the package.

Where the states can be read off the output, an IO-HMM is two logistic regressions and two normal
samples. statsmodels fits those, and the rest is arithmetic.
"""

import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from _panels import SWITCH, by_name, switching
from pytest import approx
from scipy import linalg, special, stats
from statsmodels.tools.numdiff import approx_fprime

import iohmm_evac as ie
from iohmm_evac import diagnostics

TABLE = switching().assign(before=lambda t: t.groupby("id")["z"].shift())
MOVES = ["alpha[S1->S2]", "beta[S1->S2,x]", "alpha[S2->S1]", "beta[S2->S1,x]"]
Z = stats.norm.ppf(0.975)


def logits(columns=("x",), table=TABLE):
    parts = (table[table["before"] == k] for k in (0, 1))
    designs = ((p["z"] != p["before"], p.assign(one=1)[["one", *columns]]) for p in parts)
    return [sm.Logit(*design).fit(disp=0) for design in designs]


LOGITS, FIRST = logits(), TABLE.query("t == 0")["z"]
THETA = np.concatenate([*(logit.params for logit in LOGITS), [special.logit(FIRST.mean())]])
COVARIANCE = linalg.block_diag(*(m.cov_params() for m in LOGITS), 1 / FIRST.var(ddof=0) / 150)
MU, SIGMA = (
    TABLE.groupby("z")["y"].mean().to_numpy(),
    TABLE.groupby("z")["y"].std(ddof=0).to_numpy(),
)
LOG_LIKELIHOOD = (
    sum(logit.llf for logit in LOGITS)
    + stats.bernoulli.logpmf(FIRST, FIRST.mean()).sum()
    + stats.norm.logpdf(TABLE["y"], MU[TABLE["z"]], SIGMA[TABLE["z"]]).sum()
)


def with_error(function):
    """A function of the parameters, and its standard error by the delta method."""
    gradient = np.atleast_2d(approx_fprime(THETA, function, centered=True))
    return function(THETA), np.sqrt(np.diag(gradient @ COVARIANCE @ gradient.T))


def next_share(share, x, theta=THETA):
    """The probability of the second state, one step on."""
    up, down = special.expit(theta[0] + theta[1] * x), special.expit(theta[2] + theta[3] * x)
    return (1 - share) * up + share * (1 - down)


@pytest.fixture(scope="module")
def fit():
    return ie.fit(TABLE, SWITCH, tolerance=1e-10)


def test_fit(fit):
    table, counts = by_name(fit), np.bincount(TABLE["z"])
    assert fit.log_likelihood == approx(LOG_LIKELIHOOD) and fit.n_parameters == 9
    assert fit.aic == approx(18 - 2 * LOG_LIKELIHOOD)
    assert fit.bic == approx(9 * np.log(1_200) - 2 * LOG_LIKELIHOOD)
    assert table.loc[MOVES, "estimate"].tolist() == approx(THETA[:4], rel=1e-4)
    np.testing.assert_allclose(
        fit.covariance().loc[MOVES, MOVES], COVARIANCE[:4, :4], rtol=1e-3, atol=1e-9
    )
    np.testing.assert_allclose(
        table.loc[MOVES[:2], ["ci_lower", "ci_upper"]], LOGITS[0].conf_int(), rtol=1e-3
    )
    means = table.loc[["mu[y,S1]", "mu[y,S2]"]]
    assert [*means["estimate"], *means["se"]] == approx([*MU, *SIGMA / counts**0.5], rel=1e-4)
    assert fit.posterior_states["state"].tolist() == TABLE["z"].tolist()


def test_make_panel():
    table = pd.DataFrame({"id": [7, 3, 7, 3], "t": [4, 2, 1, 1], "x": range(4), "y": range(5, 9)})
    panel = ie.make_panel(table, SWITCH.replace(gaps="fill"))
    assert panel.index.to_numpy().tolist() == [[3, 1], [3, 2], [7, 1], [7, 2], [7, 3], [7, 4]]
    assert panel.lengths.tolist() == [2, 4] and panel.inputs["x"].tolist() == [3, 1, 2, 2, 2, 0]
    np.testing.assert_equal(panel.outputs["y"], [8, 6, 7, np.nan, np.nan, 5])


def test_transition_probabilities(fit):
    table = ie.transition_probabilities(fit, {"x": 2.5}).set_index(["from", "to"])
    for move, logit in zip([("S1", "S2"), ("S2", "S1")], LOGITS, strict=True):
        expected = logit.get_prediction([[1, 2.5]]).summary_frame().iloc[0]
        assert table.loc[move].tolist() == approx(expected.tolist(), rel=1e-3)


def test_marginal_effects_of_a_number(fit):
    x = TABLE.query("t > 0")["x"].to_numpy()
    effect, se = with_error(
        lambda b: np.array(
            [b[i + 1] * stats.logistic.pdf(b[i] + b[i + 1] * x).mean() for i in (0, 2)]
        )
    )
    np.testing.assert_allclose(
        ie.marginal_effects(fit, TABLE)[["estimate", "se", "ci_lower", "ci_upper"]].T,
        [effect, se, effect - Z * se, effect + Z * se],
        rtol=1e-3,
    )


def test_marginal_effects_of_an_indicator():
    table = TABLE.assign(x=(TABLE["x"] > 1) * 1)
    moved = (table["z"] == 1)[table["before"] == 0].groupby(table["x"])
    row = ie.marginal_effects(ie.fit(table, SWITCH), table).iloc[0]
    assert row["estimate"] == approx(moved.mean()[1] - moved.mean()[0], rel=1e-3)
    assert row["se"] == approx((moved.var(ddof=0) / moved.size()).sum() ** 0.5, rel=1e-3)


@pytest.mark.parametrize(
    ("change", "apply"),
    [
        ({"set": {"x": 3}}, lambda x: np.full_like(x, 3)),
        ({"shift": {"x": -2}}, lambda x: x[:, np.minimum(np.arange(8) + 2, 7)]),
    ],
)
def test_whatif(fit, change, apply):
    def curve(theta, x):
        shares = [np.full(150, special.expit(theta[4]))]
        for t in range(1, 8):
            shares.append(next_share(shares[-1], x[:, t], theta))
        return np.mean(shares, axis=1)

    x = TABLE["x"].to_numpy().reshape(150, 8)
    gain, se = with_error(lambda theta: curve(theta, apply(x)) - curve(theta, x))
    found = ie.whatif(fit, TABLE, **change).occupancy.query("label == 'S2'")
    np.testing.assert_allclose(
        found[["baseline", "changed", "difference", "ci_lower", "ci_upper"]].T,
        [curve(THETA, x), curve(THETA, apply(x)), gain, gain - Z * se, gain + Z * se],
        atol=2e-5,
    )


def test_forecast(fit):
    future = pd.DataFrame({"id": 0, "t": range(3), "x": [0, 2, -1], "y": [40, np.nan, np.nan]})
    shares = np.array([next_share(1, 2), next_share(next_share(1, 2), -1)])
    found = ie.forecast(fit, future)
    assert found["t"].tolist() == [1, 2] and found["p_S2"].tolist() == approx(shares, rel=1e-4)
    assert found["expected_y"].tolist() == approx(MU[0] + shares * (MU[1] - MU[0]), rel=1e-4)


def test_forecast_of_counts_and_categories():
    table = pd.DataFrame({"n": [1, 2, 6, 3, np.nan], "grade": ["a", "b", "b", "b", None]})
    model = ie.Model(1, emissions={"n": "poisson", "grade": "categorical"})
    found = ie.forecast(ie.fit(table, model), table).filter(like="expected").iloc[0]
    assert found.tolist() == approx([3, 0.25, 0.75], rel=1e-4)


def enumerated(x, y):
    """Every path, and its probability given the outputs."""
    paths = np.array(list(itertools.product((0, 1), repeat=len(x))))
    second = np.column_stack([[FIRST.mean()] * len(paths), next_share(paths[:, :-1], x[1:])])
    log = np.log(np.where(paths, second, 1 - second))
    log += np.nan_to_num(stats.norm.logpdf(y, MU[paths], SIGMA[paths]))
    return paths, special.softmax(log.sum(axis=1))


@pytest.mark.parametrize("x", [[0, 2, 3, 1, -4, 6, 0], [0, 0, 1, 0, 0, -3, 0]])
def test_decoding(fit, x):
    x, y = np.array(x), np.array([0, *[np.nan] * 4, 40, np.nan])
    new, (paths, chances) = pd.DataFrame({"id": 0, "t": range(7), "x": x, "y": y}), enumerated(x, y)
    best, smoothed = paths[chances.argmax()].tolist(), chances @ paths
    mode = (smoothed > 0.5).tolist()
    assert ie.decode(fit, new)["state"].tolist() == best
    assert diagnostics.viterbi(fit.parameters, new).tolist() == [best]
    assert ie.decode(fit, new, "mode")["state"].tolist() == mode
    assert diagnostics.posterior_mode(fit.parameters, new).tolist() == [mode]
    assert ie.decode(fit, new, "smoothed")["p_S2"].tolist() == approx(smoothed, abs=1e-4)
    filtered = [(p := enumerated(x[:t], y[:t]))[1] @ p[0][:, -1] for t in range(1, 8)]
    assert ie.decode(fit, new, "filtered")["p_S2"].tolist() == approx(filtered, abs=1e-4)
    drawn = ie.decode(fit, new, "sample", draws=1_000).groupby("t")["state"].mean()
    assert drawn.tolist() == approx(smoothed, abs=4 * 0.5 / 1_000**0.5)


def test_compare_and_wald_test(fit):
    ratio = ie.compare(fit, ie.fit(TABLE, SWITCH.replace(transitions={})))
    expected = sum(logit.llr for logit in LOGITS)
    assert (ratio.statistic, ratio.df) == (approx(expected, rel=1e-5), 2)
    assert np.log(ratio.p_value) == approx(-expected / 2, rel=1e-5)
    wald = ie.wald_test(fit, MOVES[1::2])
    assert wald.statistic == approx(sum(m.tvalues["x"] ** 2 for m in LOGITS), rel=1e-3)
    z = (THETA[0] - THETA[2]) / np.sqrt(COVARIANCE[0, 0] + COVARIANCE[2, 2])
    equal = ie.wald_test(fit, MOVES[::2], equal=True)
    assert equal.p_value == approx(2 * stats.norm.sf(abs(z)), rel=1e-2)


def test_select():
    found = ie.select(TABLE, SWITCH, [2, 1]).set_index("states")
    one = stats.norm.logpdf(TABLE["y"], TABLE["y"].mean(), TABLE["y"].std(ddof=0)).sum()
    bic = np.array([2, 9]) * np.log(1_200) - 2 * np.array([one, LOG_LIKELIHOOD])
    assert found["bic"].tolist() == approx(bic) and found["icl"].tolist() == approx(bic)


def test_select_scores_the_rows_that_it_held_out():
    y = TABLE["y"][:50]
    found = ie.select(y.to_frame(), ie.Model(1, emissions={"y": "gaussian"}), [1])
    expected = stats.norm.logpdf(y[40:], y[:40].mean(), y[:40].std(ddof=0)).sum()
    assert found["held_out_log_likelihood"].item() == approx(expected, rel=1e-4)


def test_icl_charges_for_the_entropy_of_a_mixture():
    table = switching(300, 1, gap=3)
    model = SWITCH.replace(transitions={})
    shares = ie.decode(ie.fit(table, model), table, "smoothed")[["p_S1", "p_S2"]].to_numpy()
    row = ie.select(table, model, [2]).iloc[0]
    assert row["icl"] - row["bic"] == approx(2 * special.entr(shares).sum(), rel=1e-2)


ONE = ie.Model(1, id="id", emissions={"y": "gaussian"})


@pytest.mark.parametrize("how", ["sequences", "argument", "fit", "panel"])
@pytest.mark.full
def test_bootstrap_resamples_what_it_should(how):
    people = switching(50, 2, gap=1)
    table = pd.concat(
        [people.assign(id=people["id"] + 50 * i, family=people["id"]) for i in range(9)]
    )
    fit = ie.fit(table, ONE, cluster="family" if how == "fit" else None)
    data = ie.make_panel(table, ONE, cluster="family") if how == "panel" else table
    cluster = "family" if how == "argument" else None
    result = ie.bootstrap(fit, data, replications=199, cluster=cluster, workers=1)
    se = people.groupby("id")["y"].mean().std(ddof=0) / (450 if how == "sequences" else 50) ** 0.5
    row, draws = by_name(result).loc["mu[y,S1]"], np.sort(result.draws["mu[y,S1]"])
    assert row["se"] == approx(se, rel=4 / (2 * 198) ** 0.5)
    assert (row["ci_lower"], row["ci_upper"]) == (draws[4], draws[194])


def test_bootstrap_undoes_label_switching(fit, monkeypatch):
    from iohmm_evac.diagnostics import bootstrap

    plain, maximise = (
        ie.bootstrap(fit, TABLE, replications=5, workers=1),
        bootstrap.maximise_marginal,
    )
    swapped = diagnostics.align_fit_to_truth(fit, [1, 0])

    def from_swapped(likelihood, _, *limits, **options):
        start = likelihood.interior(likelihood.coordinates.to_standard(swapped))
        return maximise(likelihood, start, *limits, **options)

    monkeypatch.setattr(bootstrap, "maximise_marginal", from_swapped)
    switched = ie.bootstrap(fit, TABLE, replications=5, workers=1)
    assert (switched.draws["mu[y,S2]"] > 39).all()
    pd.testing.assert_frame_equal(switched.draws, plain.draws, atol=0.02)


@pytest.mark.full
def test_validate_on_a_normal_sample():
    y = TABLE["y"][:100]
    data = TABLE[:100]
    study = ie.validate(ie.fit(data, ONE), data, replications=300, start="truth", workers=1)
    wide = study.estimates.pivot(index="replication", columns="name")
    np.testing.assert_allclose(wide["se", "mu[y,S1]"], wide["estimate", "sigma[y,S1]"] / 10, 1e-3)
    row = by_name(study).loc["mu[y,S1]"]
    assert row["true"] == approx(y.mean()) and abs(row["bias"]) < 4 * y.std() / 10 / 300**0.5
    assert row["empirical_se"] == approx(y.std(ddof=0) / 10, rel=4 / 600**0.5)
    assert row["coverage"] == approx(0.95, abs=4 * (0.05 * 0.95 / 300) ** 0.5)


def test_residuals_and_their_autocorrelation():
    noise = np.random.default_rng(0).normal(size=(60, 21))
    y = noise[:, 1:] + noise[:, :-1]
    table = pd.DataFrame({"id": np.arange(y.size) // 20, "y": y.ravel()})
    result, r = (
        ie.diagnose_residuals(ie.fit(table, ONE), table, simulations=2),
        stats.zscore(y, None),
    )
    np.testing.assert_allclose(result.residuals["y"], r.ravel(), atol=1e-4)
    checks, lag_one = result.checks.set_index("check"), (r[:, 1:] * r[:, :-1]).mean()
    assert checks.loc["autocorrelation", "statistic"] == approx(lag_one, rel=1e-3)
    assert checks.loc["skewness", "statistic"] == approx(stats.skew(y, None), abs=1e-3)
    assert result.autocorrelation["value"][0] == approx(lag_one, rel=1e-3)
    assert "y: autocorrelation" in result.to_dict()["flagged"]


def test_the_dwell_check_sees_spells_of_fixed_length(fit):
    assert not ie.diagnose_residuals(fit, TABLE, simulations=2).checks["flagged"].any()
    t = np.arange(30 * 13) % 13
    table = pd.DataFrame({"id": np.arange(len(t)) // 13, "y": t // 3 % 2 * 40.0})
    table["y"] += np.random.default_rng(0).normal(size=len(t))
    result = ie.diagnose_residuals(ie.fit(table, ONE.replace(states=2)), table, simulations=2)
    dwell, age = result.checks.query("check == 'dwell'"), np.log([1, 2, 3]) - np.log(6) / 3
    # One scoring step for the slope of leaving on log age, when every spell lasts three steps.
    assert dwell["statistic"].tolist() == approx([age[2] / (2 / 9 * age @ age)] * 2, rel=1e-3)
    assert dwell["flagged"].all()


def test_identifiability(fit):
    report = ie.diagnose_identifiability(fit, TABLE)
    assert list(report.occupancy.values()) == approx(np.bincount(TABLE["z"]))
    assert report.weak_parameters == report.indistinguishable == report.rare_states == []
    one = stats.norm.logpdf(TABLE["y"], TABLE["y"].mean(), TABLE["y"].std(ddof=0)).sum()
    assert report.pairs["loss"].item() == approx(LOG_LIKELIHOOD - one, rel=1e-4)


def test_two_nearly_equal_inputs_have_weak_slopes():
    table = TABLE.assign(twin=TABLE["x"] + np.random.default_rng(1).normal(0, 0.05, 1_200))
    fit = ie.fit(table, SWITCH.replace(transitions={"inputs": ["x", "twin"]}))
    spread = table.query("t > 0")[["x", "twin"]].std()
    expected = {
        f"beta[{move},{name}]": logit.bse[name] * spread[name]
        for move, logit in zip(("S1->S2", "S2->S1"), logits(["x", "twin"], table), strict=True)
        for name in ("x", "twin")
    }
    report = ie.diagnose_identifiability(fit, table)
    assert report.weak == approx(expected, rel=0.02) and set(report.weak_parameters) == {*expected}
