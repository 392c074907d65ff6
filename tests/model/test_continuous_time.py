"""Rates, against closed forms and high-precision arithmetic."""

from decimal import Decimal, getcontext

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, stats

import iohmm_evac as ie
from iohmm_evac.estimation.em import climb, maximise
from iohmm_evac.kernels.matrix_exponential import exponentials, gradients, plan_for
from iohmm_evac.likelihood.likelihood import Likelihood
from iohmm_evac.model.sampler import sample_panel
from studies.richer_models import clinic

SURVIVAL = ie.Model(
    ["alive", "dead"],
    id="id",
    time="t",
    known="status",
    initial={"allowed": ["alive"]},
    transitions={"allowed": ["alive->dead"], "clock": "continuous", "exact": ["dead"]},
)


def matrix(moves, rates):
    edges, plan = plan_for(tuple(moves), count := np.max(moves) + 1)
    exponentials(plan, np.reshape(rates, (1, -1, 1)), out := np.empty((1, len(edges.target), 1)))
    square = np.zeros((count, count))
    square[edges.origin, edges.target] = out.ravel()
    return square


@pytest.mark.parametrize("rate", [1e-7, 0.3, 4.0, 300.0])
def test_equal_rates_in_a_chain_give_poisson_probabilities(rate):
    found = matrix([(k, k + 1) for k in range(11)], [rate] * 11)[0]
    np.testing.assert_allclose(found[:-1], stats.poisson.pmf(range(11), rate), rtol=1e-9)
    assert found[-1] == pytest.approx(stats.poisson.sf(10, rate), rel=1e-9, abs=0)


@pytest.mark.parametrize("seed", range(4))
def test_rates_from_a_billionth_to_a_billion_keep_their_digits(seed):
    moves = [(0, 1), (1, 0), (1, 2), (2, 1), (2, 3), (0, 3)]
    rates = 10.0 ** np.random.default_rng(seed).permutation([-9, -4, -1, 2, 5, 9])
    getcontext().prec, step = 120, np.full((4, 4), Decimal(0))
    for (k, j), rate in zip(moves, rates, strict=True):
        step[k, j] = Decimal(rate) / 2**150
    exact = step + np.diag(1 - step.sum(axis=1))
    for _ in range(150):
        exact = exact @ exact
    np.testing.assert_allclose(matrix(moves, rates), exact.astype(float), rtol=1e-9, atol=1e-280)


def test_the_gradient_is_scipys_in_rows_of_every_size():
    moves, rng = ((0, 1), (1, 0), (1, 2)), np.random.default_rng(0)
    (edges, plan), rates = plan_for(moves, 3), np.sort(rng.lognormal(0, 2, (2, 3, 150)))
    gradients(plan, rates, weights := rng.random((2, 7, 150)), found := np.empty((2, 6, 150)))
    for copy, row in np.ndindex(2, 150):
        a, w = np.zeros((2, 3, 3))
        a[*np.transpose(moves)], w[edges.origin, edges.target] = (
            rates[copy, :, row],
            weights[copy, :, row],
        )
        g = linalg.expm_frechet((a - np.diag(a.sum(axis=1))).T, w)[1]
        expected = [*g[*np.transpose(moves)], *g.diagonal()[[0, 1, 1]]]
        np.testing.assert_allclose(found[copy, :, row], expected, atol=1e-10)


@pytest.mark.parametrize("rate", [1e-7, 0.3, 4.0, 300.0])
def test_the_gradient_of_the_least_likely_entry_keeps_its_digits(rate):
    """Given ten moves in an interval, each was made once, and eleven states shared the time."""
    edges, plan = plan_for(tuple((k, k + 1) for k in range(11)), 12)
    weights = ((edges.origin == 0) & (edges.target == 10)) / stats.poisson.pmf(10, rate)
    found = np.empty((1, 22, 1))
    gradients(plan, np.full((1, 11, 1), rate), weights.reshape(1, -1, 1), found)
    made, predicted = rate * found.reshape(2, 11)
    np.testing.assert_allclose(made, [1] * 10 + [0], rtol=1e-8)
    np.testing.assert_allclose(predicted, rate / 11, rtol=1e-8)


@pytest.fixture(scope="module")
def lives():
    """Followed for two years at most, with a visit on the way."""
    end = np.minimum(np.random.default_rng(0).exponential(2, 200), 2)
    times = np.outer(end, [0, 0.37, 1]).ravel()
    status = np.where((np.arange(600) % 3 == 2) & (times < 2), "dead", "")
    return pd.DataFrame({"id": np.arange(600) // 3, "t": times, "status": status}).assign(
        status=lambda table: table["status"].mask(table["t"] == 2, "alive")
    )


def test_exact_deaths_give_deaths_over_years_lived(lives):
    deaths, years = (lives["status"] == "dead").sum(), lives.groupby("id")["t"].max().sum()
    fit, rate = ie.fit(lives, SURVIVAL, tolerance=1e-12), deaths / years
    assert fit.log_likelihood == pytest.approx(deaths * (np.log(rate) - 1))
    ends = rate * np.exp(np.array([-1, 1]) * 1.959964 / deaths**0.5)
    columns = ["estimate", "se", "ci_lower", "ci_upper"]
    np.testing.assert_allclose(
        ie.rates(fit)[columns].iloc[0], [rate, rate / deaths**0.5, *ends], 1e-4
    )
    stay = ie.sojourn(fit)[columns].iloc[0]
    np.testing.assert_allclose(stay, [1 / rate, 1 / rate / deaths**0.5, *1 / ends[::-1]], 1e-4)
    alive = ie.transition_probabilities(fit, horizon=3).iloc[0]
    assert alive["estimate"] == pytest.approx(p := np.exp(-3 * rate), rel=1e-5)
    assert alive["se"] == pytest.approx(3 * rate * p / deaths**0.5, rel=1e-4)

    ahead = pd.DataFrame({"id": 0, "t": [0, 1, 1.5, 4], "status": ["", "alive", "", ""]})
    np.testing.assert_allclose(
        ie.forecast(fit, ahead)["p_alive"], np.exp(-rate * np.array([0.5, 3])), 1e-5
    )


@pytest.mark.parametrize(
    ("times", "step", "per_year"),
    [
        (lambda t: t * 1e6, None, 1e6),
        (lambda t: t * 12, 12, 1),
        (lambda t: pd.Timestamp("2001-02-03") + pd.to_timedelta(t * 365.25, "D"), None, 365.25),
        (lambda t: pd.Timestamp("2001-02-03") + pd.to_timedelta(t * 365.25, "D"), "365.25 days", 1),
        (lambda t: pd.to_timedelta(t * 365.25, "D"), "1h", 8_766),
    ],
)
def test_the_unit_of_time_only_rescales_the_rate(lives, times, step, per_year, tmp_path):
    table = lives.assign(t=times(lives["t"])).sample(frac=1, random_state=0)
    ie.save_fit(ie.fit(table, SURVIVAL.replace(step=step)), tmp_path)
    fit, expected = ie.load_fit(tmp_path), ie.rates(ie.fit(lives, SURVIVAL))["estimate"][0]
    assert ie.rates(fit)["estimate"][0] * per_year == pytest.approx(expected, rel=1e-4)
    assert ie.score(fit, table)["log_likelihood"].sum() == pytest.approx(fit.log_likelihood)


def test_a_simulated_death_has_its_own_time_and_ends_the_record():
    table, model, truth = clinic(np.random.default_rng(1))
    panel = sample_panel(truth, ie.make_panel(table, model), np.random.default_rng(2))
    dead = np.asarray(panel.known == "dead")
    after = pd.Series(dead).groupby(panel.sequence).cumsum().to_numpy() > dead
    assert dead.sum() > 100 and after.any() and not panel.observed[after].any()
    assert np.isnan(panel.outputs["y"][dead]).all()
    real = ie.make_panel(table, model).intervals
    assert (panel.intervals[dead] < real[dead]).all() and (panel.intervals == real)[~dead].all()


def test_an_output_can_record_the_deaths_if_it_leaves_no_doubt(lives):
    table = lives.assign(gone=1 * (lives["status"] == "dead"))
    model = SURVIVAL.replace(known=None, emissions={"gone": "bernoulli"})
    sure = ie.fit(table, model.replace(fixed={"p[gone,alive]": 0, "p[gone,dead]": 1}))
    assert sure.log_likelihood == pytest.approx(ie.fit(lives, SURVIVAL).log_likelihood)
    with pytest.warns(ie.FitWarning, match="unclear_entry"):
        ie.fit(table, model.replace(fixed={"p[gone,alive]": 0.1, "p[gone,dead]": 0.9}))


def test_a_whatif_follows_everyone_to_the_same_times(lives):
    table = lives.assign(x=lives["id"] % 2)
    fit = ie.fit(
        table, SURVIVAL.replace(transitions=SURVIVAL.to_dict()["transitions"] | {"inputs": ["x"]})
    )
    rates = np.array([ie.rates(fit, {"x": x})["estimate"][0] for x in (0, 1)])
    alive = ie.whatif(fit, table, set={"x": 1}).occupancy.query("label == 'alive'")
    expected = np.exp(-np.outer(alive["elapsed"], rates))
    np.testing.assert_allclose(alive["baseline"], expected.mean(axis=1))
    np.testing.assert_allclose(alive["changed"], expected[:, 1])
    with pytest.raises(ie.InputError, match="unevenly spaced"):
        ie.whatif(fit, table, shift={"x": 1})
    ratio = fit.summary(hazard_ratios=True, odds_ratios=True).set_index("name").iloc[-1]
    assert ratio["hazard_ratio"] == pytest.approx(rates[1] / rates[0]) and np.isnan(
        ratio["odds_ratio"]
    )


@pytest.mark.parametrize("times", [[0, 1.3, 1.9], [0, 13, 47]])
def test_a_discrete_clock_refuses_irregular_times_and_offers_the_remedy(times):
    with pytest.raises(ie.InputError, match='clock = "continuous"'):
        ie.make_panel(
            pd.DataFrame({"t": times, "y": 1}), ie.Model(2, time="t", emissions={"y": "poisson"})
        )


def test_an_empty_last_row_is_not_silently_dropped(lives):
    with pytest.warns(ie.FitWarning, match="open_ended: .* 'alive'"):
        ie.fit(lives.replace("alive", ""), SURVIVAL)
    after_death = lives[lives["status"] == "dead"].assign(t=9, status="")
    assert not ie.fit(pd.concat([lives, after_death]), SURVIVAL).warnings


def test_in_a_whatif_an_age_runs_on_after_a_death():
    rng, rows = np.random.default_rng(0), []
    for person, age in enumerate(ages := np.arange(400) % 7):
        for year in range(9):
            wait = rng.exponential(np.exp(4.5 - 0.3 * (age + year))) if year else 1
            time, status = (year - 1 + wait, "dead") if wait < 1 else (year, "alive")
            rows.append((person, time, age + time, status))
            if wait < 1:
                break
    table = pd.DataFrame(rows, columns=["id", "t", "age", "status"])
    moves = SURVIVAL.to_dict()["transitions"] | {"inputs": ["age"]}
    fit = ie.fit(table, SURVIVAL.replace(transitions=moves))
    end = ie.whatif(fit, table, add={"age": -1}).headline.set_index("label").loc["alive"]
    values = fit.parameters.to_dict()
    a, b = values["alpha[alive->dead]"], values["beta[alive->dead,age]"]
    hazard = np.exp(a + b * (ages[:, None] - 1 + np.arange(1, 9))).sum(axis=1)
    assert end["changed"] == pytest.approx(np.exp(-hazard).mean(), abs=0.005)


def test_a_start_in_another_unit_of_time_or_far_too_fast_reaches_the_maximum():
    table, model, _ = clinic(np.random.default_rng(1))
    yearly, daily = ie.fit(table, model, starts=2), model.replace(step=1 / 365)
    best = yearly.log_likelihood - (table["status"] == "dead").sum() * np.log(365)
    carried = ie.fit(table, daily, start_from=yearly)
    assert carried.log_likelihood == pytest.approx(best, abs=1e-3) and carried.iterations < 3
    closed = yearly.parameters.to_dict() | {"alpha[well->dead]": -60}
    likelihood = Likelihood(yearly.parameters.layout, ie.make_panel(table, model))
    x = likelihood.coordinates.to_standard(ie.FitParameters.from_values(model, closed))
    assert climb(likelihood, x).objectives[-1] < yearly.log_likelihood - 1
    assert maximise(likelihood, x, 1e-6, 500).objectives[-1] == pytest.approx(yearly.log_likelihood)


def test_densities_are_not_compared_with_probabilities(lives):
    undated = SURVIVAL.replace(transitions=SURVIVAL.to_dict()["transitions"] | {"exact": []})
    with pytest.raises(ie.InputError, match="nor their AIC"):
        ie.compare(ie.fit(lives, SURVIVAL), ie.fit(lives, undated))


RELAPSE = ie.Model(
    ["well", "ill", "dead"],
    id="id",
    time="t",
    known="status",
    initial={"allowed": ["well"]},
    transitions={
        "allowed": ["well->ill", "ill->well", "ill->dead"],
        "inputs_by_move": {"well->ill": ["x"]},
        "clock": "continuous",
        "exact": ["well", "ill", "dead"],
    },
)


def histories(people, seed):
    """Every move of five years, and a last row for those who live through them."""
    rng, rows = np.random.default_rng(seed), []
    for person in range(people):
        t, status, x = 0.0, "well", person % 2
        while t < 5 and status != "dead":
            rows.append((person, t, status, x))
            t += rng.exponential(1 / (0.4 * 2**x if status == "well" else 1))
            if t < 5:
                status = "ill" if status == "well" else rng.choice(["well", "dead"], p=[0.7, 0.3])
        rows.append((person, min(t, 5), status, x))
    return pd.DataFrame(rows, columns=["id", "t", "status", "x"])


def test_with_every_entry_dated_a_rate_is_events_over_time_at_risk():
    table = histories(300, 0)
    spells = table.join(table.groupby("id")[["t", "status"]].shift(-1).add_suffix("_next")).dropna()
    at_risk = (spells["t_next"] - spells["t"]).groupby([spells["status"], spells["x"]]).sum()
    events = spells.groupby(["status", "status_next", "x"]).size()
    onset = np.log(events["well", "ill"] / at_risk["well"])
    ours = ie.fit(table, RELAPSE, tolerance=1e-12).summary().set_index("name")
    expected = {
        "alpha[well->ill]": (onset[0], events["well", "ill", 0] ** -0.5),
        "beta[well->ill,x]": (onset[1] - onset[0], (1 / events["well", "ill"]).sum() ** 0.5),
    }
    for target in ("well", "dead"):
        count = events["ill", target].sum()
        expected[f"alpha[ill->{target}]"] = np.log(count / at_risk["ill"].sum()), count**-0.5
    found = ours.loc[list(expected), ["estimate", "se"]]
    np.testing.assert_allclose(found, list(expected.values()), rtol=1e-4)


def test_a_dated_onset_with_an_undated_recovery_is_drawn_and_recovered():
    moves = RELAPSE.to_dict()["transitions"] | {"exact": ["ill", "dead"]}
    model = RELAPSE.replace(transitions=moves)
    values = {"alpha[well->ill]": -1, "beta[well->ill,x]": np.log(2)}
    values |= {"alpha[ill->well]": -0.5, "alpha[ill->dead]": -1.5}
    person, visit = np.divmod(np.arange(4_000 * 8), 8)
    visits = pd.DataFrame({"id": person, "t": visit / 2, "x": person % 2})
    table = ie.sample(ie.FitParameters.from_values(model, values), visits)
    first_onsets = table.query("status == 'ill' and x == 0").groupby("id")["t"].min()
    waiting = stats.truncexpon(3.5 * np.exp(-1), scale=np.exp(1))
    assert stats.kstest(first_onsets, waiting.cdf).pvalue > 0.001
    ours = ie.fit(table, model).summary().set_index("name").loc[list(values)]
    assert (abs(ours["estimate"] - list(values.values())) < 3.5 * ours["se"]).all()
    assert ours["se"].max() < 0.05
