"""Moves that follow the other sequences of a group, and a dated time as an input."""

import numpy as np
import pandas as pd
import pytest
from _faults import MODEL, evolve, faulty, fitted
from _panels import by_name
from numpy.testing import assert_allclose
from scipy.special import expit

import iohmm_evac as ie
from iohmm_evac import diagnostics
from iohmm_evac.likelihood.posterior import state_probabilities
from iohmm_evac.model.peers import Together, others_share, with_peers

SLOPE = "beta[off->on,peers(on)]"
PEERS = MODEL.replace(group="county", transitions={"inputs": ["x", "peers(on)"]})
VALUES = {"pi[on]": 0.3, "alpha[off->on]": -1, "beta[off->on,x]": 1, SLOPE: 3}


@pytest.fixture(scope="module")
def ragged():
    table = faulty(people=45, steps=6).query("t >= id % 3 and t < 6 - 2 * (id % 4 == 0)")
    return table.assign(w=1 + table["id"] % 5)


@pytest.mark.parametrize("allowed", [["off->on"], ["off->on", "on->off"]])
def test_the_shares_are_those_of_the_fits_own_filtered_probabilities(ragged, allowed):
    model = PEERS.replace(weights="w", transitions={"inputs": ["x*peers(on)"], "allowed": allowed})
    at = ie.FitParameters.from_values(
        model, VALUES | {"mu[y,on]": 1, "beta[off->on,x:peers(on)]": 1}
    )
    panel = with_peers(at, ie.make_panel(ragged, model))
    filtered = state_probabilities(at, panel, "filtered").T
    (plain,) = others_share(filtered, np.eye(2)[1:], panel, model, panel.groups)
    assert_allclose(panel.inputs["peers(on)"], np.nan_to_num(plain), atol=1e-12)


def test_running_forward_with_weights_and_late_arrivals(ragged):
    model = PEERS.replace(weights="w")
    at = ie.FitParameters.from_values(model, VALUES)
    panel = ie.make_panel(ragged, model)
    run = Together(at.layout, panel)
    who = ragged.groupby("id").first()
    rng = np.random.default_rng(0)
    drawn = rng.random((4_000, 45)) < 0.3
    expected = np.full(45, 0.3)
    for t in range(1, 6):
        x, there = (
            ragged[ragged["t"] == s].set_index("id")["x"].reindex(who.index) for s in (t, t - 1)
        )
        seen = np.equal.outer(*[who["county"].to_numpy()] * 2) & ~np.eye(45, dtype=bool)
        seen = seen * (who["w"] * there.notna()).to_numpy()[:, None]
        seen = seen / seen.sum(axis=0)
        moving = (x + there).notna().to_numpy()
        onward = expected / 2 + (1 - expected) * expit(x.to_numpy() - 1 + 3 * expected @ seen)
        expected = np.where(moving, onward, expected)
        logit = np.where(drawn, 0, x.to_numpy() - 1 + 3 * (drawn @ seen))
        drawn ^= (rng.logistic(size=drawn.shape) < logit) & moving
    last = panel.offsets[1:] - 1
    assert_allclose(run.filtered(at, outputs=False)[0][last, 1], expected)
    ours = [run.drawn(at, uniform)[last].mean() for uniform in rng.random((4_000, panel.n_rows))]
    error = drawn.mean(axis=1).std() / np.sqrt(2_000)
    assert np.mean(ours) == pytest.approx(drawn.mean(), abs=4 * error)


@pytest.fixture(scope="module")
def table():
    return faulty("peers", people=1_800, gap=2.5)


@pytest.fixture(scope="module")
def fit(table):
    return ie.fit(table, PEERS.replace(start={}))


def test_a_blind_fit_finds_the_pull_and_what_the_population_would_have_done(table, fit):
    row = by_name(fit).loc[SLOPE]
    assert abs(row["estimate"] - 4) < 3 * row["se"] < 1
    x = table["x"].to_numpy().reshape(1_800, -1)
    county = np.arange(1_800) // 15
    runs = [
        [
            evolve("peers", x + by, x, county, np.random.default_rng(seed))[:, -1].mean()
            for by in (0, 0.3)
        ]
        for seed in range(100)
    ]
    with pytest.warns(ie.FitWarning, match="extrapolation"):
        answer = ie.whatif(fit, table, add={"x": 0.3}).headline.iloc[-1]
    assert answer["ci_lower"] < np.diff(runs).mean() < answer["ci_upper"]


def test_every_use_of_a_fit_computes_the_same_shares(table, fit, tmp_path):
    ie.save_fit(fit, tmp_path)
    loaded = ie.load_fit(tmp_path)
    assert loaded.parameters.coding == fit.parameters.coding
    assert ie.score(loaded, table)["log_likelihood"].sum() == pytest.approx(
        fit.log_likelihood, abs=0.01
    )
    path = fit.posterior_states["state"]
    assert (ie.decode(loaded, table)["state"] == path).all()
    assert (diagnostics.viterbi(loaded.parameters, table).ravel() == path).all()
    assert not ie.diagnose_residuals(loaded, table, simulations=2).checks["flagged"].any()
    assert "peers" not in ie.diagnose_specification(loaded, table).flagged
    assert ie.diagnose_identifiability(loaded, table).min_eigenvalue > 1e-4
    assert ie.curves(loaded, table, "peers(on)")["peers(on)"].max() > 0.8
    assert ie.compare(fitted(table), loaded).p_value < 1e-9


def test_a_forecast_recomputes_the_shares(table, fit):
    street = table.query("county == 0").assign(x=0.0)
    street = street.assign(y=np.where(street["t"] < 17, 10.0 * (street["id"] < 7) - 4, np.nan))
    ahead = ie.forecast(fit, street).pivot(index="t", columns="id", values="p_on")
    value = fit.parameters.to_dict()
    on = ahead.loc[17].to_numpy()
    share = (on.sum() - on) / 14
    start, stop = (
        expit(value[f"alpha[{move}]"] + value[f"beta[{move},peers(on)]"] * share)
        for move in ("off->on", "on->off")
    )
    assert_allclose(ahead.loc[18], on * (1 - stop) + (1 - on) * start)


def test_refits_settle_on_their_own_shares(fit):
    table = faulty("peers", people=450, steps=10)
    fit = ie.fit(table, PEERS, start_from=fit)
    with pytest.warns(ie.FitWarning, match="a group must stay together"):
        spread = by_name(ie.bootstrap(fit, table, replications=39, workers=1))["se"][SLOPE]
    assert spread == pytest.approx(by_name(fit)["se"][SLOPE], rel=0.4)
    assert ie.validate(fit, table, replications=4, start="truth", workers=1).failures.empty


def test_rows_that_stop_at_an_absorbing_state_change_nothing():
    table = faulty("peers", people=300)
    gone = table.groupby("id")["z"].cummax()
    table = table.assign(state=np.where(gone, "on", "off"))
    moves = {"allowed": ["off->on"], "inputs": ["x", "peers(on)"]}
    model = PEERS.replace(known="state", emissions={}, start={}, transitions=moves)
    whole, stopped = (
        ie.fit(rows, model) for rows in (table, table[gone.groupby(table["id"]).cumsum() < 2])
    )
    assert_allclose(by_name(stopped)["estimate"], by_name(whole)["estimate"], atol=1e-3)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"group": None}, "Peers need the key `group`"),
        ({"group": "id"}, "no sequence has a peer"),
        ({"transitions": {"inputs": ["peers(of)"]}}, "Did you mean 'off'"),
        ({"transitions": {"inputs": ["peers(off|on)"]}}, "always 1"),
        ({"transitions": {"inputs": ["log(peers(on))"]}}, "only on moves"),
        ({"initial": {"inputs": ["peers(on)"]}}, "only on moves"),
        ({"initial": {"stationary": True}}, "peers together with a stationary start"),
        ({"transitions": {"inputs": ["peers(on)", "lag(y)"]}}, "together with a lagged output"),
        ({"transitions": {"inputs": ["peers(on)"], "clock": "continuous"}}, "together with a cont"),
    ],
)
def test_refusals(keys, message):
    with pytest.raises(ie.InputError, match=message):
        fitted(faulty(people=30), PEERS.replace(**keys))


def test_durations_enter_as_seconds():
    table = faulty("time", people=100)
    model = MODEL.replace(transitions={"inputs": ["t"]})
    fit = fitted(durations := table.assign(t=pd.to_timedelta(table["t"], "s")), model)
    assert_allclose(by_name(fit)["estimate"], by_name(fitted(table, model))["estimate"], atol=1e-6)
    assert ie.score(fit, durations)["log_likelihood"].sum() == pytest.approx(fit.log_likelihood)


def test_a_dated_time_enters_as_days_from_its_first_value(tmp_path):
    table = faulty("time", people=100).query("t != 4")
    model = MODEL.replace(gaps="fill", transitions={"inputs": ["spline(t, 2)", "t:x"]})
    times = pd.Timestamp("2024-03-01") + pd.to_timedelta(2 * table["t"], "D")
    dated = table.assign(t=times.astype(str))
    fit = fitted(dated, model)
    by_number = fitted(table.eval("t = 2 * t"), model)
    with pytest.raises(ie.InputError, match="'t' must hold dates"):
        ie.score(fit, table)
    assert_allclose(by_name(fit)["estimate"], by_name(by_number)["estimate"], atol=1e-6)
    ie.save_fit(fit, tmp_path)
    later = table["t"] > 9
    assert_allclose(
        ie.score(ie.load_fit(tmp_path), dated[later])["log_likelihood"],
        ie.score(by_number, table[later].eval("t = 2 * t"))["log_likelihood"],
    )
    assert_allclose(ie.sojourn(fit)["estimate"], ie.sojourn(by_number)["estimate"], rtol=1e-5)


def test_a_fit_keeps_the_labels_of_the_one_that_it_starts_from():
    table = faulty(people=100)
    upside_down = ie.fit(table, MODEL.replace(start={"mu[y,off]": 4, "mu[y,on]": 0}))
    curved = MODEL.replace(start={}, transitions={"inputs": ["spline(x, 3)"]})
    for starts in (1, 5):
        again = ie.fit(table, curved, start_from=upside_down, starts=starts)
        assert again.parameters.to_dict()["mu[y,off]"] == pytest.approx(4, abs=0.2)
        assert "rising order" not in repr(again)
