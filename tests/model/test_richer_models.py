"""Classes, a trait, dwell and a continuous clock work with everything that uses a fit."""

import warnings
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
from _paths import KEYS, by_row, every_path, people, tiny
from scipy import integrate, special, stats

import iohmm_evac as ie
from iohmm_evac.data.design_matrix import Coding
from iohmm_evac.model import graph
from iohmm_evac.model.parameters import Layout
from iohmm_evac.model.sampler import sample_panel
from iohmm_evac.simulation.scenario import load_scenario
from studies import hard_designs, richer_models

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@cache
def fitted(name):
    table, model, truth = richer_models.CASES[name](np.random.default_rng(1))
    return ie.fit(table, model), table, truth


def as_fit(name):
    """A tiny model's parameters, as a fit with a covariance of its own."""
    (parameters, table), some = tiny(name), fitted("dwell")[0]
    root = 0.1 * np.random.default_rng(0).normal(size=(parameters.layout.size, 1))
    root[~parameters.layout.free] = 0
    for leader, *followers in parameters.layout.ties:
        root[followers] = root[leader]
    root[parameters.layout.shared_copies[0]] = root[parameters.layout.shared_copies[1]]
    summary = replace(some.data_summary, ranges={n: [-9, 1, 9] for n in "xv"})
    uncertainty = replace(some.uncertainty, root=root, causes={})
    return replace(
        some, parameters=parameters, uncertainty=uncertainty, data_summary=summary
    ), table


def with_slope(fit, answer):
    """An answer at the fit's parameters, and its standard error."""
    moved = (
        replace(fit.parameters, vector=fit.parameters.vector + h * fit.uncertainty.root[:, 0])
        for h in (-1e-5, 1e-5)
    )
    return answer(fit.parameters), np.abs(np.subtract(*map(answer, moved))) / 2e-5


@pytest.mark.parametrize("name", KEYS)
def test_probabilities_are_the_means_over_classes_and_nodes(name):
    fit, _ = as_fit(name)
    model = fit.model
    at = dict.fromkeys(model.inputs, 0.7) | ({"dwell": 2} if model.dwell else {})
    horizon = {"horizon": 2.5} if model.clock == "continuous" else {}

    def answer(parameters):
        mean = sum(w * one.matrix(0.7, 2, 2.5) for one, w in people(parameters, 0.7))
        return mean[parameters.layout.transitions.reach]

    with warnings.catch_warnings(action="ignore", category=ie.FitWarning):  # x may act on no move
        table = ie.transition_probabilities(fit, at, **horizon)
    np.testing.assert_allclose(table[["estimate", "se"]].T, with_slope(fit, answer), atol=1e-7)


@pytest.mark.parametrize("name", ["classes with inputs", "trait", "all three", "continuous"])
def test_stays_effects_and_curves_follow_from_those(name):
    fit, table = as_fit(name)
    at, continuous = dict.fromkeys(fit.model.inputs, 0.7), fit.model.clock == "continuous"

    def stays(parameters):
        total = 0
        for one, weight in people(parameters, 0.7):
            p = [one.matrix(0.7, age).diagonal() for age in (1, 2, 3)]
            by_rows = 1 + p[0] * (1 + p[1] / (1 - p[2]))
            total += weight * (1 / one.odds(0.7).sum(axis=1) if continuous else by_rows)
        return total

    np.testing.assert_allclose(
        ie.sojourn(fit, at)[["estimate", "se"]].T, with_slope(fit, stays), 1e-4
    )
    curves = ie.curves(fit, table, "x", at={n: 0.7 for n in at if n != "x"}, points=3)
    x, moves = curves["x"].iloc[-1], curves.query("kind == 'move'")[2::3]
    expected = ie.transition_probabilities(fit, at | {"x": x})
    np.testing.assert_allclose(moves[["estimate", "se"]], expected[["estimate", "se"]], 1e-4)
    if not fit.model.dwell:
        limit = sum(
            w * np.linalg.matrix_power(one.matrix(x), 2**20)[0]
            for one, w in people(fit.parameters, 0.7)
        )
        np.testing.assert_allclose(curves.query("kind == 'share'")["estimate"][2::3], limit, 1e-6)
        rows = table.assign(v=table.groupby("id")["v"].transform("first"))[table["id"].duplicated()]
        slope = sum(
            row.w * w * (one.matrix(row.x + 1e-5) - one.matrix(row.x - 1e-5)) / 2e-5
            for row in rows.itertuples()
            for one, w in people(fit.parameters, row.v)
        )
        moving = fit.parameters.layout.transitions.reach & ~np.eye(3, dtype=bool)
        effects = ie.marginal_effects(fit, table).query("to != ''")
        np.testing.assert_allclose(effects["estimate"], slope[moving] / rows["w"].sum(), 1e-5)


@pytest.mark.parametrize("name", ["classes of outputs", "all three", "continuous"])
def test_a_forecast_agrees_with_every_path(name):
    fit, table = as_fit(name)
    one = table[table["id"] == 0].assign(
        y=lambda t: t["y"].mask(t.index > 2), n=lambda t: t["n"].mask(t.index > 2)
    )
    found, paths = ie.forecast(fit, one), every_path(fit.parameters, one)
    np.testing.assert_allclose(found[["p_A", "p_B", "p_C"]], by_row(paths)[3:])
    each = {(p.group, p.trait): p for p, _ in people(fit.parameters, 0)}
    rates = [
        each[c, b][f"lambda[n,{'ABC'[path[-1]]}]"] * np.exp(each[c, b]["loading[n]"] * b)
        for c, b, path, _ in paths.to_numpy()
    ]
    assert found["expected_n"].iloc[-1] == pytest.approx(np.average(rates, weights=paths["joint"]))


@pytest.mark.parametrize("name", richer_models.CASES)
@pytest.mark.full
def test_a_fit_recovers_the_truth_and_passes_its_checks(name, tmp_path):
    fit, table, truth = fitted(name)
    found = fit.summary().assign(truth=truth.to_dict().values()).dropna()
    assert not fit.warnings and (abs(found["estimate"] - found["truth"]) < 4 * found["se"]).all()
    assert not ie.diagnose_residuals(fit, table, simulations=2).checks["flagged"].any()
    assert not ie.diagnose_identifiability(fit, table).findings()

    ie.save_fit(fit, tmp_path)
    again = ie.load_fit(tmp_path)
    assert again.model == fit.model and "format_version = 3" in (tmp_path / "fit.toml").read_text()
    pd.testing.assert_frame_equal(ie.decode(again, table), fit.posterior_states, check_dtype=False)
    assert ie.score(again, table)["log_likelihood"].sum() == pytest.approx(
        fit.log_likelihood, abs=1e-6
    )

    # The spread of 40 draws has a relative error of 11%.
    spread = ie.bootstrap(again, table, replications=40, workers=1).table["se"][found.index]
    assert np.abs(np.log(spread / found["se"])).max() < 0.55
    study = ie.validate(again, table, replications=2, workers=1)
    assert study.failures.empty and set(study.table["name"]) == set(found["name"])


def test_a_trait_on_a_gaussian_is_the_random_intercept_model():
    rng, ids = np.random.default_rng(0), np.arange(60).repeat(25)
    table = pd.DataFrame(
        {"id": ids, "y": 50 + 20 * rng.normal(size=60)[ids] + 10 * rng.normal(size=1_500)}
    )
    model = ie.Model(1, id="id", emissions={"y": "gaussian"}, random={"outputs": ["y"]})
    y, fit = table["y"].to_numpy().reshape(60, 25), ie.fit(table, model)
    within = y.var(axis=1, ddof=1).mean()
    between = y.mean(axis=1).var() - within / 25
    exact = stats.multivariate_normal(np.full(25, y.mean()), within * np.eye(25) + between).logpdf(
        y
    )
    assert fit.log_likelihood == pytest.approx(exact.sum(), abs=0.01)
    assert fit.parameters.to_dict()["loading[y]"] == pytest.approx(between**0.5, rel=2e-3)
    shrunk = (y.mean(axis=1) - y.mean()) * between**0.5 / (between + within / 25)
    np.testing.assert_allclose(ie.decode(fit, table)["trait"][::25], shrunk, atol=5e-3)


def test_longer_sequences_than_the_fitted_ones_get_more_nodes():
    rng, ids = np.random.default_rng(0), np.arange(200).repeat(2)
    model = ie.Model(1, id="id", emissions={"y": "gaussian"}, random={"outputs": ["y"]})
    fit = ie.fit(pd.DataFrame({"id": ids, "y": rng.normal(rng.normal(size=200)[ids])}), model)
    (mu, sigma, loading), y = fit.summary()["estimate"][1:], rng.normal(0.3, 1, 300)
    exact = stats.multivariate_normal(np.full(300, mu), sigma**2 * np.eye(300) + loading**2)
    found = ie.score(fit, pd.DataFrame({"id": 0, "y": y}))["log_likelihood"][0]
    assert found == pytest.approx(exact.logpdf(y), abs=0.01)


def test_a_mean_over_a_class_that_never_gets_there_has_no_interval():
    table, model, _ = hard_designs.movers_and_stayers(np.random.default_rng(0))
    keys = {"initial": {"allowed": ["S1"]}, "fixed": {"alpha[S1->S2,C2]": -np.inf}}
    model = model.replace(classes={"count": 2}, **keys)
    values = {"alpha[S1->S2,C1]": -1, "alpha[S2->S3,C1]": -2, "mu[y,S2]": 3, "mu[y,S3]": 6}
    fit = ie.fit(
        hard_designs.drawn_case(np.random.default_rng(0), table, model, values).table, model
    )
    with pytest.warns(ie.FitWarning, match="no interval for S2->S2, S2->S3"):
        ie.transition_probabilities(fit)
    assert ie.transition_probabilities(fit, {"class": "C1"})["se"].notna().all()


def test_a_closed_move_survives_the_bundle_the_bootstrap_and_a_study(tmp_path):
    table, model, _ = hard_designs.movers_and_stayers(np.random.default_rng(0))
    ie.save_fit(ie.fit(table, model), tmp_path / "fit")
    fit, closed = ie.load_fit(tmp_path / "fit"), "alpha[S2->S3,C2]"
    assert fit.parameters.to_dict()[closed] == -np.inf and fit.n_parameters == 11
    found = ie.bootstrap(fit, table, replications=39, workers=1).table.set_index("name")
    assert found["se"].isna().tolist() == (found.index == closed).tolist()
    for count in (2, 3):  # the second resumes the first
        study = ie.validate(fit, table, replications=count, workers=1, output=tmp_path / "study")
    assert study.failures.empty and len(ie.load_study(tmp_path / "study").table) == 13
    stays = [ie.sojourn(fit, at)["estimate"][1] for at in ({}, {"class": "C1"})]
    assert stays == [np.inf, pytest.approx(1 + np.exp(-found["estimate"]["alpha[S2->S3,C1]"]))]


@pytest.mark.parametrize("keys", [{"classes": {"count": 2}}, {"random": {"outputs": ["y"]}}])
def test_lagged_outputs_are_fed_back_within_each_class_and_node(keys):
    model = ie.Model(
        2, id="id", transitions={"inputs": ["lag(y)"]}, emissions={"y": "bernoulli"}, **keys
    )
    layout = Layout(model, Coding(nodes=8))
    vector = np.random.default_rng(0).normal(0, 1.5, layout.size)
    truth = ie.FitParameters(layout, layout.assign(vector, {}))
    fit = as_fit("trait")[0]
    certain = replace(fit.uncertainty, root=np.zeros((layout.size, 0)))
    fit = replace(fit, parameters=truth, uncertainty=certain)
    fit = replace(fit, data_summary=replace(fit.data_summary, ranges={"y": [0, 0.5, 1]}))
    every = pd.DataFrame({"id": np.arange(24) // 3, "y": np.ravel([*product([0, 1], repeat=3)])})
    chances = np.exp(ie.score(fit, every)["log_likelihood"].to_numpy())
    blank = ie.make_panel(pd.DataFrame({"id": np.arange(30_000) // 3, "y": 0}), model)
    drawn = sample_panel(truth, blank, np.random.default_rng(0)).outputs["y"].reshape(-1, 3)
    np.testing.assert_allclose(
        np.bincount((drawn @ [4, 2, 1]).astype(int), minlength=8) / 1e4, chances, atol=4 * 0.005
    )
    ahead = ie.forecast(fit, pd.DataFrame({"id": 0, "y": [1, None, None]}), simulations=10_000)
    assert ahead["expected_y"].iloc[-1] == pytest.approx(
        chances[[5, 7]].sum() / chances[4:].sum(), abs=4 * 0.005
    )


def test_a_trait_on_an_ordinal_output_raises_the_level():
    model = ie.Model(
        1, emissions={"y": {"family": "ordinal", "levels": [0, 1, 2]}}, random={"outputs": ["y"]}
    )
    values = {"cut[y=0,S1]": -1, "cut[y=1,S1]": 1, "loading[y]": 2}
    panel = ie.make_panel(pd.DataFrame({"y": [2, 2]}), model)
    fit = replace(
        fitted("dwell")[0], parameters=ie.FitParameters.from_values(model, values, panel.coding)
    )
    moments = [
        integrate.quad(
            lambda b, k=k: b**k * special.expit(2 * b - 1) ** 2 * stats.norm.pdf(b), -9, 9
        )[0]
        for k in (0, 1)
    ]
    assert ie.decode(fit, panel)["trait"][0] == pytest.approx(moments[1] / moments[0], rel=1e-5)


def test_too_few_nodes_are_reported_with_the_change_that_remains(monkeypatch):
    monkeypatch.setattr(graph, "MAX_INTERNAL_STATES", 14)
    table, model, _ = hard_designs.trait_on_an_output(np.random.default_rng(0))
    with pytest.warns(ie.FitWarning, match=r"coarse_quadrature: .* 7 nodes.* by \d"):
        ie.fit(table, model, starts=2)


def test_classes_are_ordered_by_size_unless_a_start_names_them():
    fit, table, _ = fitted("classes")
    assert ie.decode(fit, table)["p_class_C1"].mean() > 0.5
    named = ie.fit(table, fit.model.replace(start={"alpha[S1->S2,C1]": 0, "alpha[S1->S2,C2]": -3}))
    assert named.log_likelihood == pytest.approx(fit.log_likelihood, abs=1e-4)
    np.testing.assert_allclose(
        *(ie.decode(f, table)[f"p_class_C{c}"] for f, c in ((fit, 1), (named, 2))), atol=2e-3
    )


def test_select_finds_two_classes_and_compare_warns():
    fit, table, _ = fitted("classes")
    plain = ie.fit(table, fit.model.replace(classes={}))
    with warnings.catch_warnings(action="ignore", category=ie.FitWarning):
        criteria = ie.select(table, fit.model, classes=[1, 2, 3], effort="low").set_index("classes")
    assert criteria["bic"].idxmin() == 2 and criteria["log_likelihood"].is_monotonic_increasing
    np.testing.assert_allclose(criteria["bic"][:2], [plain.bic, fit.bic], atol=1e-2)
    with pytest.warns(ie.FitWarning, match="boundary: one class fewer"):
        assert ie.compare(plain, fit).df == 6
    assert ie.fit(table, fit.model, start_from=plain).settings.starts == 10


@pytest.mark.filterwarnings("ignore:no_trait")
def test_one_loading_is_tested_against_half_a_chi_square():
    rng, ids, p_values, zeros = np.random.default_rng(0), np.arange(50).repeat(4), [], 0
    model = ie.Model(1, id="id", emissions={"y": "gaussian"})
    for _ in range(8):
        table = pd.DataFrame({"id": ids, "y": rng.normal(size=200)})
        fits = [ie.fit(table, model.replace(random=r), starts=1) for r in ({}, {"outputs": ["y"]})]
        with pytest.warns(ie.FitWarning, match="half"):
            test = ie.compare(*fits)
        y = table["y"].to_numpy().reshape(50, 4)
        at_zero = y.mean(axis=1).var() < y.var(axis=1, ddof=1).mean() / 4
        assert any(message.startswith("no_trait") for message in fits[1].warnings) == at_zero
        p_values.append((test.p_value, 1 if at_zero else stats.chi2.sf(test.statistic, 1) / 2))
        zeros += at_zero
    assert 0 < zeros < 8
    np.testing.assert_allclose(*np.transpose(p_values))


def test_those_who_never_leave_change_no_other_household():
    scenario = load_scenario(households=400, feedback=0)
    before, after = (
        ie.simulate(scenario.changed({"households": {"never_leave": s}})) for s in (0, 0.3)
    )
    stays = after.data["never_leave"].to_numpy()[::121] == 1
    assert abs(stays.mean() - 0.3) < 4 * (0.21 / 400) ** 0.5 and "never_leave" not in before.data
    assert after.states[stays].max() == 1 and (after.states == before.states)[~stays].all()


def test_an_age_beyond_every_stay_is_an_extrapolation():
    _, table, _ = fitted("dwell")
    moves = {"dwell": {"S2": 60}, "inputs_by_move": {"S2->S1": ["spline(dwell, 2)"]}}
    fit = ie.fit(table, ie.Model(2, id="id", transitions=moves, emissions={"y": "gaussian"}))
    assert "spline(dwell, 2) has knots at 1, 7.746, 60" in repr(fit)
    with pytest.warns(ie.FitWarning, match="extrapolation: 'dwell'"):
        ie.transition_probabilities(fit, {"dwell": 50})
    with warnings.catch_warnings(action="error"):
        assert 8 < ie.curves(fit, table, "dwell")["dwell"].max() < 40


MOVES = {"dwell": {"A": 5}, "inputs_by_move": {"A->B": ["dwell"]}}
STATIONARY, CLOCK = {"initial": {"stationary": True}}, {"clock": "continuous"}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (STATIONARY | {"classes": {"count": 2}}, "stationary start together with classes"),
        (STATIONARY | {"random": {"outputs": ["y"]}}, "stationary start together with a random"),
        (STATIONARY | {"transitions": MOVES}, "stationary start together with dwell"),
        (STATIONARY | {"transitions": CLOCK}, "stationary start together with a continuous"),
        ({"transitions": MOVES | CLOCK}, "dwell together with a continuous clock"),
        ({"transitions": CLOCK, "gaps": "fill"}, "no gaps to fill"),
        ({"transitions": CLOCK, "time": None}, "needs the key 'time'"),
        ({"transitions": CLOCK, "step": "1h"}, "these are numbers"),
        ({"transitions": {"allowed": ["A->B"], "exact": ["B"]}}, "exact needs clock"),
        ({"transitions": {"clock": "real"}}, "clock 'real'"),
        ({"transitions": {"dwell": {"A": 5}}}, "no move out of it"),
        ({"transitions": {"dwell": {"A": 5}, "inputs": ["dwell"]}}, "B->A uses dwell"),
        ({"transitions": MOVES | {"dwell": {"A": 10**9}}}, "1,000,000,001 internal states"),
        ({"transitions": MOVES | {"dwell": {"A": 99}}, "classes": {"count": 11}}, "limit is 1,000"),
        ({"transitions": MOVES, "initial": {"inputs": ["dwell"]}}, "only to moves"),
        (
            {"transitions": {"dwell": {"A": 2}, "inputs_by_move": {"A->B": ["dwell", "dwell^2"]}}},
            "collinear",
        ),
        ({"classes": {"count": 2, "vary": ["lamda"]}}, "Did you mean 'lambda'"),
        ({"classes": {"count": 2, "vary": []}}, "leaves the classes alike"),
        ({"classes": {"count": 2, "inputs": ["lag(t)"]}}, r"\[classes\] inputs cannot hold"),
        ({"classes": {"count": 2}, "fixed": {"alpha[A->B]": 0}}, r"alpha\[A->B,C"),
        ({"classes": {"count": 2, "vary": ["loading"]}, "random": {"outputs": ["y"]}}, "loading"),
        ({"random": {"outputs": ["y"]}, "emissions": {"y": "categorical"}}, "not supported on 'y'"),
        ({"random": {"moves": ["A->A"]}}, "not an allowed move"),
        ({"start": {"alpha[A->B]": -np.inf}}, "finite"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(keys, message):
    table = pd.DataFrame({"t": range(6), "y": [0, 1, 2, 1, 0, 3]})
    with pytest.raises(ie.InputError, match=message):
        ie.fit(table, ie.Model(["A", "B"], **{"time": "t", "emissions": {"y": "poisson"}} | keys))
