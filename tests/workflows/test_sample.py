"""A sample keeps the user's table, and draws from the model that it was given."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from _panels import EVERYTHING, SWITCH, everything, switching
from pandas.testing import assert_frame_equal

import iohmm_evac as ie


@pytest.fixture(scope="module")
def table():
    return everything(200).sample(frac=1, random_state=0).assign(remark="007")


@pytest.fixture(scope="module")
def fit(table):
    return ie.fit(table, EVERYTHING, starts=2)


def test_only_the_outputs_change_and_they_keep_their_gaps(fit, table):
    before, outputs = table.copy(), [output.name for output in EVERYTHING.outputs]
    drawn = ie.sample(fit, table)
    assert_frame_equal(table, before)
    assert_frame_equal(drawn[table.columns].drop(columns=outputs), table.drop(columns=outputs))
    assert_frame_equal(drawn[outputs].isna(), table[outputs].isna())
    assert (drawn[outputs] != table[outputs]).mean().min() > 0.1
    assert (drawn["label"] == np.take(EVERYTHING.states, drawn["state"])).all()
    assert np.isfinite(ie.score(fit, drawn)["log_likelihood"]).all()


def test_the_draws_follow_the_seed_and_not_the_order_of_the_rows(fit, table):
    drawn = ie.sample(fit, table, seed=3)
    assert_frame_equal(ie.sample(fit, table.sort_index(), seed=3), drawn.sort_index())
    assert not ie.sample(fit, table, seed=4)["state"].equals(drawn["state"])


def test_an_output_in_another_spelling_is_replaced_under_its_own_heading(fit, table):
    shouted = ie.sample(fit, table.rename(columns=str.upper))
    assert_frame_equal(shouted.rename(columns=str.lower), ie.sample(fit, table))
    assert list(shouted)[:-2] == [name.upper() for name in table]


def test_a_lagged_output_is_fed_its_own_draws():
    model = ie.Model(1, emissions={"y": {"family": "gaussian", "inputs": ["lag(y)"]}})
    chosen = ie.FitParameters.from_values(model, {"slope[y,S1,lag(y)]": 0.8, "mu[y,S1]": 1})
    y = ie.sample(chosen, pd.DataFrame({"y": np.full(5_000, 40.0)}))["y"].to_numpy()
    found = sm.OLS(y[1:], sm.add_constant(y[:-1])).fit()
    assert y[0] == 40 and (abs(found.params - [1, 0.8]) < 4 * found.bse).all()


def test_a_fits_levels_keep_their_effects_and_new_ones_are_drawn():
    model = ie.Model(1, id="g", emissions={"y": {"family": "gaussian", "inputs": ["random(g)"]}})
    plan = pd.DataFrame({"g": np.arange(20_000) // 100})
    pilot = ie.sample(ie.FitParameters.from_values(model, {"sd[y,S1,random(g)]": 2}), plan[:4_000])
    fit = ie.fit(pilot, model)
    means = ie.sample(fit, plan, seed=1).groupby("g")["y"].mean()
    np.testing.assert_allclose(means[:40], pilot.groupby("g")["y"].mean(), atol=0.4)
    assert means[40:].std() == pytest.approx(fit.parameters.to_dict()["sd[y,S1,random(g)]"], 0.2)


def test_the_command_writes_the_functions_table_and_spares_its_input(run):
    switching(30).assign(zip="007").to_csv("a.csv", index=False)
    ie.save_fit(fit := ie.fit("a.csv", SWITCH, starts=2), "fit")
    assert run("sample --fit fit --input a.csv --seed 2 --output b.csv")[0] == 0
    written = pd.read_csv("b.csv", dtype={"zip": str})
    np.testing.assert_allclose(written["y"], ie.sample(fit, "a.csv", seed=2)["y"])
    assert set(written["zip"]) == {"007"}
    status, _, err = run("sample --fit fit --input a.csv --output a.csv")
    assert status == 2 and "is an input" in err
