"""Backtests and totals: nothing leaks, the answers are right, and every kind of model has them."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import iohmm_evac as ie

pytestmark = pytest.mark.filterwarnings("ignore::iohmm_evac.FitWarning")

LEAVING = ie.Model(
    ["home", "gone"],
    id="id",
    time="t",
    known="seen",
    initial={"allowed": ["home"]},
    transitions={"allowed": ["home->gone"], "inputs": ["x"]},
)


def leavers(people=1_200, steps=8, seed=0, towns=6, spread=0.0):
    rng = np.random.default_rng(seed)
    person, t = np.indices((people, steps))
    town = person % towns
    x = rng.normal(size=(towns, steps))[town, t]
    leaves = rng.random(x.shape) < expit(-2 + x + rng.normal(0, spread, towns)[town]) * (t > 0)
    columns = {"id": person, "t": t, "town": town, "x": x}
    columns["seen"] = np.where(leaves.cumsum(axis=1), "gone", "home")
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()})


def until_gone(table):
    return table[table.groupby("id")["seen"].shift() != "gone"]


def gone(result):
    return result.curves.query("label == 'gone'").reset_index(drop=True)


@pytest.fixture(scope="module")
def case():
    table = leavers()
    return ie.fit(table, LEAVING), table


def test_a_held_out_curve_is_that_of_a_fit_without_its_group(case):
    fit, table = case
    result = ie.backtest(fit, table, by="town", folds=6)
    curve = gone(result).query("town == 2")
    rest = ie.fit(table.query("town != 2"), LEAVING).parameters.to_dict()
    x = table.query("id == 2")["x"].to_numpy()[1:]
    staying = 1 - expit(rest["alpha[home->gone]"] + rest["beta[home->gone,x]"] * x)
    np.testing.assert_allclose(curve["predicted"][1:], 1 - staying.cumprod(), atol=0.008)
    observed = (table["seen"] == "gone")[table["town"] == 2].groupby(table["t"]).mean()
    np.testing.assert_allclose(curve["observed"], observed)
    assert list(result.curves) == ["town", "t", "label", "observed", "predicted", "lower", "upper"]
    scores = result.scores.set_index(["label", "forecast"]).loc["gone"]
    errors = (gone(result)["observed"] - gone(result)["predicted"]).abs()
    assert scores["error"]["model"] == pytest.approx(errors.mean())
    assert scores["final_error"]["model"] == pytest.approx(errors[7::8].mean())
    assert scores["error"]["model"] < scores["error"]["no inputs"] / 2


@pytest.mark.parametrize(
    ("options", "held"), [({"folds": 6}, "town == 2 and t > 0"), ({"after": 3}, "t > 3")]
)
def test_what_is_held_out_does_not_reach_its_prediction(case, options, held):
    fit, table = case
    other = table.assign(seen=table["seen"].mask(table.eval(held), "gone"))
    ours, theirs = (
        gone(ie.backtest(fit, t, by="town", **options)).query(held) for t in (table, other)
    )
    assert (theirs["observed"] == 1).all() and len(ours)
    np.testing.assert_allclose(ours["predicted"], theirs["predicted"], atol=1e-6)


@pytest.mark.parametrize("options", [{}, {"after": 3}])
def test_rows_that_stop_at_the_departure_give_the_same_curves(case, options):
    fit, table = case
    whole, cut = (
        gone(ie.backtest(fit, t, by="town", **options)) for t in (table, until_gone(table))
    )
    np.testing.assert_allclose(cut["observed"], whole["observed"])
    np.testing.assert_allclose(cut["predicted"], whole["predicted"], atol=0.01)


def test_those_who_drop_out_do_not_bend_the_curves():
    table = leavers(6_000, towns=2)
    ends = np.random.default_rng(1).integers(2, 12, 6_000)
    seen = until_gone(table[table["t"] <= ends[table["id"]]])
    curves = gone(ie.backtest(ie.fit(seen, LEAVING), seen, by="town", simulations=39))
    true = (table["seen"] == "gone").groupby([table["town"], table["t"]]).mean()
    for column in ("observed", "predicted"):
        np.testing.assert_allclose(curves[column], true, atol=0.04)


def test_a_frequency_is_so_many_people_and_the_scale_of_weights_is_nothing(case):
    fit, table = case
    plain = gone(ie.backtest(fit, table, by="town"))
    for key, narrower in {"weights": 1, "frequency": 2}.items():
        weighted = table.assign(n=4)
        curves = gone(
            ie.backtest(ie.fit(weighted, LEAVING.replace(**{key: "n"})), weighted, by="town")
        )
        widths = [(rows["upper"] - rows["lower"]).mean() for rows in (plain, curves)]
        assert widths[0] / widths[1] == pytest.approx(narrower, rel=0.1)


def test_a_held_out_level_is_drawn_from_the_population():
    table = leavers(4_000, towns=20, spread=0.7)
    moves = {"allowed": ["home->gone"], "inputs": ["x", "random(town)"]}
    covered = []
    for model in (LEAVING, LEAVING.replace(transitions=moves)):
        scores = ie.backtest(ie.fit(table, model), table, by="town", simulations=199).scores
        covered.append(scores["coverage"][0])
    assert covered[0] < 0.6 and covered[1] > 0.85


OUTPUTS = {"y": "gaussian"}
LAGGED = {"y": {"family": "gaussian", "inputs": ["lag(y)"]}}
MODELS = {
    "levels and angles": {
        "emissions": OUTPUTS | {"c": {"family": "ordinal", "levels": ["a", "b"]}, "a": "von_mises"}
    },
    "a lagged output": {"emissions": LAGGED},
    "a lag on the moves": {"emissions": OUTPUTS, "transitions": {"inputs": ["lag(y)"]}},
    "memory": {"emissions": {"y": {"family": "gaussian", "memory": 1}}},
    "classes": {"emissions": OUTPUTS, "classes": {"count": 2, "vary": ["alpha"]}},
    "a trait": {"emissions": OUTPUTS, "random": {"outputs": ["y"]}},
    "dwell": {
        "emissions": OUTPUTS,
        "transitions": {"dwell": {"S1": 3, "S2": 3}, "inputs": ["dwell"]},
    },
    "peers": {"emissions": OUTPUTS, "group": "town", "transitions": {"inputs": ["peers(S2)"]}},
    "a continuous clock": {"emissions": OUTPUTS, "transitions": {"clock": "continuous"}},
}


@pytest.mark.parametrize("name", MODELS)
def test_every_kind_of_model_is_predicted_within_its_intervals(name):
    model = ie.Model(2, id="id", time="t", **MODELS[name])
    values = {"alpha[S1->S2]": -1.5, "alpha[S2->S1]": -1.5, "mu[y,S2]": 4, "phi[y,1]": 0.5}
    values |= {"slope[y,S1,lag(y)]": 0.4, "slope[y,S2,lag(y)]": 0.4, "lambda[y]": 0.5}
    rows = (
        leavers(240, 12, towns=12).drop(columns="seen").assign(y=0.0, a=0.0, c=["a", "b"] * 1_440)
    )
    coding = ie.make_panel(rows, model).coding
    named = ie.FitParameters.from_values(model, {}, coding).to_dict()
    truth = ie.FitParameters.from_values(
        model, {n: values[n] for n in values if n in named}, coding
    )
    table = ie.sample(truth, rows)
    fit = ie.fit(table, model, start_from=truth)
    for options in ({"folds": 2}, {"after": 5}):
        scores = ie.backtest(fit, table, by="town", simulations=99, **options).scores
        assert scores.query("forecast == 'model'")["coverage"].min() > 0.84
    unseen = table.assign(**{n: table[n].where(table["t"] < 6) for n in ("y", "a", "c")})
    totals = ie.forecast(fit, unseen, totals=True, simulations=200).query("label == 'S2' and t > 5")
    each = ie.forecast(fit, unseen, intervals=False, simulations=50).groupby("t")["p_S2"].sum()
    np.testing.assert_allclose(totals["predicted"], each, atol=5)


def test_one_long_sequence_is_tested_on_its_later_rows():
    model = ie.Model(2, emissions={"y": "poisson"})
    values = {"alpha[S1->S2]": -2, "alpha[S2->S1]": -2, "lambda[y,S1]": 20, "lambda[y,S2]": 50}
    table = ie.sample(
        ie.FitParameters.from_values(model, values), pd.DataFrame({"x": range(1_500)})
    )
    fit = ie.fit(table, model)
    result = ie.backtest(fit, table, after=999)
    assert result.curves["observed"].tolist() == table["y"][1_000:].tolist()
    assert 0.92 < result.scores["coverage"][0] < 0.99
    with pytest.raises(ie.InputError, match="hold out its later rows"):
        ie.backtest(fit, table)


def test_dated_deaths_are_counted_when_they_happen():
    moves = {"allowed": ["alive->dead"], "clock": "continuous", "exact": ["dead"]}
    keys = {"id": "id", "time": "t", "known": "seen", "initial": {"allowed": ["alive"]}}
    model = ie.Model(["alive", "dead"], transitions=moves, **keys)
    visits = pd.DataFrame({"id": np.arange(12_000) // 4, "t": np.arange(12_000) % 4 * 2.0})
    table = ie.sample(ie.FitParameters.from_values(model, {"alpha[alive->dead]": -1.5}), visits)
    curves = ie.backtest(ie.fit(table, model), table, folds=2, simulations=39).curves
    dead = curves.query("label == 'dead'")
    for column in ("observed", "predicted"):
        np.testing.assert_allclose(
            dead[column], -np.expm1(-np.exp(-1.5) * dead["elapsed"]), atol=0.04
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "x"}, "the value changes within a sequence"),
        ({"by": "town", "folds": 7}, "7 folds cannot be made of 6 groups"),
        ({"after": 7}, "after must lie between 0 and 7"),
        ({"after": 3, "folds": 2}, "has no folds"),
        ({"simulations": 10}, "simulations"),
    ],
)
def test_a_backtest_that_cannot_be_made_is_refused(case, options, message):
    with pytest.raises(ie.InputError, match=message):
        ie.backtest(*case, **options)


def test_totals_keep_those_who_left_and_begin_at_each_groups_own_now(case):
    fit, table = case
    unseen = table.assign(seen=table["seen"].where(table["t"] <= 2 + table["town"] % 2))
    options = {"totals": True, "by": "town", "together": {"all": ["home", "gone"]}}
    whole = ie.forecast(fit, unseen, **options)
    has_left = (unseen["seen"] == "gone").groupby(table["id"]).cumsum().groupby(table["id"]).shift()
    cut = ie.forecast(fit, unseen[~(has_left > 0)], **options)
    now = whole.query("label == 'gone'").groupby("town").first()
    assert now["t"].tolist() == [2, 3] * 3 and (now["lower"] == now["upper"]).all()
    assert (whole.query("label == 'all'")["lower"] == 200).all() and (cut["sequences"] == 200).all()
    np.testing.assert_allclose(cut["predicted"], whole["predicted"], atol=1.5)


def test_totals_warn_of_those_whom_they_cannot_follow(case):
    fit, table = case
    unseen = table.assign(seen=table["seen"].where(table["t"] < 1)).query("id >= 10 or t < 4")
    with pytest.warns(ie.FitWarning, match="left_out: 10 of 1,200"):
        totals = ie.forecast(fit, unseen, totals=True, simulations=39)
    assert totals["sequences"].iloc[[0, -1]].tolist() == [1_200, 1_190]
    with pytest.raises(ie.InputError, match="only with totals"):
        ie.forecast(fit, unseen, by="town")
