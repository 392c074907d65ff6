"""What is closed, separated, tied or never seen leaves the rest of a fit's answers right."""

import numpy as np
import pandas as pd
import pytest
from _faults import MODEL, faulty
from _panels import by_name
from numpy.testing import assert_allclose
from scipy.special import expit

import iohmm_evac as ie

LEAVING = ie.Model(
    ["home", "gone"],
    id="id",
    known="seen",
    initial={"allowed": ["home"]},
    transitions={"allowed": ["home->gone"], "inputs": ["x", "shut"]},
)


@pytest.fixture(scope="module")
def doors():
    """Nobody leaves while the door is shut."""
    rng = np.random.default_rng(0)
    x, shut = rng.normal(size=(300, 12)), rng.random((300, 12)) < 0.4
    goes = (rng.random(x.shape) < expit(-2 + x + 1.5 * rng.normal(size=(300, 1)))) & ~shut
    goes[:, 0] = False
    seen = np.where(goes.cumsum(axis=1), "gone", "home").ravel()
    return pd.DataFrame(
        {"id": np.arange(300).repeat(12), "x": x.ravel(), "shut": 1 * shut.ravel(), "seen": seen}
    )


@pytest.mark.parametrize("value", [-40, -np.inf])
@pytest.mark.parametrize(
    "keys", [{}, {"random": {"moves": ["home->gone"]}}, {"classes": {"count": 2}}], ids=str
)
def test_a_closed_move_is_as_if_those_rows_were_not_there(value, keys, doors, tmp_path):
    closed = ie.fit(doors, LEAVING.replace(fixed={"beta[home->gone,shut]": value}, **keys))
    moves = {"allowed": ["home->gone"], "inputs": ["x"]}
    opened = ie.fit(
        doors[(doors["shut"] == 0) | (doors.index % 12 == 0)],
        LEAVING.replace(transitions=moves, **keys),
    )
    assert closed.log_likelihood == pytest.approx(opened.log_likelihood, abs=0.02)
    ie.save_fit(closed, tmp_path)
    ours, theirs = (
        ie.transition_probabilities(f, {"x": 0}) for f in (ie.load_fit(tmp_path), opened)
    )
    assert_allclose(ours[["estimate", "se"]], theirs[["estimate", "se"]], rtol=0.02, atol=1e-9)
    assert ie.whatif(closed, doors, set={"shut": 1}).headline["changed"].iloc[1] < 1e-9
    again = ie.fit(doors, closed.model, start_from=closed)
    assert again.log_likelihood == pytest.approx(closed.log_likelihood, abs=0.02)


def test_only_a_0_or_1_can_close_a_move(doors):
    with pytest.raises(ie.InputError, match="must be 0 or 1"):
        ie.fit(doors, LEAVING.replace(fixed={"beta[home->gone,x]": -np.inf}))


@pytest.mark.parametrize("never", [1, 0])
def test_a_separated_slope_leaves_the_other_group_its_interval(never, doors):
    table = doors if never else doors.eval("shut = 1 - shut")
    fit = ie.fit(table, LEAVING)
    plain = ie.fit(doors, LEAVING.replace(fixed={"beta[home->gone,shut]": -np.inf}))
    ours, theirs = ie.sojourn(fit, {"shut": 1 - never}), ie.sojourn(plain, {"shut": 0})
    assert_allclose(ours[["estimate", "se"]][:1], theirs[["estimate", "se"]][:1], rtol=1e-3)
    assert ie.transition_probabilities(fit, {"shut": never})["se"][:2].isna().all()
    curve = ie.curves(fit, table, "shut").query(
        "kind == 'move' and `from` == 'home' and to == 'gone'"
    )
    assert curve["se"].isna().tolist() == [not never, bool(never)]
    effects = ie.marginal_effects(fit, table)["se"], ie.marginal_effects(plain, doors)["se"]
    assert effects[0][0] == pytest.approx(effects[1][0], rel=1e-3) and np.isnan(effects[0][1])


def test_an_outputs_slope_is_offered_the_outputs_ridge():
    table = pd.DataFrame({"u": [0, 1] * 40, "y": [0, 1, 1, 1] * 20})
    fit = ie.fit(table, ie.Model(1, emissions={"y": {"family": "bernoulli", "inputs": ["u"]}}))
    (warning,) = fit.warnings
    assert warning.name == "separation" and "ridge on the output" in warning


@pytest.mark.parametrize("family", ["gaussian", "gamma"])
def test_states_that_share_a_mean_are_ordered_by_their_spread(family):
    z = faulty(people=60)["z"].to_numpy()
    y = np.random.default_rng(0).gamma(shape := np.where(z, 2, 200), 5 / shape)
    model = ie.Model(2, emissions={"y": family}, tied=[["mu[y,S1]", "mu[y,S2]"]])
    for seed in range(4):
        fit = ie.fit(pd.DataFrame({"y": y}), model, seed=seed, effort="low")
        assert (fit.posterior_states["state"] == z).mean() > 0.85


def test_a_fit_says_when_its_states_are_not_those_of_the_start():
    table = faulty(people=60)
    assert not ie.fit(table, MODEL).warnings
    one_way = table[table.groupby("id")["z"].cummax() == table["z"]]
    wrong = MODEL.replace(time=None, transitions={"allowed": ["on->off"]})
    assert "of off describes the fitted on" in "".join(ie.fit(one_way, wrong).warnings)


def test_an_output_that_a_state_never_shows_has_no_say_in_a_forecast():
    table = faulty(people=100, steps=10).assign(
        heard=lambda t: t["z"], size=lambda t: t["y"].where(t["z"] == 1)
    )
    model = ie.Model(["off", "on"], id="id", emissions={"heard": "bernoulli", "size": "gaussian"})
    fit = ie.fit(table, model.replace(fixed={"p[heard,off]": 0}))
    assert not fit.warnings and "never seen" in by_name(fit)["note"]["sigma[size,off]"]
    future = pd.DataFrame({"id": 0, "heard": [0, None, None], "size": np.nan})
    assert_allclose(ie.forecast(fit, future)["expected_size"], table["size"].mean(), rtol=1e-5)


def test_an_outputs_input_is_needed_only_where_the_output_is():
    table = faulty(people=30)
    table.loc[::3, "y"] = np.nan
    model = MODEL.replace(emissions={"y": {"family": "gaussian", "inputs": ["other"]}})
    sparse = table.assign(other=table["other"].where(table["y"].notna()))
    whole, patchy = (ie.fit(own, model, starts=1) for own in (table, sparse))
    assert patchy.log_likelihood == pytest.approx(whole.log_likelihood)
    with pytest.raises(ie.InputError, match=r"'other'.* missing"):
        ie.forecast(patchy, sparse)
