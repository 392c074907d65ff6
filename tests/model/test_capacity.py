"""A state that can be full: its likelihood against enumeration, and all that is built on it."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from _queues import KINDS, draw_queues, queue_model, queue_slopes
from scipy.special import expit

import iohmm_evac as ie
from iohmm_evac.likelihood.likelihood import Likelihood

pytestmark = pytest.mark.filterwarnings("ignore::iohmm_evac.FitWarning")


def small(kind, seed=0, **sizes):
    sizes = {"towns": 9, "people": 12, "steps": 8, "beds": (2, 5, 12)} | sizes
    return draw_queues(kind, np.random.default_rng(seed), **sizes)


@pytest.fixture(scope="module")
def known():
    table = small("known", towns=24, people=20)
    return ie.fit(table, queue_model("known")), table


def enumerated(table, values):
    """The log-likelihood of a sequential logit, summed over who else may have tried."""
    slopes = [values[f"beta[home->gone,{name}]"] for name in "xw"]
    table = table.assign(p=expit(values["alpha[home->gone]"] + table[["x", "w"]] @ slopes))
    table["was"] = table.groupby(["town", "person"])["seen"].shift()
    total = 0
    for _, rows in table.query("t > 0").groupby(["town", "t"]):
        room = rows["beds"].iloc[0] - (rows["was"] == "gone").sum()
        went, stayed = (rows.query("was == 'home' and seen == @s")["p"] for s in ("gone", "home"))
        chance = np.prod(1 - stayed)
        if len(went) == room:
            chance = sum(
                np.where(tried, stayed, 1 - stayed).prod() / math.comb(room + sum(tried), room)
                for tried in itertools.product([0, 1], repeat=len(stayed))
            )
        total += np.log(went.prod() * chance)
    return total


def test_the_likelihood_is_the_sum_over_who_was_turned_away():
    table = small("known", people=8, beds=(2, 4, 8))
    fit = ie.fit(table, queue_model("known"))
    assert fit.log_likelihood == pytest.approx(
        enumerated(table, fit.parameters.to_dict()), abs=1e-8
    )
    assert ie.score(fit, table)["log_likelihood"].sum() == pytest.approx(fit.log_likelihood)


def with_moves(model, **keys):
    return model.replace(transitions=model.to_dict()["transitions"] | keys)


RICHER = {
    "known": queue_model("known"),
    "stages": queue_model("stages"),
    "turnover": queue_model("turnover"),
    "known, no inputs": with_moves(queue_model("known"), inputs=[]),
    "known, classes": queue_model("known").replace(classes={"count": 2, "vary": ["alpha"]}),
    "known, dwell": with_moves(queue_model("known"), dwell={"home": 3}, inputs=["x", "dwell"]),
    "known, random": with_moves(queue_model("known"), inputs=["x", "random(person)"]),
    "stages, two exits": with_moves(
        queue_model("stages"), allowed=["calm->alert", "alert->calm", "calm->gone", "alert->gone"]
    ),
    "stages, memory": queue_model("stages").replace(
        emissions={"y": {"family": "gaussian", "memory": 1}}
    ),
}


@pytest.mark.parametrize("name", RICHER)
def test_the_gradient_and_the_information_are_the_likelihoods(name):
    model = RICHER[name]
    panel = ie.make_panel(small(name.split(",")[0]), model)
    layout = ie.FitParameters.from_values(model, {}, panel.coding).layout
    likelihood = Likelihood(layout, panel)
    free = np.flatnonzero(layout.free)[:12]
    x = likelihood.coordinates.to_standard(ie.FitParameters.from_values(model, {}, panel.coding))
    x[free] = np.random.default_rng(1).normal(-0.3, 0.2, len(free))
    steps = 1e-5 * np.eye(len(x))[free]
    pairs = [(likelihood.evaluate(x + step), likelihood.evaluate(x - step)) for step in steps]
    gradient = [(a.log_likelihood - b.log_likelihood) / 2e-5 for a, b in pairs]
    hessian = [(b.gradient - a.gradient)[free] / 2e-5 for a, b in pairs]
    np.testing.assert_allclose(likelihood.evaluate(x).gradient[free], gradient, atol=1e-4)
    observed = likelihood.information(x).observed[np.ix_(free, free)]
    np.testing.assert_allclose(observed, hessian, atol=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_the_slopes_are_recovered(kind):
    table = draw_queues(kind, np.random.default_rng(2))
    fit = ie.fit(table, queue_model(kind), effort="low")
    truth = pd.Series(queue_slopes(kind))
    found = fit.summary().set_index("name").loc[truth.index]
    assert fit.converged and ((found["estimate"] - truth).abs() < 3.5 * found["se"]).all()


def test_hidden_classes_that_meet_many_lotteries_still_reach_a_maximum():
    model = queue_model("turnover").replace(classes={"count": 2, "vary": ["alpha[gone->home]"]})
    table = small("turnover")
    fit = ie.fit(table, model, effort="low")
    assert fit.converged
    assert fit.log_likelihood >= ie.fit(table, queue_model("turnover")).log_likelihood - 1e-4


def test_a_capacity_that_never_binds_changes_nothing():
    table = small("known", beds=(13,))
    with_it, without = (ie.fit(table, queue_model("known", c)).summary() for c in (True, False))
    pd.testing.assert_frame_equal(with_it, without, atol=1e-5)


def test_rows_may_stop_at_the_shelter_and_come_in_any_order(known):
    fit, table = known
    stopped = table[table.groupby(["town", "person"])["seen"].shift() != "gone"]
    again = ie.fit(stopped.sample(frac=1, random_state=0), fit.model)
    pd.testing.assert_frame_equal(again.summary(), fit.summary(), atol=1e-4)


def inside(table):
    return (table["seen"] == "gone").groupby([table["town"], table["t"]]).sum()


@pytest.mark.parametrize("first_states", [["home"], ["home", "gone"]])
@pytest.mark.parametrize("kind", ["known", "turnover"])
def test_no_sample_exceeds_the_beds_however_many_try(kind, first_states):
    model = queue_model(kind).replace(initial={"allowed": first_states})
    table = small(kind).drop(columns="seen")
    eager = ie.FitParameters.from_values(model, {"alpha[home->gone]": 40})
    counts = inside(ie.sample(eager, table))
    beds = table.groupby(["town", "t"])["beds"].first()
    assert (counts <= beds).all() and (counts == beds)[:, 1].sum() >= 6


def test_those_admitted_are_drawn_evenly():
    model = queue_model("known")
    table = small("known", towns=600, people=4, steps=2, beds=(1,))
    drawn = ie.sample(ie.FitParameters.from_values(model, {"alpha[home->gone]": 40}), table)
    winners = drawn.query("seen == 'gone'")["person"].value_counts()
    assert winners.sum() == 600 and (abs(winners - 150) < 4 * np.sqrt(600 * 3 / 16)).all()


def test_a_whatif_respects_the_beds_and_can_change_them(known):
    fit, table = known
    gone = ie.whatif(fit, table, set={"beds": 2}, add={"x": 20}).occupancy.query("label == 'gone'")
    np.testing.assert_allclose(gone["changed"][1:], 2 / 20)
    assert gone["baseline"].max() <= table["beds"].mean() / 20


def test_a_whatif_without_a_binding_capacity_is_the_plain_one():
    table = small("known", towns=24, beds=(40,))
    fits = (ie.fit(table, queue_model("known", capacity)) for capacity in (True, False))
    drawn, exact = (ie.whatif(fit, table, add={"x": 1}).headline.iloc[1] for fit in fits)
    assert drawn["difference"] == pytest.approx(exact["difference"], abs=0.008)
    widths = [row["ci_upper"] - row["ci_lower"] for row in (drawn, exact)]
    assert widths[0] == pytest.approx(widths[1], rel=0.15)


def test_groups_on_different_dates_can_be_asked_what_if(known):
    fit, table = known
    apart = table.assign(t=table["t"] + 100 * table["town"])
    answers = [ie.whatif(fit, rows, set={"beds": 3}).headline["changed"] for rows in (table, apart)]
    np.testing.assert_allclose(*answers)


def test_forecasts_and_totals_respect_the_beds(known):
    fit, table = known
    unseen = table.assign(seen=table["seen"].where(table["t"] < 2), x=table["x"] + 2)
    beds = table.groupby("town")["beds"].first()
    rows = ie.forecast(fit, unseen, simulations=50)
    assert rows["p_gone"].between(rows["ci_lower_gone"] - 1e-9, rows["ci_upper_gone"] + 1e-9).all()
    expected = rows.groupby(["town", "t"])["p_gone"].sum().groupby("town").max()
    totals = ie.forecast(fit, unseen, totals=True, by="town", simulations=50)
    most = totals.query("label == 'gone'").groupby("town")["upper"].max()
    np.testing.assert_allclose(expected, beds, atol=0.2)
    assert (expected <= beds + 1e-9).all() and (most == beds).all()


def test_peers_bundles_bootstraps_and_checks_work_with_a_capacity(known, tmp_path):
    fit, table = known
    ie.save_fit(fit, tmp_path)
    assert ie.load_fit(tmp_path).model == fit.model
    social = ie.fit(table, with_moves(fit.model, inputs=["x", "w", "peers(gone)"]))
    assert ie.compare(fit, social).p_value > 0.001
    drawn = ie.bootstrap(fit, table, replications=39, workers=1)
    assert drawn.method == "parametric"
    np.testing.assert_allclose(drawn.table["se"][1:], fit.summary()["se"][1:], rtol=0.4)
    assert ie.check(fit, table, replications=2, workers=1).verdict == "sound"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(beds=1), r"of this 'town' are in 'gone', which holds 1"),
        (lambda t: t.assign(beds=t["beds"] + 0.5), "a capacity must be a whole number"),
        (lambda t: t.assign(beds=t["beds"] + t["person"]), "has another capacity then"),
        (lambda t: t.assign(beds=t["beds"].mask(t["t"] == 1)), "'beds', row 2: this input is miss"),
        (lambda t: t.assign(seen=t["seen"].mask(t["t"] == 1)), "must say whether it is in 'gone'"),
    ],
)
def test_tables_that_a_capacity_cannot_have_are_refused(known, change, message):
    with pytest.raises(ie.InputError, match=message):
        ie.fit(change(known[1]), known[0].model)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"group": None}, "needs `group`"),
        ({"weights": "v"}, "a capacity together with weights"),
        ({"frequency": "n"}, "a capacity together with a frequency"),
        ({"transitions": {"capacity": {"gone": 5}}}, 'a column, like "beds"'),
        ({"transitions": {"capacity": {"gone": "a", "home": "b"}}}, "between two capacities"),
        ({"transitions": {"capacity": {"gone": "a"}, "clock": "continuous"}}, "a continuous clock"),
    ],
)
def test_pairings_that_cannot_work_are_refused_by_name(keys, message):
    with pytest.raises(ie.InputError, match=message):
        queue_model("known").replace(**keys)
