"""The search finds the best maximum, keeps its promises, and owns up when it may not have."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from _panels import drawn

import iohmm_evac as ie
from iohmm_evac.diagnostics.monte_carlo import collect
from iohmm_evac.estimation.estimator import find_maximum
from iohmm_evac.estimation.maxima import Screen
from iohmm_evac.estimation.multistart import Search, give_account
from iohmm_evac.estimation.results import Settings
from iohmm_evac.estimation.split_merge import EFFORTS
from iohmm_evac.estimation.starting_values import Starts
from iohmm_evac.likelihood.likelihood import Likelihood
from iohmm_evac.model.parameters import Layout
from iohmm_evac.workflows.validate import aligned_tables
from studies import search
from studies.hard_designs import DESIGNS
from studies.search import PANELS, TABLES, count_misses

pytestmark = pytest.mark.filterwarnings("ignore::iohmm_evac.FitWarning")
THREE = ie.Model(3, id="id", emissions={"y": "gaussian"})
TRUE = {f"alpha[S{k + 1}->S{j + 1}]": -3 for k, j in THREE.moves} | {"mu[y,S2]": 6, "mu[y,S3]": 9}
STUCK = {"mu[y,S1]": -0.5, "mu[y,S2]": 0.5, "mu[y,S3]": 7.5}  # two states on the first heap


def heaps(sequences=50):
    return drawn(THREE, TRUE, pd.DataFrame({"id": np.arange(30 * sequences) // 30, "y": 0.0}))


def hard(design, seed=0):
    return DESIGNS[design](np.random.default_rng(seed))


def height(table, model, **settings):
    return search.height(ie.fit(table, model, se="none", **settings))


def names(warnings):
    return {message.partition(":")[0] for message in warnings}


@pytest.mark.parametrize("design", [name for name in DESIGNS if "storm" not in name])
def test_a_hard_design_is_fitted_as_well_as_from_the_truth(design):
    table, model, truth = hard(design)
    assert height(table, model) > height(table, model, start_from=truth) - 1


def test_the_storm_is_found_without_departures_from_a_partial_start():
    storm = ie.simulate(households=300)
    outputs = {"displacement": "gaussian", "comm": {"family": "poisson", "inputs": ["daylight"]}}
    model = storm.model.replace(emissions=outputs, start={"mu[displacement,SH]": 80})
    assert height(storm.data, model) > height(storm.data, model, start_from=storm.parameters) - 0.1


@pytest.mark.parametrize("design", ["An input on one move", "Sampled, close labellings"])
@pytest.mark.full
def test_more_starts_never_end_lower(design):
    table, model, _ = hard(design, 1)
    heights = [height(table, model, starts=count) for count in (1, 2, 4, 5, 6, 11)]
    assert np.diff(heights).min() >= 0 and heights[-1] > heights[0] + 1


def test_the_threads_do_not_change_the_search():
    table, model, _ = hard("Sampled, close labellings")
    one, two = (ie.fit(table, model, se="none", threads=count) for count in (1, 2))
    pd.testing.assert_frame_equal(one.starts, two.starts, check_exact=True)


def test_whatever_screened_better_than_the_winner_was_finished():
    overtaken = 0
    for seed in range(4):
        table, model, truth = hard("Sampled, close labellings", seed)
        search = find_maximum(Likelihood(truth.layout, ie.make_panel(table, model)), Settings())
        steps = [search.finished.get(maximum) for maximum in search.screened.ranked]
        place = [bool(step) and step.end is search.best for step in steps].index(True)
        assert all(step and step.run.stop_reason == "tolerance" for step in steps[:place])
        overtaken += place
    assert overtaken


@pytest.mark.parametrize("sequences", [50, 1_200])
def test_a_given_start_is_climbed_to_the_end_even_if_it_loses(sequences):
    table, model = heaps(sequences), THREE.replace(start=STUCK)
    fit, alone = (ie.fit(table, model, effort="low", starts=count) for count in (5, 1))
    first = fit.starts.iloc[0]
    assert first["kind"] == "given" and not first["screened_only"] and alone.converged
    traced = fit.trace.query("start == 1")["log_likelihood"].iloc[-1]
    assert traced == pytest.approx(alone.log_likelihood, abs=1e-3)  # two climbs, one flat ridge
    assert first["shortfall"] == pytest.approx(fit.log_likelihood - alone.log_likelihood)
    assert first["shortfall"] > 100


@pytest.mark.parametrize("seed", range(4))
def test_a_state_keeps_its_description_when_another_start_wins(seed):
    start = {"mu[y,S1]": 8, "sigma[y,S1]": 2, "mu[y,S2]": -0.5, "mu[y,S3]": 0.5}
    fit = ie.fit(heaps(), THREE.replace(start=start), effort="high", starts=1, seed=seed)
    assert fit.starts["changes"][0] and fit.parameters.to_dict()["mu[y,S1]"] > 5


def test_effort_sets_the_starts_and_the_local_search(tmp_path):
    table, stuck = heaps(), ie.FitParameters.from_values(THREE, STUCK)
    fits = {effort: ie.fit(table, THREE, effort=effort) for effort in EFFORTS}
    assert [len(fit.starts) for fit in fits.values()] == [5, 10, 30]
    best = fits["normal"].log_likelihood
    assert height(table, THREE, start_from=stuck) < best - 100
    assert height(table, THREE, start_from=stuck, effort="high") == pytest.approx(best, abs=1e-3)

    table, model, _ = hard("An input on one move", 1)
    low = ie.fit(table, model, effort="low", starts=6)
    assert not low.starts["changes"].any() and ie.fit(table, model).starts["changes"].any()
    ie.save_fit(low, tmp_path)
    assert ie.load_fit(tmp_path).settings == low.settings and len(low.maxima) > 1
    pd.testing.assert_frame_equal(ie.load_fit(tmp_path).maxima, low.maxima, check_exact=True)
    with pytest.raises(ie.InputError, match="effort"):
        ie.select(table, THREE, [2], effort="hihg")


def test_a_fit_of_release_1_has_one_known_maximum():
    fit = ie.load_fit(Path(__file__).parents[1] / "format_1" / "fit")
    assert fit.settings.effort == "low" and fit.maxima["starts"].tolist() == [fit.starts_at_best]
    assert f"{fit.starts_at_best} of {fit.settings.starts} starts" in str(fit)


def searched(*starts):
    """The account of a search without local steps, from (kind, values) pairs."""
    points = [(kind, ie.FitParameters.from_values(THREE, values)) for kind, values in starts]
    likelihood = Likelihood(points[0][1].layout, ie.make_panel(heaps(), THREE))
    search = Search(Screen(likelihood, 1, 0), EFFORTS["low"])
    for kind, point in points:
        search.add_whole(kind, likelihood.coordinates.to_standard(point))
        search.improve()
    search.finish()
    return give_account(search)


def test_agreement_counts_only_between_kinds():
    good, other, poor = ("outputs", TRUE), ("random", TRUE), ("random", STUCK)
    assert names(searched(good, good, good, poor).warnings) == {"lone_start"}
    account = searched(good, poor, other)
    assert not account.warnings and account.starts["reached_best"].tolist() == [True, False, True]
    assert account.maxima["kinds"].tolist() == ["outputs, random", "random"]
    assert account.maxima["shortfall"][1] == account.starts["shortfall"][1] > 100


def test_a_late_record_is_a_warning():
    good, poor = [("outputs", TRUE), ("random", TRUE)], [("random", STUCK)] * 7
    assert names(searched(*poor, *good).warnings) == {"still_improving"}
    assert not searched(*poor[1:], *good, poor[0], poor[0]).warnings


def test_moves_start_at_the_pace_of_the_observations():
    table, model, truth = hard("A fine grid, 99% missing")
    starts = Starts(likelihood := Likelihood(truth.layout, ie.make_panel(table, model)))
    x = starts.point(2, {}, np.random.default_rng(0))
    stay = np.exp(-likelihood.coordinates.to_user(x).to_dict()["alpha[S1->S2]"])
    assert starts.kind(2) == "segments" and 5 * 150 < stay < 60 * 150


@pytest.mark.parametrize("states", [range(1, 8), [2, 5, 7]])
def test_the_likelihood_never_falls_as_states_are_added(states):
    table = hard("Six unequal states").table.head(600)
    criteria = ie.select(table, THREE, states, starts=1, effort="low")
    alone = [height(table, THREE.replace(states=count), starts=1) for count in states]
    assert np.diff(criteria["log_likelihood"]).min() > -1e-6
    gains = criteria["log_likelihood"] - alone
    assert gains.min() > -1e-6 and gains.max() > 0.1


def test_a_collapse_neither_lowers_a_larger_model_nor_spreads_to_a_smaller():
    table = heaps(4).round()
    criteria = ie.select(table, THREE, [2, 6, 7, 8], effort="low").set_index("states")
    alone = [ie.fit(table, THREE.replace(states=count), effort="low") for count in (2, 8)]
    assert ["collapsed_variance" in names(fit.warnings) for fit in alone] == [False, True]
    assert criteria["log_likelihood"][2] == pytest.approx(alone[0].log_likelihood, abs=1e-3)
    assert np.diff(criteria["log_likelihood"]).min() > -1e-6


def test_a_given_start_that_collapses_is_set_aside_with_a_warning():
    table = pd.DataFrame({"y": np.random.default_rng(0).normal(np.arange(200) // 50 % 2)})
    table.loc[7, "y"] = 9
    model = ie.Model(2, emissions={"y": "gaussian"}, start={"mu[y,S2]": 9, "sigma[y,S2]": 0.01})
    fit, alone = ie.fit(table, model), ie.fit(table, model, starts=1)
    assert fit.starts["collapsed"][0] and alone.log_likelihood > fit.log_likelihood
    assert "start_set_aside" in names(fit.warnings) - names(alone.warnings)


def test_a_study_counts_the_fits_below_the_truth():
    truth, stuck = (ie.FitParameters.from_values(THREE, values) for values in (TRUE, STUCK))
    settings = Settings(starts=1, start_from=stuck.to_dict())
    with pytest.raises(ArithmeticError) as caught:
        aligned_tables(truth, ie.make_panel(heaps(), THREE), None, settings, ["information"])
    reasons = [f"ArithmeticError: {caught.value}"] * 2 + ["ArithmeticError: EM stopped"]
    records = [{"replication": i, "failure": reason} for i, reason in enumerate(reasons)]
    study = collect(records, {"mu": 0}, {"start": "blind"})
    assert study.below_truth == 2 and "2 blind fits ended below the truth" in str(study)


def test_very_heavy_tails_are_not_taken_for_a_collapse():
    y = 5 + 2 * np.random.default_rng(0).standard_t(0.15, 2_000)
    fit = ie.fit(pd.DataFrame({"y": y}), ie.Model(1, emissions={"y": "student_t"}))
    found = fit.summary().set_index("name").loc[["mu[y,S1]", "sigma[y,S1]", "df[y,S1]"]]
    assert (np.abs(found["estimate"] - [5, 2, 0.15]) < 4 * found["se"]).all()


def test_a_miss_is_more_than_1_below_the_truths_fit():
    fits = pd.DataFrame({"fitter": "now", "design": "d", "panel": range(4), "warned": False})
    blind = fits.assign(log_likelihood=[-12, -11.5, -10.9, -5], warned=[True, False, False, True])
    (row,) = count_misses(blind, fits.assign(log_likelihood=-10.0)).itertuples()
    assert (row.fits, row.missed, row.silent, row.warned) == (4, 2, 1, 2)


def test_the_stored_count_of_misses_covers_the_catalogue():
    stored = pd.read_csv(TABLES / "search.csv").query("fitter == 'iohmm-evac'")
    assert stored["design"].tolist() == list(DESIGNS), "run make study-search"
    assert set(stored["fits"]) == {PANELS}


@pytest.mark.parametrize("lengths", [[80_000], [50_000, *[10] * 3_000]])
@pytest.mark.full
def test_a_long_sequence_is_screened_on_windows_and_still_reaches_the_maximum(lengths):
    rng, outputs = np.random.default_rng(0), {"y": {"family": "gaussian", "inputs": ["lag(y)"]}}
    model = ie.Model(3, id="id", transitions={"inputs": ["u"]}, emissions=outputs)
    values = {f"alpha[S{k + 1}->S{j + 1}]": -3 for k, j in model.moves}
    values |= {"mu[y,S2]": 2, "mu[y,S3]": 5, "beta[S1->S2,u]": 1}
    table = pd.DataFrame({"id": np.repeat(range(len(lengths)), lengths), "y": 0.0})
    table["u"] = rng.normal(size=len(table))
    table = drawn(model.replace(emissions={"y": "gaussian"}), values, table)
    search = find_maximum(
        Likelihood(Layout(model, (panel := ie.make_panel(table, model)).coding), panel), Settings()
    )
    truth = ie.FitParameters.from_values(model, values, panel.coding)
    assert search.screen.sample.panel.n_rows < 17_000
    best = ie.fit(table, model, start_from=truth, se="none").log_likelihood
    assert search.best.run.expectation.log_likelihood == pytest.approx(best, abs=1e-3)
