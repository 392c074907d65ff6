"""Each sequence's own nodes give what a great many shared ones give."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from _paths import KEYS, tiny
from scipy import stats

import iohmm_evac as ie
from iohmm_evac.estimation.quadrature import KnownTraits, with_nodes
from iohmm_evac.likelihood.adaptive import Adapted
from iohmm_evac.likelihood.likelihood import Likelihood
from iohmm_evac.model.parameters import Layout

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::iohmm_evac.FitWarning")

ON_Y = {"outputs": ["y"]}
STICKY = {"alpha[S1->S2]": -2, "alpha[S2->S1]": -2}


def assert_same_derivatives(parameters, panel, nodes):
    shared = with_nodes(Likelihood(parameters.layout, panel), nodes)
    adapted = Adapted(parameters.layout, panel)
    adapted.fineness = 3
    x = shared.coordinates.to_standard(parameters)
    ours, theirs = (way.information(x, with_scores=True) for way in (adapted, shared))
    assert ours.complete.log_likelihood == pytest.approx(theirs.complete.log_likelihood, abs=1e-5)
    assert adapted.evaluate(x).log_likelihood == pytest.approx(ours.complete.log_likelihood)
    np.testing.assert_allclose(ours.scores, theirs.scores, atol=1e-3)
    np.testing.assert_allclose(ours.observed, theirs.observed, atol=0.01, rtol=1e-4)
    np.testing.assert_allclose(adapted.smoothed(x), shared.smoothed(x), atol=1e-5)
    known = KnownTraits(parameters.layout, np.zeros(panel.n_sequences))
    assert known.widened(known.narrowed(parameters)).to_dict() == pytest.approx(
        parameters.to_dict()
    )


@pytest.mark.parametrize("name", [name for name in KEYS if "random" in KEYS[name]])
def test_with_weights_classes_dwell_and_exact_entries(name):
    parameters, table = tiny(name)
    assert_same_derivatives(
        parameters, ie.make_panel(table, parameters.model, parameters.coding), 80
    )


@pytest.mark.parametrize(
    "output",
    [
        {"family": "gaussian", "memory": 1},
        {"family": "gamma", "zeros": True, "inputs": ["x"]},
        {"family": "ordinal", "levels": [0, 1, 2], "inputs": ["x"]},
        {"family": "poisson", "exposure": "n"},
    ],
)
def test_with_other_outputs_and_unequal_lengths(output):
    model = ie.Model(2, id="id", emissions={"y": output}, random=ON_Y | {"moves": ["S1->S2"]})
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"id": np.repeat(range(4), [12, 1, 7, 7]), "x": rng.normal(size=27)})
    table = table.assign(n=rng.uniform(1, 2, 27), y=rng.integers(3, size=27).astype(float))
    panel = ie.make_panel(table.assign(y=table["y"].mask(table.index == 3)), model)
    layout = Layout(model, panel.coding)
    parameters = ie.FitParameters(layout, layout.assign(rng.normal(0, 0.4, layout.size), {}))
    assert_same_derivatives(parameters, panel, 100)


def test_where_the_traits_slope_alone_would_vary_by_class():
    outputs = {"y": "gaussian", "n": {"family": "poisson", "inputs": ["x"]}}
    model = ie.Model(
        2, id="id", emissions=outputs, random=ON_Y, classes={"count": 2, "vary": ["slope"]}
    )
    table = pd.DataFrame(
        {"id": [0, 0, 1, 1], "x": [0, 1, 3, 2], "y": [1, 0, 2, 5], "n": [0, 2, 1, 1]}
    )
    parameters = ie.FitParameters.from_values(model, {"loading[y]": 1, "slope[n,S1,x,C2]": 0.3})
    assert_same_derivatives(parameters, ie.make_panel(table, model), 80)


def test_a_sequence_that_could_be_in_either_state_keeps_both_peaks():
    model = ie.Model(2, id="id", emissions={"y": "gaussian"}, random=ON_Y)
    closed = dict.fromkeys(STICKY, -40.0) | {"sigma[y,S1]": 0.02, "sigma[y,S2]": 0.02}
    parameters = ie.FitParameters.from_values(model, closed | {"mu[y,S2]": 2, "loading[y]": 1})
    y = np.random.default_rng(0).normal(1.2, 0.02, 40)
    adapted = Adapted(parameters.layout, ie.make_panel(pd.DataFrame({"id": 0, "y": y}), model))
    either = [
        stats.multivariate_normal([mu] * 40, 4e-4 * np.eye(40) + 1).logpdf(y) for mu in (0, 2)
    ]
    found = adapted.evaluate(adapted.coordinates.to_standard(parameters)).log_likelihood
    assert found == pytest.approx(np.logaddexp(*either) - np.log(2), abs=1e-6)


@pytest.mark.parametrize("loading", [2, 500])
def test_a_one_way_layout_has_its_textbook_estimates_and_error(loading):
    rng, people, rows = np.random.default_rng(0), 12, 100
    y = rng.normal(loading * rng.normal(size=(people, 1)), 1, (people, rows))
    table = pd.DataFrame({"id": np.arange(y.size) // rows, "y": y.ravel()})
    fit = ie.fit(table, ie.Model(1, id="id", emissions={"y": "gaussian"}, random=ON_Y))
    within, of_means = y.var(axis=1, ddof=1).mean(), y.mean(axis=1).var()
    found = fit.summary().set_index("name")
    expected = [y.mean(), within**0.5, (of_means - within / rows) ** 0.5]
    np.testing.assert_allclose(found["estimate"][1:], expected, atol=2e-3 * loading)
    assert found["se"]["mu[y,S1]"] == pytest.approx((of_means / people) ** 0.5, rel=5e-3)
    assert ("coarse_quadrature" in {doubt.name for doubt in fit.warnings}) == (loading == 500)


def test_a_fit_agrees_with_what_is_later_done_on_shared_nodes():
    keys = {"transitions": {"allowed": ["S1->S2", "S2->S1", "S2->S3"]}, "weights": "w"}
    model = ie.Model(3, id="id", emissions={"y": "gaussian"}, random=ON_Y, **keys)
    values = STICKY | {"alpha[S2->S3]": -4, "mu[y,S2]": 4, "mu[y,S3]": 12, "loading[y]": 1}
    ids = np.arange(40).repeat(np.arange(40) + 50)
    table = ie.sample(
        ie.FitParameters.from_values(model, values), pd.DataFrame({"id": ids, "w": ids % 3})
    )
    table = table[(table["state"] == "S3").groupby(table["id"]).cumsum() <= 25]
    fit = ie.fit(table, model)
    panel = ie.make_panel(table, model).counted
    shared = Likelihood(fit.parameters.layout, replace(panel))
    x = shared.coordinates.to_standard(fit.parameters)
    assert fit.parameters.layout.n_nodes > 64 and fit.converged
    assert shared.evaluate(x).log_likelihood == pytest.approx(fit.log_likelihood, abs=0.01)
    decoded = ie.decode(fit, table)
    np.testing.assert_allclose(fit.posterior_states["trait"], decoded["trait"], atol=1e-3)
    assert (fit.posterior_states["state"] == decoded["state"]).mean() > 0.995


@pytest.mark.parametrize("sequences", [1, 6])
def test_long_sequences_without_a_trait_get_the_plain_likelihood_or_more(sequences):
    plain = ie.Model(2, id="id", emissions={"y": "gaussian"})
    truth = ie.FitParameters.from_values(plain, STICKY | {"mu[y,S2]": 3})
    table = ie.sample(truth, pd.DataFrame({"id": np.arange(700 * sequences) // 700}))
    gain = (
        ie.fit(table, plain.replace(random=ON_Y)).log_likelihood
        - ie.fit(table, plain).log_likelihood
    )
    assert -1e-3 < gain < 2
