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


def lives(waves=12, per_year=1, whole=False):
    """Rows until death, at a rate that rises with age."""
    rng, t = np.random.default_rng(3), np.arange(waves)
    ages = rng.uniform(55, 85, (700, 1)) + t / per_year
    dies = (rng.random(ages.shape) < expit(-3.5 + 0.1 * (ages - 70))) & (t > 0)
    table = pd.DataFrame({"id": np.arange(700).repeat(waves), "t": np.tile(t, 700)})
    table["age"] = (np.floor(ages) if whole else ages).ravel()
    table["seen"] = np.where(dies, "dead", "alive").ravel()
    return table[(dies.cumsum(axis=1) - dies).ravel() == 0]


def mortality(*inputs):
    moves = {"allowed": ["alive->dead"], "inputs": [*inputs]}
    return ie.Model(["alive", "dead"], id="id", time="t", known="seen", transitions=moves)


@pytest.mark.parametrize(
    ("table", "slope", "high"),
    [
        (lives().eval("age = age + 2 * (id == 5) * (t == 1)"), 1, np.inf),
        (lives().assign(age=lambda own: own["age"].clip(upper=80)), 1, 80),
        (lives(10, 4, whole=True), 0.25, np.inf),
        (lives(whole=True).eval("age = age + 40 * (id == 5) * (t == 0)"), 1, np.inf),
    ],
)
def test_an_age_is_recognised_as_surveys_record_it(table, slope, high):
    fit = ie.fit(table, mortality("age"), starts=1)
    ages = np.minimum(65 + slope * np.arange(5_000), high)
    staying = expit(-fit.parameters.alpha[0, 1] - fit.parameters.beta[0, 1, 0] * ages)
    stay = ie.sojourn(fit, {"age": 65})["estimate"].iloc[0]
    assert stay == pytest.approx(1 + staying.cumprod().sum(), rel=0.01)


@pytest.mark.parametrize("rate", [0.02, 0.15, 0.3, 1, 3])
def test_a_count_of_events_is_no_age(rate):
    table, rng = lives(), np.random.default_rng(0)
    events = pd.Series(rng.poisson(rate, len(table)), table.index).groupby(table["id"]).cumsum()
    coding = ie.make_panel(table.assign(events=events), mortality("age", "events")).coding
    assert [*coding.courses, *coding.followers] == ["age"]


def test_a_column_of_squared_ages_runs_on_as_the_term_does(tmp_path):
    table = lives().eval("square = age ** 2")
    column, term = (
        mortality("age", name).replace(fixed={f"beta[alive->dead,{name}]": 0.003})
        for name in ("square", "age^2")
    )
    ie.save_fit(ie.fit(table, column, starts=1), tmp_path)
    fits = ie.load_fit(tmp_path), ie.fit(table, term, starts=1)
    dead = [ie.whatif(own, table, add={"age": 1e-9}).headline["baseline"] for own in fits]
    assert_allclose(*dead, atol=1e-3)
    stays = [ie.sojourn(own, {"age": 60})["estimate"].iloc[0] for own in fits]
    assert stays[0] == pytest.approx(stays[1], rel=0.01)


def test_a_rate_that_turns_down_when_all_but_none_are_left_gives_no_endless_stay():
    fixed = {"beta[alive->dead,age]": 0.65, "beta[alive->dead,age^2]": -0.0032}
    fit = ie.fit(lives(), mortality("age", "age^2").replace(fixed=fixed), starts=1)
    ages = np.arange(65, 140)
    staying = expit(-fit.parameters.alpha[0, 1] - 0.65 * ages + 0.0032 * ages**2)
    stay = ie.sojourn(fit, {"age": 65})["estimate"].iloc[0]
    assert stay == pytest.approx(1 + staying.cumprod().sum(), rel=1e-3)


def test_an_age_group_changes_inside_a_gap():
    table = lives(whole=True).assign(group=lambda own: np.where(own["age"] < 70, "young", "old"))
    kept = table[
        ~table["t"].isin([3, 4]) | (table["t"] == table.groupby("id")["t"].transform("max"))
    ]
    model = mortality("age", "group").replace(gaps="fill")
    assert_allclose(*(ie.make_panel(own, model).inputs["group"] for own in (kept, table)))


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


@pytest.mark.parametrize("slope", [-0.01, -0.15])
def test_a_chance_of_leaving_that_dwindles_with_age_gives_an_endless_stay(slope):
    fixed = {"alpha[alive->dead]": -4 - 65 * slope, "beta[alive->dead,age]": slope}
    fit = ie.fit(lives(), mortality("age").replace(fixed=fixed), starts=1)
    assert expit(4 - slope * np.arange(100_000)).prod() > 0.1  # the share who never leave
    stay = ie.sojourn(fit, {"age": 65}).iloc[0]
    assert stay["estimate"] == np.inf and np.isnan(stay["se"])
