"""Calendars, and the inputs that run with time: in filled steps, over a horizon and in a stay."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate
from scipy.special import expit

import iohmm_evac as ie

PLAIN = ie.Model(2, time="t", emissions={"y": "gaussian"})
FILL = PLAIN.replace(gaps="fill")


def times_of(times, model=PLAIN):
    return ie.make_panel(pd.DataFrame({"t": times, "y": 0.0}), model).index["t"].tolist()


@pytest.mark.parametrize("spelling", ["%d%b%Y %H:%M:%S", "%b %d %Y %I%p", "%Y-%m-%d %I:%M %p"])
def test_no_word_in_a_date_is_taken_for_fixed_text(spelling):
    hours = pd.date_range("2022-01-01 01:00", periods=30, freq="h")
    assert times_of(hours.strftime(spelling).str.lower()) == hours.tolist()


@pytest.mark.parametrize("zone", ["GMT+1", "UTC-4", "EST", "Europe/Oslo"])
def test_a_zone_that_programs_read_differently_is_refused(zone):
    with pytest.raises(ie.InputError, match="zone"):
        times_of([f"2022-01-01 0{hour}:00 {zone}" for hour in range(3)])


def test_an_offset_after_utc_keeps_its_sign():
    assert times_of(["2022-01-01 05:00 UTC+01:00"]) == [pd.Timestamp("2022-01-01 04:00Z")]


STATA_WEEKS = [
    pd.Timestamp(y, 1, 1) + pd.Timedelta(weeks=w) for y in (2020, 2021) for w in range(52)
]
SANTIAGO = pd.date_range("2023-08-30", periods=12).tz_localize(
    "America/Santiago", nonexistent="shift_forward"
)
CALENDARS = {
    "weekdays": (pd.bdate_range("2022-03-02", periods=30), [3, 4, 8]),
    "weeks": (pd.DatetimeIndex(STATA_WEEKS), [50, 51, 52]),
    "mondays": (pd.date_range("2018-01-01", periods=20, freq="7D"), [5]),
    "no midnight": (SANTIAGO, [5, 6]),
}


@pytest.mark.parametrize("name", CALENDARS)
def test_a_calendar_has_no_gaps_and_fills_in_its_own_dates(name):
    dates, absent = CALENDARS[name]
    assert times_of(dates) == times_of(dates.delete(absent), FILL) == dates.tolist()


def test_a_skipped_midnight_survives_a_text_file():
    assert len(times_of(SANTIAGO.astype(str))) == len(SANTIAGO)


def test_a_step_overrules_a_calendar_and_a_suspicion_of_codes():
    assert len(times_of(CALENDARS["weekdays"][0][:10], FILL.replace(step="1 day"))) == 14
    assert len(times_of([150, 151, 200], FILL.replace(step=1))) == 51


def test_functions_of_time_run_on_through_a_gap_and_other_inputs_are_held(tmp_path):
    rng, hours = (
        np.random.default_rng(0),
        pd.date_range("2021-03-12", periods=120, freq="h", tz="US/Eastern"),
    )
    table = pd.DataFrame({"id": np.arange(20).repeat(120), "t": hours[np.tile(np.arange(120), 20)]})
    table["hour"], table["day"] = table["t"].dt.hour, table["t"].dt.day_name()
    table["light"], table["tide"] = table["hour"].between(7, 18) * 1, np.tile(rng.random(120), 20)
    table["age"] = 9 * table["id"] + np.tile(np.arange(120), 20) / 24
    table[["dose", "y"]] = rng.normal(size=(len(table), 2))
    inputs = ["hour", "day", "light", "tide", "age", "dose"]
    model = FILL.replace(id="id", transitions={"inputs": inputs})
    kept = (rng.random(len(table)) < 0.5) | table["t"].isin(hours[[0, -1]])
    filled, whole = (ie.make_panel(own, model) for own in (table[kept], table))
    for name in inputs[:-1]:
        assert_allclose(filled.inputs[name], whole.inputs[name], err_msg=name)
    assert_allclose(filled.inputs["dose"], table["dose"].where(kept).ffill())
    ie.save_fit(fit := ie.fit(filled, model, starts=1, max_iterations=3), tmp_path)
    assert ie.load_fit(tmp_path).parameters.coding == fit.parameters.coding


@pytest.fixture(scope="module")
def gompertz():
    """Yearly visits, with an age in a column of its own. Also the fit's survival from 70."""
    rng, rows = np.random.default_rng(1), []
    for person, age in enumerate(rng.uniform(55, 90, 600)):
        life = np.log1p(0.09 * rng.exponential() / (0.02 * np.exp(0.09 * (age - 70)))) / 0.09
        rows += [(person, t, age + t, "alive") for t in range(7) if t < life]
        rows += [(person, life, age + life, "dead")] * int(life < 6)
    moves = {
        "clock": "continuous",
        "allowed": ["alive->dead"],
        "inputs": ["age"],
        "exact": ["dead"],
    }
    model = ie.Model(["alive", "dead"], id="id", time="t", known="seen", transitions=moves)
    fit = ie.fit(pd.DataFrame(rows, columns=["id", "t", "age", "seen"]), model, effort="low")
    a, b = fit.parameters.alpha[0, 1], fit.parameters.beta[0, 1, 0]
    return fit, lambda t: np.exp(-np.exp(a + 70 * b) * np.expm1(b * t) / b)


def test_people_age_over_a_horizon(gompertz):
    fit, survival = gompertz
    row = ie.transition_probabilities(fit, {"age": 70}, horizon=15).iloc[0]
    assert row["estimate"] == pytest.approx(survival(15), rel=1e-4)
    assert row["ci_lower"] < survival(15) < row["ci_upper"] < survival(15) + 0.1


def test_a_mean_stay_is_a_life_expectancy(gompertz):
    fit, survival = gompertz
    years = ie.sojourn(fit, {"age": 70})["estimate"]
    assert years.tolist() == [pytest.approx(integrate.quad(survival, 0, 80)[0], rel=1e-4), np.inf]


@pytest.fixture(scope="module")
def hungry():
    """An animal whose last meal decides whether it leaves its state."""
    rng, (z, y) = np.random.default_rng(2), np.zeros((2, 400, 30))
    x, y[:, 0] = rng.normal(size=(400, 1)).repeat(30, 1), rng.normal(size=400)
    for t in range(1, 30):
        logit = np.where(z[:, t - 1], 1 - y[:, t - 1], y[:, t - 1] - 2 + 0.3 * x[:, t])
        z[:, t] = np.logical_xor(z[:, t - 1], rng.random(400) < expit(logit))
        y[:, t] = rng.normal(3 * z[:, t])
    table = pd.DataFrame({"id": np.arange(400).repeat(30), "x": x.ravel(), "y": y.ravel()})
    model = ie.Model(
        2, id="id", transitions={"inputs": ["lag(y)", "x"]}, emissions={"y": "gaussian"}
    )
    return ie.fit(table, model, effort="low"), table


def chances_of_leaving(values, x):
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    for k, j in (("S1", "S2"), ("S2", "S1")):
        y = values[f"mu[y,{k}]"] + values[f"sigma[y,{k}]"] * nodes
        logit = values[f"alpha[{k}->{j}]"] + values[f"beta[{k}->{j},x]"] * x
        yield np.average(expit(logit + values[f"beta[{k}->{j},lag(y)]"] * y), weights=weights)


def test_stays_that_follow_an_output_are_averaged_over_it(hungry):
    fit = hungry[0]
    values, found = pd.Series(fit.parameters.to_dict()), ie.sojourn(fit, {"x": 1})

    def stays(values):
        return 1 / np.array([*chances_of_leaving(values, 1)])

    slopes = np.array(
        [stays(values + 1e-6 * (values.index == n)) - stays(values) for n in values.index]
    )
    errors = np.sqrt(np.diag(slopes.T @ fit.covariance().fillna(0).to_numpy() @ slopes)) / 1e-6
    assert_allclose(found["estimate"], stays(values), rtol=0.015)  # four Monte Carlo errors
    assert_allclose(found["se"], errors, rtol=0.1)


def test_so_are_the_long_run_shares(hungry):
    table = ie.curves(*hungry, "x", points=2).query("kind == 'share' and to == 'S2'")
    for x, share in table[["x", "estimate"]].to_numpy():
        out, back = chances_of_leaving(hungry[0].parameters.to_dict(), x)
        assert share == pytest.approx(out / (out + back), abs=0.005)
