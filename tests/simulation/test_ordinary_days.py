"""Phones that spend nights away and come home, and departures in excess of those."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import iohmm_evac as ie
from iohmm_evac.simulation.phones import phone_data, recorded_states
from iohmm_evac.simulation.scenario import ER, SH, UA
from studies.predictions import excess

pytestmark = pytest.mark.filterwarnings("ignore::iohmm_evac.FitWarning")


@pytest.mark.parametrize(
    ("name", "count", "total"), [("baseline", 14_381, 393_927.107), ("coast", 14_297, 399_558.85)]
)
def test_the_other_scenarios_keep_their_pings(name, count, total):
    pings = phone_data(ie.simulate(name, households=50)).pings
    assert len(pings) == count and pings["lat"].sum() == approx(total, abs=1e-3)


def test_sparse_phones_post_a_few_times_a_day_and_evacuees_come_home():
    storm = ie.simulate("sparse-phones", households=2_000)
    assert 3 < phone_data(storm).pings.groupby("device").size().median() / 26 < 5
    states, hours = recorded_states(storm)
    after = states[storm.states[:, -1] >= ER][:, hours > storm.scenario.times[-1]]
    # The wait is three hours and a gamma of shape 2 and scale 36, whose median is 60.4.
    assert np.median((after != UA).sum(axis=1)) == approx(63.4, abs=8)


def hourly(away):
    """True states of shape (households, hours), with a dated table for them."""
    households, hours = away.shape
    time = pd.date_range("2030-08-05", periods=hours, freq="h")
    table = pd.DataFrame({"id": np.arange(households).repeat(hours), "time": [*time] * households})
    table["seen"] = np.where(away.ravel(), "SH", "home")
    return ie.fit(table, ie.Model(["home", "SH"], id="id", time="time", known="seen")), table


def test_a_weekend_is_compared_with_weekends():
    day = np.arange(24 * 22) // 24
    away = np.zeros((100, len(day)), bool)
    away[:20] = day % 7 >= 5
    away[60:] = (day >= 18) & (day < 21)
    fit, table = hourly(away)
    times = {"ordinary_until": "2030-08-20", "landfall": "2030-08-24 12:00"}
    found = ie.planners_measures(fit, table, **times)
    assert (found.usually_away, found.departure_curve[-1]) == approx((0.2, 40 / 80))
    assert (found.half_home_after, found.still_away) == (36, 0)
    with pytest.raises(ie.InputError, match="every household in every hour"):
        ie.planners_measures(fit, table[1:], **times)


def test_leaving_before_any_order_is_warned_of():
    storm = ie.simulate(households=300)
    fit = ie.fit(storm.data, storm.model, start_from=storm.scenario.parameters)
    late = storm.data.assign(order=storm.data["t"] > 115, none=0)
    assert (storm.states[:, 115] == SH).mean() > 0.1
    with pytest.warns(ie.FitWarning, match="ordinary_trips: .* before the first order"):
        ie.planners_measures(fit, late, columns={"mandatory": "order", "voluntary": "none"})


@pytest.mark.full
@pytest.mark.parametrize(("has_storm", "within"), [(False, 0.02), (True, 0.05)])
def test_the_guides_model_finds_the_excess(has_storm, within):
    found = excess(has_storm, np.random.default_rng(0))
    assert abs(found["error"]) < within and (found["true"] > 0.2) == has_storm
