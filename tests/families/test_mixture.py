"""Mixtures within a state: the family's formulas, and a fit against hmmlearn's likelihood."""

import numpy as np
import pandas as pd
import pytest
from _families import check_derivatives, check_sampler, check_units
from _panels import by_name
from hmmlearn.hmm import GMMHMM

import iohmm_evac as ie
from iohmm_evac.families.mixture import Mixture
from iohmm_evac.families.registry import FAMILIES
from iohmm_evac.families.zero_inflation import ExtraZeros
from iohmm_evac.model.sampler import sample_panel

BASES = "gaussian lognormal student_t gamma beta poisson negative_binomial binomial"


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("name", BASES.split())
def test_the_formulas(name, count):
    rng = np.random.default_rng(0)
    mixture = Mixture(FAMILIES[name], count)
    for family in (mixture, ExtraZeros(mixture)) if mixture.admits_zeros else (mixture,):
        eta = rng.uniform(0, 1, (len(family.predictors), 1))
        y = family.sample(eta.repeat(5_000, axis=1), rng).astype(float)
        check_derivatives(family, family.transform(y), eta, cautious=True)
        check_sampler(family, y, eta)
        check_units(family, y, eta)


MODEL = ie.Model(2, id="id", emissions={"y": {"family": "gaussian", "components": 2}})
TRUTH = {"alpha[S1->S2]": -2, "alpha[S2->S1]": -2, "mu[y,S1]": 100, "mu[y,S2]": 900}
TRUTH |= {"sigma[y,S1]": 50, "shift[y,S1,2]": 300, "sigma[y,S1,2]": 100, "weight[y,S1,2]": 0.3}
TRUTH |= {"sigma[y,S2]": 60, "shift[y,S2,2]": -50, "sigma[y,S2,2]": 300, "weight[y,S2,2]": 0.2}


@pytest.fixture(scope="module")
def fitted():
    table = pd.DataFrame({"id": np.arange(4_000) // 20, "y": 0.0})
    truth = ie.FitParameters.from_values(MODEL, TRUTH)
    table["y"] = sample_panel(truth, ie.make_panel(table, MODEL), np.random.default_rng(0)).outputs[
        "y"
    ]
    return table, ie.fit(table, MODEL)


def test_a_blind_fit_finds_the_truth_with_the_commonest_component_first(fitted):
    rows = by_name(fitted[1]).loc[list(TRUTH)]
    assert (abs(rows["estimate"] - pd.Series(TRUTH)) < 4 * rows["se"]).all()
    assert fitted[1].n_parameters == 1 + 2 + 2 * 5


def test_the_likelihood_is_hmmlearns(fitted, tmp_path):
    table, fit = fitted
    ie.save_fit(fit, tmp_path)
    value = ie.load_fit(tmp_path).parameters.to_dict()
    theirs = GMMHMM(2, 2)
    theirs.startprob_ = fit.parameters.pi
    odds = np.exp(fit.parameters.alpha)
    theirs.transmat_ = odds / odds.sum(axis=1, keepdims=True)
    states = MODEL.states
    theirs.weights_ = np.array([[value[f"weight[y,{s},{c}]"] for c in "12"] for s in states])
    means = [value[f"mu[y,{s}]"] + np.array([0, value[f"shift[y,{s},2]"]]) for s in states]
    theirs.means_ = np.array(means)[..., None]
    spreads = [[value[f"sigma[y,{s}]"], value[f"sigma[y,{s},2]"]] for s in states]
    theirs.covars_ = np.square(spreads)[..., None]
    assert theirs.score(table[["y"]], [20] * 200) == pytest.approx(fit.log_likelihood, abs=1e-6)


def test_the_bootstrap_keeps_each_component_in_its_place(fitted):
    table, fit = fitted
    ratios = (
        by_name(ie.bootstrap(fit, table, replications=39, workers=1))["se"] / by_name(fit)["se"]
    )
    assert ratios.between(0.5, 1.7).all()


def test_a_family_without_a_mean_to_shift_is_refused():
    with pytest.raises(ie.InputError, match="a categorical output has no components"):
        ie.Model(2, emissions={"y": {"family": "categorical", "components": 2}})


def test_a_spike_is_set_aside_or_warned_of():
    y = np.append(np.random.default_rng(0).normal(size=300), [2.5, 2.501, 2.502])
    table = pd.DataFrame({"y": y})
    model = ie.Model(1, emissions={"y": {"family": "gaussian", "components": 2}})
    spike = {"mu[y,S1]": 0, "shift[y,S1,2]": 2.501, "sigma[y,S1,2]": 0.001, "weight[y,S1,2]": 0.01}
    stuck = ie.fit(table, model.replace(start=spike), starts=1, effort="low")
    assert "collapsed_variance" in [warning.name for warning in stuck.warnings]
    assert by_name(stuck)["se"].filter(like=",2]").isna().all()
    assert ie.fit(table, model.replace(start=spike)).parameters.to_dict()["sigma[y,S1,2]"] > 0.1
