"""A storm from tables, with zones, gales, a queue and pings, and the measures on a user's fit."""

import shutil

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import expit

import iohmm_evac as ie
from iohmm_evac.simulation.phones import phone_data, phone_recipe
from iohmm_evac.simulation.scenario import ER, SH, load_scenario, recorded_tables
from iohmm_evac.simulation.storm import make_storm
from studies.advice import PHONES
from studies.irma import irma


def measured(storm):
    return ie.planners_measures(storm.states, storm.data)


@pytest.fixture(scope="module")
def coast():
    return ie.simulate("coast", households=4_000)


def test_irma_meets_the_published_ranges(reference):
    found = measured(ie.simulate(irma(10_000)))
    assert 0.50 <= found.left_mandatory <= 0.70 and 0.28 <= found.left_voluntary <= 0.45
    assert 0.15 <= found.left_no_order <= 0.35 and found.left_by_day >= 0.70
    assert found.left_after_gales < 0.05


def test_a_partial_order_covers_its_share_and_a_whole_one_everyone(coast):
    orders = pd.read_csv(coast.scenario.file("orders")).query("order == 'mandatory'")
    whole = orders.groupby("county")["whole_county"].max()
    last = coast.data.query("t == 120")
    covered = last.groupby(last["county"].map(whole).fillna(-1))["mandatory"].agg(["mean", "size"])
    assert covered["mean"][[-1, 1]].tolist() == [0, 1]
    assert covered["mean"][0] == approx(0.35, abs=4 * np.sqrt(0.35 * 0.65 / covered["size"][0]))
    people = pd.read_csv(coast.scenario.file("counties")).set_index("county")["population"]
    assert (last["county"].value_counts() - 4_000 * people / people.sum()).abs().max() <= 1


def test_an_order_begins_at_the_first_hour_after_it_is_announced(coast):
    orders = pd.read_csv(coast.scenario.file("orders")).query("order == 'mandatory'")
    since = pd.to_datetime(orders["announced"], utc=True) - pd.Timestamp("2030-09-03 13:00Z")
    expected = np.ceil(since / pd.Timedelta("1h")).groupby(orders["county"]).min()
    found = coast.data.query("mandatory == 1").groupby("county")["t"].min()
    assert found.to_dict() == expected.to_dict()


def test_the_gales_enter_the_log_odds_of_leaving():
    changes = {"gales": {"deterrence": -2, "notice": 24, "lead": [60, 0]}}
    storm = ie.simulate(load_scenario(households=4_000, feedback=0).changed(changes))
    assert storm.data.query("county == 0").groupby("t")["gales"].first()[[36, 48, 60]].tolist() == [
        0,
        0.5,
        1,
    ]
    data = storm.data[storm.data.groupby("household_id")["state"].shift() == 1].query("gales > 0")
    inputs, truth = data[list(storm.model.transition_inputs)], storm.parameters
    chance = expit(truth.alpha[1, 2] + inputs @ truth.beta[1, 2] - 2 * data["gales"])
    assert (data["state"] == 2).sum() == approx(chance.sum(), abs=4 * np.sqrt(chance.sum()))


def queueing(name, discharge, **orders):
    changes = {"roads": {"discharge": discharge}, "feedback": {"congestion": 0}, "orders": orders}
    return ie.simulate(load_scenario(name, households=2_000).changed(changes))


def test_a_longer_queue_never_lowers_the_rate_of_arrivals():
    storm = queueing("stronger-storm", 0.005)
    arrivals = np.diff((storm.states == SH).sum(axis=0))
    queue = storm.data.groupby("t")["queued"].sum().to_numpy()[1:]
    assert queue.max() > 500 and set(arrivals[queue > 0]) == {10} and arrivals.max() == 10
    assert (storm.data.query("queued == 1")["state"] == ER).all()


def test_phasing_shortens_the_wait():
    at_once, phased = (
        queueing("stronger-storm", 0.01, lead_spread=spread, phased=True).data["queued"].sum()
        for spread in (0, 30)
    )
    assert phased < 0.8 * at_once


def test_hidden_risk_still_acts_and_survives_saving(tmp_path):
    hidden = load_scenario(households=50).changed({"households": {"hidden_risk": True}})
    storm = ie.simulate(hidden, pings=tmp_path / "pings")
    assert (storm.states == ie.simulate(households=50).states).all()
    assert "risk_perception" not in {*storm.data, *storm.model.inputs}
    known = pd.read_csv(tmp_path / "pings" / "households.csv")
    assert list(known) == ["device", "county", "zone", "vehicle"]
    ie.save_simulation(storm, tmp_path / "s.parquet")
    assert (
        ie.load_simulation(tmp_path / "s.parquet").parameters.to_dict()
        == storm.parameters.to_dict()
    )


@pytest.mark.parametrize("name", ["coast", "baseline"])
def test_the_recipe_gives_back_the_simulators_inputs(name, run):
    assert run(f"simulate --scenario {name} --households 80 --pings p --output s.parquet")[0] == 0
    assert run("prepare --recipe p/recipe.toml --output panel.parquet")[0] == 0
    panel, truth = pd.read_parquet("panel.parquet"), ie.load_simulation("s.parquet").data
    panel["voluntary"] *= 1 - panel["mandatory"]
    for column in truth.filter(["county", "hazard", "gales", "vehicle", "voluntary", "mandatory"]):
        np.testing.assert_allclose(panel[column], truth[column], atol=1e-12)
    assert (panel["hour"].between(7, 18) == truth["daylight"]).all()
    away = panel["km"][truth["state"] == SH].groupby(panel["device"])
    assert away.median().min() > 5 and (away.median() - away.quantile(0.25)).max() < 0.3
    assert panel["km"][(truth["state"] < ER) & (panel["hour"] < 6)].max() < 0.5
    silent = (panel["pings"] == 0).groupby(panel["hour"]).mean()
    assert silent[3] > silent[12] + 0.2


@pytest.fixture
def own_storm(tmp_path):
    shutil.copytree(load_scenario("coast").file("orders").parent, tmp_path / "own")
    files = "".join(f'{name} = "{name}.csv"\n' for name in ("counties", "forecasts", "orders"))
    (path := tmp_path / "own" / "storm.toml").write_text(f'base = "coast"\n[files]\n{files}')
    return path


def test_a_planners_own_files(own_storm, run):
    mine, shipped = (ie.simulate(name, households=30) for name in (own_storm, "coast"))
    assert mine.data.equals(shipped.data)
    assert recorded_tables(mine.scenario) == recorded_tables(shipped.scenario)
    (orders := own_storm.with_name("orders.csv")).write_text(orders.read_text()[:-2] + "1\n\n")
    assert recorded_tables(mine.scenario) != recorded_tables(shipped.scenario)
    status, _, error = run("simulate --scenario own/storm.toml --pings own")
    assert status == 2 and "would overwrite" in error


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("orders.csv", "\n102,", "\n1020,", "has no county = 1020"),
        ("orders.csv", "voluntary", "advised", "voluntary or mandatory"),
        ("counties.csv", "\n102,", "\n101,", "county = 101 matches twice"),
        ("forecasts.csv", ",0.00\n", ",45\n", "between 0 and 1"),
        ("forecasts.csv", "2030-", "2017-", "over before it begins"),
        ("forecasts.csv", "2030-", "2031-", "no forecast by hour 0"),
        ("storm.toml", "[files]", "[orders]\nlead = 12\n[files]", "lead has no effect"),
        ("storm.toml", "[files]", "[feedback]\ncongestion = -1\n[files]", "replaces congestion"),
        ("counties.csv", "2030-09-07", "2029-09-07", "weeks from the storm"),
        ("storm.toml", "[files]", '[storm]\ndate = "2030-09-03 15:00"\n[files]', "a day alone"),
        ("storm.toml", '"orders.csv"', '""', "all three"),
        ("storm.toml", '"coast"', '"cost"', "Did you mean 'coast'"),
    ],
)
def test_a_bad_storm_is_refused(file, old, new, message, own_storm):
    (path := own_storm.with_name(file)).write_text(path.read_text().replace(old, new))
    with pytest.raises(ie.InputError, match=message):
        ie.simulate(own_storm, households=10)


@pytest.mark.full
def test_the_phone_model_is_not_misled_by_a_last_morning_at_work():
    storm = ie.simulate(load_scenario("coast", households=300).changed({"storm": {"hours": 144}}))
    panel = ie.prepare(phone_recipe(storm.scenario, phone_data(storm)))
    fit = ie.fit(panel, PHONES, starts=1)
    found = ie.planners_measures(fit, panel, on_road="road", sheltered="away")
    with pytest.raises(ie.InputError, match="Swap them"):
        ie.planners_measures(fit, panel, on_road="away", sheltered="road")
    asked = {"sensitivity": True, "group": "county", "models": ["peers"], "peers": ["road", "away"]}
    answer = ie.whatif(fit, panel, shift={"mandatory": "-12h"}, **asked)
    assert set(answer.sensitivity["model"]) == {"fitted", "peers"}
    assert answer.notes[0].endswith("who are in road or away.")
    assert (panel["km"][panel["time"] == panel["time"].max()].dropna() > 10).mean() > 0.5
    # The model misreads about 1.5% of households, with a standard deviation of 0.7% among 300.
    assert found.departure_curve[-1] == approx(measured(storm).departure_curve[-1], abs=0.04)


def test_the_measures_of_a_users_fit_follow_its_states_weights_and_columns():
    paths = ["home car inn inn", "home home bus inn", "home home home car", "home home home home"]
    data = pd.DataFrame({"who": np.repeat(range(4), 4), "t": [*range(4)] * 4})
    data = data.assign(at=" ".join(paths).split(), w=np.repeat([8, 1, 1, 10], 4))
    data = data.assign(told=data["who"] < 2, hour=data["t"] + 5, gales=data["t"] / 3)
    states = ["home", "car", "bus", "inn"]
    fit = ie.fit(data, ie.Model(states, id="who", time="t", known="at", weights="w"), se="none")
    asked = {"on_road": ["car", "bus"], "sheltered": "inn"}
    found = ie.planners_measures(fit, data[::-1], **asked, columns={"mandatory": "told"})
    expected = {"left": 0.5, "left_mandatory": 1, "left_no_order": 1 / 11, "shadow_share": 0.1}
    expected |= {"left_by_day": 0.2, "peak_load": 0.4, "left_after_gales": 0.1}
    expected |= {"en_route_in_gales": 0.05}
    assert found.summary()[list(expected)].to_dict() == approx(expected)
    bare = ie.planners_measures(fit, data.assign(hour=data["t"] + 30), **asked)
    assert np.isnan([bare.left_no_order, bare.left_by_day]).all()
    with pytest.raises(ie.InputError, match="say which of home, car, bus, inn is `sheltered`"):
        ie.planners_measures(fit, data)
    shorter = ie.planners_measures(fit, data.drop(index=3), **asked)  # it stays at the inn
    assert shorter.departure_curve.tolist() == approx(found.departure_curve.tolist())


def test_the_clearance_margin_is_against_each_countys_own_gales():
    data = ie.simulate(households=20).data
    arrival, gales = np.arange(20) + 10, np.where(np.arange(20) < 10, 15, 100)
    states = np.where(np.arange(121) >= arrival[:, None], SH, 0)
    data["gales"] = data["t"] >= gales[data["household_id"]]
    assert ie.planners_measures(states, data).clearance_margin == -2  # two are later still


def test_the_measures_count_hours_and_warn_of_those_who_return():
    data = pd.DataFrame({"at": ["home", "car", "inn", "inn", "home", "car", "inn", "home"]})
    data["who"] = np.repeat([0, 1], 4)
    data["t"] = [*pd.date_range("2030-09-03", periods=4, freq="3h")] * 2
    data = data.assign(gales=[0, 0, 0, 1] * 2, mandatory=[0, 1, 1, 1, 0, 0, 0, 0])
    fit = ie.fit(data, ie.Model(["home", "car", "inn"], id="who", time="t", known="at"), se="none")
    with pytest.warns(ie.FitWarning, match="ordinary_trips: 50%"):
        found = ie.planners_measures(fit, data, on_road="car", sheltered="inn")
    assert [found.clearance_hour, found.clearance_margin, found.shadow_share] == approx([6, 3, 0.5])
    with pytest.raises(ie.InputError, match=r"'mandatory', row 6: the value is missing"):
        blank = data.assign(mandatory=data["mandatory"].where(data["who"] == 0))
        ie.planners_measures(fit, blank, on_road="car", sheltered="inn")


def test_paths_of_another_shape_or_range_are_refused():
    storm = ie.simulate(households=20)
    for states in (storm.states.T, storm.states + 1):
        with pytest.raises(ie.InputError, match="0 to 4"):
            ie.planners_measures(states, storm.data)


def test_daylight_may_span_midnight():
    def daylight(hours):
        return make_storm(load_scenario().changed({"storm": {"daylight": hours}})).daylight

    assert (daylight([19, 7]) == ~daylight([7, 19])).all() and daylight([22, 3])[:24].sum() == 5


def test_a_forecast_with_only_a_date_counts_from_the_end_of_that_day(own_storm):
    counties = pd.read_csv(own_storm.with_name("counties.csv"))[["county"]]
    scenario = load_scenario(own_storm)
    start = scenario.times[0]
    days = [str((start - pd.Timedelta(days=back)).date()) for back in (1, 0)]
    forecasts = pd.DataFrame({"issued": days, scenario["files"]["hazard"]: [0.0, 0.5]})
    counties.merge(forecasts, how="cross").to_csv(own_storm.with_name("forecasts.csv"), index=False)
    raised = make_storm(scenario).hazard[:, 0] > 0
    assert raised.tolist() == (scenario.times.date > start.date()).tolist()
