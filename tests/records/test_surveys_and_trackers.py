"""Tables of events, numeric steps, and records as trackers write them."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import iohmm_evac as ie

pytestmark = pytest.mark.filterwarnings("error::iohmm_evac.FitWarning")

ANSWERS = pd.DataFrame({"hh": [3, 1, 2], "left": [2, np.nan, 4], "cars": [0, 2, 1]})
DATED = {"step": "6h", "timezone": "America/New_York", "start": "2017-09-07", "end": "2017-09-07"}


def from_events(file=ANSWERS, times="left", keys=None, **changes):
    events = {"file": file, "initial": "home", "times": {"gone": times}} | (keys or {})
    recipe = {"id": "hh", "step": 1, "start": 0, "end": 4, "events": events} | changes
    return ie.prepare({key: value for key, value in recipe.items() if value is not None})


def first_gone(panel):
    return panel.query("state == 'gone'").groupby("hh")["time"].min().to_dict()


def test_a_survey_becomes_a_row_for_each_step():
    panel = from_events()
    assert list(panel) == ["hh", "time", "state", "cars"] and len(panel) == 15
    assert first_gone(panel) == {2: 4, 3: 2} and panel["cars"].tolist()[::5] == [2, 1, 0]


def test_by_default_it_runs_from_before_the_first_event_to_the_last():
    assert from_events(start=None, end=None)["time"].unique().tolist() == [1, 2, 3, 4]


def test_each_id_may_have_its_own_end_and_a_later_event_is_censored():
    panel = from_events(ANSWERS.assign(asked=[4, 1, 3]), end="asked")
    assert panel.groupby("hh").size().tolist() == [2, 4, 5] and first_gone(panel) == {3: 2}
    assert "1 more do so after their end" in panel.attrs["report"]


def test_dated_events_fall_in_the_step_that_holds_them():
    one = ANSWERS.assign(left=["2017-09-07 11:59", None, "2017-09-07 12:00"])
    two = ANSWERS.drop(columns="left").assign(
        day=["2017-09-07", None, "2017-09-07"], at=["15:59", None, "4:00 PM"]
    )
    panel = from_events(one, **DATED)
    assert {hh: time.hour for hh, time in first_gone(panel).items()} == {2: 12, 3: 6}
    assert panel.equals(from_events(two, ["day", "at"], {"timezone": "UTC"}, **DATED))


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (ANSWERS.assign(hh=[1, 1, 2]), {}, "row 2: the id 1 has a row already"),
        (ANSWERS.assign(left=["2", "never", "4"]), {}, "row 2: 'never' is not a number. Leave it"),
        (ANSWERS.assign(left=None), {}, "every time is empty"),
        (ANSWERS.assign(state="FL"), {}, "already has a column 'state'"),
        (ANSWERS.assign(asked=[4, None, 3]), {"end": "asked"}, "of the id 1: the time is missing"),
        (ANSWERS, {"end": "carz"}, "Did you mean 'cars'"),
        (ANSWERS, {"timezone": "UTC"}, "step must be a duration"),
        (ANSWERS.assign(left=["2017-09-07", None, None]), DATED, "this date has no time of day"),
        (ANSWERS.assign(left=[2, None, 1e12]), {"end": None}, "Is a time mistyped"),
    ],
)
def test_a_survey_that_could_be_misread_is_refused(table, options, message):
    with pytest.raises(ie.InputError, match=message):
        from_events(table, **options)


@pytest.mark.parametrize("code", [0, -99])
def test_a_code_for_never_does_not_pass_in_silence(code):
    with pytest.warns(ie.FitWarning, match="early_event.*row 2"):
        from_events(ANSWERS.fillna(code))


def test_spss_and_sas_files_give_the_same_panel(tmp_path):
    declared = {"variable_value_labels": {"left": {99: "stayed"}}, "missing_ranges": {"left": [99]}}
    pyreadstat.write_sav(ANSWERS.fillna(99), tmp_path / "a.sav", **declared)
    pyreadstat.write_xport(ANSWERS, tmp_path / "a.xpt", file_format_version=5)
    for name in ("a.sav", "a.xpt"):
        panel = from_events(tmp_path / name)
        pd.testing.assert_frame_equal(panel, from_events(), check_dtype=False, check_exact=True)


def test_an_spss_code_that_is_only_labelled_is_warned_of(tmp_path):
    labels = {"left": {99: "stayed"}}
    pyreadstat.write_sav(ANSWERS.fillna(99), tmp_path / "a.sav", variable_value_labels=labels)
    with pytest.warns(ie.FitWarning, match="labelled_values.*'stayed'"):
        from_events(tmp_path / "a.sav")


def test_planners_measures_read_a_two_state_fit_of_unequal_lengths():
    answers = pd.DataFrame({"hh": range(8), "left": [1, 1, 2, 3, *[None] * 4], "to": [4, 2] * 4})
    panel = from_events(answers, end="to")
    moves = {"transitions": {"allowed": ["home->gone"]}, "initial": {"allowed": ["home"]}}
    fit = ie.fit(panel, ie.Model(["home", "gone"], id="hh", time="time", known="state", **moves))
    measures = ie.planners_measures(fit, panel)
    np.testing.assert_allclose(measures.departure_curve, np.array([0, 2, 3, 3, 3]) / 8)
    assert measures.clearance_hour == 2 and np.isnan(measures.peak_load)


FIXES = pd.DataFrame(
    {
        "tag": "a",
        "seen": pd.date_range("2020-06-01 03:00", periods=5, freq="h").astype(str),
        "lat": [0.0, 0.1, 0.2, 0.2, 0.1],
        "lon": [10, 10, 10, 9.9, 9.9],
    }
)


def from_fixes(table, columns, recipe=None, **keys):
    records = {"file": table, "time": "seen", "position": ["lat", "lon"], "columns": columns} | keys
    clock = recipe or {"step": "1h", "timezone": "UTC"}
    return ie.prepare({"id": "tag", "records": records} | clock)


def test_times_in_utc_go_onto_the_local_clock_in_records_and_joins():
    weather = pd.DataFrame({"at": ["2020-06-01 00:00", "2020-06-01 05:00"], "rain": [0, 1]})
    join = [{"file": weather, "time": "at", "timezone": "UTC"}]
    oslo = {"step": "1h", "timezone": "Europe/Oslo", "join": join}
    panel = from_fixes(FIXES, {"n": "count()"}, oslo, timezone="UTC")
    assert panel["hour"].tolist() == [5, 6, 7, 8, 9] and panel["rain"].tolist() == [0, 0, 1, 1, 1]


def test_a_date_and_a_clock_read_as_one_time(tmp_path):
    split = FIXES.assign(date=FIXES["seen"].str[:10], clock=FIXES["seen"].str[11:16])
    split.drop(columns="seen").to_csv(tmp_path / "fixes.csv", index=False)
    panel = from_fixes(tmp_path / "fixes.csv", {"km": "max(km_moved)"}, time=["date", "clock"])
    assert panel.equals(from_fixes(FIXES, {"km": "max(km_moved)"}))
    with pytest.raises(ie.InputError, match="row 2: a date needs a time of day"):
        from_fixes(
            split.assign(clock=["3:00", *[None] * 4]), {"n": "count()"}, time=["date", "clock"]
        )


@pytest.mark.parametrize("keys", [{"keep": {"visible": "true"}}, {"max_speed": 150}])
@pytest.mark.parametrize("place", [0, 2, 4])
def test_a_bad_fix_adds_no_distance(keys, place):
    bad = np.arange(5) == place
    spoiled = FIXES.assign(lat=FIXES["lat"] + 3 * bad, visible=np.where(bad, "FALSE", "TRUE"))
    panel = from_fixes(spoiled, {"km": "sum(km_moved)"}, **keys)
    assert panel["km"].sum() == from_fixes(FIXES[~bad], {"km": "sum(km_moved)"})["km"].sum()
    assert (
        "1 more rows were left out" in panel.attrs["report"]
        or "1 positions" in panel.attrs["report"]
    )


def test_a_flight_is_no_bad_fix_and_a_keep_that_leaves_nothing_is_refused():
    flown = FIXES.assign(lat=FIXES["lat"] + [0, 0, 8, 8, 8])
    assert from_fixes(flown, {"km": "sum(km_moved)"}, max_speed=150)["km"].sum() > 890
    with pytest.raises(ie.InputError, match="no row has tag = b"):
        from_fixes(FIXES, {"n": "count()"}, keep={"tag": "b"})


@pytest.mark.parametrize("position", [["x", "y"], ["northing", "easting"]])
def test_projected_coordinates_give_lengths_and_left_turns_in_either_order(position):
    east, north = np.array([[0, 0, 0, -3_000, -3_000], [0, 1_000, 2_000, 2_000, 1_000]])
    table = FIXES.assign(x=east, y=north, easting=east, northing=north)
    columns = {"km": "first(km_moved)", "turn": "first(turn)"}
    panel = from_fixes(table, columns, position=position, position_unit="m")
    np.testing.assert_allclose(panel["km"], [np.nan, 1, 1, 3, 1])
    np.testing.assert_allclose(panel["turn"], [np.nan, np.nan, 0, np.pi / 2, np.pi / 2])
    np.testing.assert_allclose(from_fixes(FIXES, columns)["turn"], panel["turn"], atol=1e-4)


def test_the_mean_of_two_turns_back_is_a_turn_back_and_a_files_own_turn_is_kept():
    shuttle = FIXES[:4].assign(x=[0, 1, 0, 1], y=[0, 0, 0.01, 0.02])
    day = {"step": "1 day", "timezone": "UTC"}
    keys = {"position": ["x", "y"], "position_unit": "km"}
    assert abs(from_fixes(shuttle, {"a": "mean(turn)"}, day, **keys)["a"][0]) > 3.1
    assert from_fixes(FIXES.assign(turn=7), {"a": "mean(turn)"}, day)["a"][0] == 7


def test_the_home_is_given_back_in_every_row():
    columns = {"north": "first(home_lat)", "east": "first(home_lon)"}
    panel = from_fixes(FIXES.iloc[[0, 4]], columns)
    assert panel[["north", "east"]].to_numpy().tolist() == [[0, 10]] * 5


def test_records_may_have_several_id_columns_and_numbers_for_times():
    table = pd.DataFrame(
        {"mouse": ["b", "a", "a", "a"], "run": [1, 2, 2, 1], "s": [0.3, 0, 0.25, 0]}
    )
    records = {"file": table, "time": "s", "columns": {"n": "count()"}}
    panel = ie.prepare({"id": ["mouse", "run"], "step": 0.1, "records": records})
    rows = [["a", 1, 0, 1], ["a", 2, 0, 1], ["a", 2, 0.1, 0], ["a", 2, 0.2, 1], ["b", 1, 0.3, 1]]
    assert panel.to_numpy().tolist() == rows


def test_the_columns_of_a_join_and_an_end_are_matched_like_any_other():
    table = pd.DataFrame({"hh": [1, 2], "left": [1, None], "COUNTY ": ["01", "1"], "Last": [1, 2]})
    counties = pd.DataFrame({"county": ["1", "01"], "beds": [5, 25]})
    panel = from_events(table, start=None, end="last", join=[{"file": counties, "on": "county"}])
    assert panel["beds"].tolist() == [25, 25, 5, 5, 5]


@pytest.mark.parametrize("stray", ["Total", "-"])
def test_a_stray_row_is_no_household_that_stayed(stray):
    table = pd.DataFrame({"hh": [*map(str, range(20)), stray], "left": [*[1] * 20, None]})
    with pytest.raises(ie.InputError, match=f"row 21: '{stray}' is not like the other ids"):
        from_events(table)


def of_events(table, **times):
    return from_events(table.reset_index(names="id"), keys={"times": times}, id="id", end=9)


def test_the_report_names_events_out_of_order_or_in_one_step():
    table = pd.DataFrame({"left": [1, 5, 2.2, None], "arrived": [2, 3, 2.7, None]})
    report = of_events(table, road="left", safe="arrived").attrs["report"]
    assert "1 enter 'safe' before 'road'. Is that right? 1." in report
    assert "1 enter 'road' and 'safe' in one step, which shows only the later: 2." in report


def test_the_clearance_is_of_those_who_stay_away():
    table = pd.DataFrame({"left": [1] * 10 + [6] * 10, "back": [3] * 10 + [None] * 10})
    panel = of_events(table, gone="left", home="back")
    fit = ie.fit(panel, ie.Model(["home", "gone"], id="id", time="time", known="state"), se="none")
    with pytest.raises(ie.InputError, match="say which of home, gone is `sheltered`"):
        ie.planners_measures(fit, panel)
    with pytest.warns(ie.FitWarning, match="ordinary_trips: 50%"):
        assert ie.planners_measures(fit, panel, sheltered="gone").clearance_hour == 6


def test_a_state_that_may_be_the_road_is_asked_about():
    table = pd.DataFrame({"left": [1, 4, 8, None], "arrived": [3, 5, None, None]})
    panel = of_events(table, road="left", safe="arrived")
    moves = {"allowed": ["home->road", "road->safe"]}
    model = ie.Model(["home", "road", "safe"], id="id", known="state", transitions=moves)
    fit = ie.fit(panel, model, se="none")
    with pytest.raises(ie.InputError, match='is "road" on the road'):
        ie.planners_measures(fit, panel, sheltered="safe")
    left = [ie.planners_measures(fit, panel, sheltered="safe", on_road=r) for r in ("road", [])]
    assert [found.departure_curve[-1] for found in left] == [0.75, 0.5]


def test_fast_legs_that_are_kept_are_counted():
    seen = pd.date_range("2030-01-01", periods=6, freq="h")
    table = pd.DataFrame({"tag": 1, "seen": seen, "x": [0, 0, 500, 500, 0, 0], "y": 0})
    keys = {"position": ["x", "y"], "position_unit": "km", "max_speed": 60}
    panel = from_fixes(table, {"km": "sum(km_moved)"}, **keys)
    assert "2 legs still need more" in panel.attrs["report"]
