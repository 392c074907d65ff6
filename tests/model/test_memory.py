"""An output's memory, against a sum over every path and against statsmodels."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from _panels import by_name
from numpy.testing import assert_allclose
from scipy import linalg, special, stats
from statsmodels.tsa.arima_process import arma_acovf
from statsmodels.tsa.regime_switching.markov_autoregression import MarkovAutoregression
from statsmodels.tsa.regime_switching.tests.test_markov_autoregression import rgnp

import iohmm_evac as ie
from iohmm_evac.likelihood.likelihood import Likelihood
from iohmm_evac.likelihood.posterior import row_log_likelihoods
from iohmm_evac.model.sampler import sample_panel
from iohmm_evac.prediction.filter import Filter

VALUES = {
    "alpha[S1->S2]": -1.5,
    "alpha[S2->S1]": -1,
    "mu[y,S2]": 3,
    "sigma[y,S2]": 0.7,
    "slope[y,S1,x]": 0.5,
    "slope[y,S2,x]": -0.4,
    "phi[y,1]": 0.5,
    "phi[y,2]": 0.2,
}


def model_with(output=None, **keys):
    y = {"family": "gaussian", "inputs": ["x"], "memory": 2} | (output or {})
    return ie.Model(2, id="id", emissions={"y": y, "n": "poisson"}, **keys)


def drawn(model, people, steps, values=VALUES, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"id": np.arange(people).repeat(steps), "y": 1.0, "n": 1.0})
    table["x"] = rng.normal(2, 3, len(table))
    table.loc[rng.random(len(table)) < 0.1, "y"] = np.nan
    table = table[table.index % steps < steps - table["id"] % 3].reset_index(drop=True)
    truth = ie.FitParameters.from_values(model, values)
    return truth, table.assign(**sample_panel(truth, ie.make_panel(table, model), rng).outputs)


def test_the_likelihood_is_the_sum_over_every_path():
    model = model_with()
    truth, table = drawn(model, 1, 7)
    table.loc[:, "y"] = [0.3, 2.5, 4.1, 1.0, np.nan, 2.2, -0.5]
    covariance = linalg.toeplitz(arma_acovf([1, -0.5, -0.2], [1], 3))
    total = 0
    for path in map(np.array, product(range(2), repeat=7)):
        d = (table["y"] - np.where(path, 3 - 0.4 * table["x"], 0.5 * table["x"])).to_numpy()
        leave = special.expit(np.where(path[:-1], -1, -1.5))
        chance = 0.5 * np.prod(np.where(np.diff(path), leave, 1 - leave))
        for t, seen in [(0, 0), (1, 1), (2, 2), (3, 2), (5, 0), (6, 1)]:
            weights = np.linalg.solve(covariance[:seen, :seen], covariance[0, 1 : seen + 1])
            spread = np.sqrt(covariance[0, 0] - weights @ covariance[0, 1 : seen + 1])
            mean = weights @ d[t - seen : t][::-1]
            chance *= stats.norm.pdf(d[t], mean, spread * (0.7 if path[t] else 1))
        total += chance
    expected = np.log(total) + stats.poisson.logpmf(table["n"], 1).sum()
    assert row_log_likelihoods(truth, ie.make_panel(table, model)).sum() == pytest.approx(expected)


ONE_WAY = {"allowed": ["S1->S2"], "inputs": ["x"]}
AGEING = {"dwell": {"S1": 3}, "inputs_by_move": {"S1->S2": ["dwell"]}}
VARIANTS = {
    "plain": model_with(),
    "student": model_with({"family": "student_t"}),
    "zeros": model_with({"family": "lognormal", "zeros": True}),
    "stationary": model_with(initial={"stationary": True}, transitions={"inputs": ["x"]}),
    "one way": model_with(transitions=ONE_WAY),
    "dwell": model_with(transitions=AGEING),
    "trait": model_with(random={"moves": ["S1->S2"], "outputs": ["y"]}),
    "classes": model_with(classes={"count": 2, "vary": ["mu[y,S1]"]}),
}


@pytest.mark.parametrize("people", [3, 40])  # by rows, and in strips
@pytest.mark.parametrize("name", VARIANTS)
def test_the_derivatives_are_those_of_the_likelihood(name, people):
    model = VARIANTS[name]
    named = ie.FitParameters.from_values(model, {}).to_dict()
    values = {key: value for key, value in VALUES.items() if key in named}
    values |= {key: 0.4 for key in named if key.startswith(("loading", "beta"))}
    values |= {key: 5 for key in named if key.startswith("df")}
    _, table = drawn(model, people, 6, values)
    panel = ie.make_panel(table, model)
    coding = type(panel.coding)(**vars(panel.coding) | {"nodes": 6, "under_way": 0.5})
    at = ie.FitParameters.from_values(model, values, coding)
    likelihood = Likelihood(at.layout, panel)
    x = likelihood.coordinates.to_standard(at)
    known = likelihood.information(x, with_scores=True)
    tangent = likelihood.constraints.tangent(x)
    assert known.complete.log_likelihood == pytest.approx(row_log_likelihoods(at, panel).sum())
    assert_allclose(known.scores.sum(axis=0), known.complete.gradient, atol=1e-8)
    for direction in tangent.T:
        up, down = (likelihood.evaluate(x + h * direction) for h in (1e-5, -1e-5))
        slope = (up.log_likelihood - down.log_likelihood) / 2e-5
        assert slope == pytest.approx(known.complete.gradient @ direction, rel=1e-6, abs=1e-5)
        fall = (down.gradient - up.gradient) @ tangent / 2e-5
        assert_allclose(direction @ known.observed @ tangent, fall, rtol=1e-5, atol=1e-3)


@pytest.fixture(scope="module")
def fitted():
    truth, table = drawn(model_with(transitions={"inputs": ["x"]}), 300, 15)
    return truth, table, ie.fit(table, truth.model)


def test_a_blind_fit_finds_the_truth_and_is_stored_whole(fitted, tmp_path):
    truth, table, fit = fitted
    rows = by_name(fit)
    assert (abs(rows["estimate"] - pd.Series(truth.to_dict())) < 4 * rows["se"]).all()
    assert not ie.diagnose_residuals(fit, table, simulations=2).checks["flagged"].any()
    ie.save_fit(fit, tmp_path)
    total = ie.score(ie.load_fit(tmp_path), table)["log_likelihood"].sum()
    assert total == pytest.approx(fit.log_likelihood)


def test_the_chain_is_read_as_it_is_without_a_memory(fitted):
    _, table, fit = fitted
    values = {k: v for k, v in fit.parameters.to_dict().items() if not k.startswith("phi")}
    model = model_with({"memory": 0}, transitions={"inputs": ["x"]}, fixed=values)
    plain = ie.fit(table, model, starts=1)
    with pytest.warns(ie.FitWarning):  # which has no intervals
        for read in (
            lambda fit: ie.sojourn(fit)["estimate"],
            lambda fit: ie.marginal_effects(fit, table)["estimate"],
            lambda fit: ie.curves(fit, table, "x", points=3)["estimate"],
            lambda fit: ie.whatif(fit, table, add={"x": 1}).occupancy["difference"],
        ):
            assert_allclose(read(fit), read(plain), atol=1e-9)


def test_a_forecast_lets_the_last_departure_fade():
    values = {"mu[y,S1]": 10, "sigma[y,S1]": 0.01, "phi[y,1]": 0.5}
    model = ie.Model(1, emissions={"y": {"family": "gaussian", "memory": 1}}, fixed=values)
    table = pd.DataFrame({"y": [9, 14, np.nan, np.nan, np.nan]})
    ahead = ie.forecast(ie.fit(table, model, starts=1), table)
    assert_allclose(ahead["expected_y"], [12, 11, 10.5], atol=0.01)


def test_hamiltons_model_agrees_with_statsmodels():
    theirs = MarkovAutoregression(np.array(rgnp), 2, 4, switching_ar=False).fit()
    p00, p10, low, high, variance, *phi = theirs.params
    model = ie.Model(
        2,
        initial={"stationary": True},
        emissions={"y": {"family": "gaussian", "memory": 4}},
        tied=[["sigma[y,S1]", "sigma[y,S2]"]],
    )
    values = {"alpha[S1->S2]": special.logit(1 - p00), "alpha[S2->S1]": special.logit(p10)}
    values |= {"mu[y,S1]": low, "mu[y,S2]": high, "sigma[y,S1]": variance**0.5}
    values |= {f"phi[y,{lag}]": weight for lag, weight in enumerate(phi, 1)}
    panel = ie.make_panel(pd.DataFrame({"y": rgnp}), model)

    # They take the first four rows as given, so we do not learn from those either.
    steps = Filter([ie.FitParameters.from_values(model, values)], panel)
    belief = steps.first
    total = 0
    for row in np.arange(panel.n_rows)[:, None]:
        belief = steps.predict(belief, row)
        total += steps.update(belief, row, [0] if row > 3 else []).item()
    assert total == pytest.approx(theirs.llf, abs=1e-8)

    # With those rows counted, the maximum nearby is within half a standard error of theirs.
    fit = ie.fit(panel, model, start_from=ie.FitParameters.from_values(model, values))
    rows = by_name(fit).loc[list(values)]
    assert (abs(rows["estimate"] - pd.Series(values)) < rows["se"] / 2).all()


def test_a_climb_keeps_a_random_walk_stationary():
    walk = pd.DataFrame({"y": np.random.default_rng(0).normal(0.5, 1, 2_000).cumsum()})
    model = ie.Model(1, emissions={"y": {"family": "gaussian", "memory": 1}})
    assert 0.999 < ie.fit(walk, model, starts=1).parameters.to_dict()["phi[y,1]"] < 1


@pytest.mark.parametrize(
    ("output", "keys", "message"),
    [
        ({"memory": 5}, {}, "the limit is 4"),
        ({"family": "gamma"}, {}, "has no memory. That key is for gaussian, lognormal, student_t"),
        ({"components": 2}, {}, "memory together with components"),
        ({}, {"time": "t", "transitions": {"clock": "continuous"}}, "memory together with a cont"),
        ({}, {"fixed": {"phi[y,1]": 1.2}}, "explosive"),
    ],
)
def test_refusals(output, keys, message):
    with pytest.raises(ie.InputError, match=message):
        ie.FitParameters.from_values(model_with(output, **keys), {})
