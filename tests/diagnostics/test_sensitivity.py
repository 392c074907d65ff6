"""A what-if's further options, and its answers under other models."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from _faults import MODEL, evolve, faulty, fitted
from numpy.testing import assert_allclose

import iohmm_evac as ie
from iohmm_evac import report
from iohmm_evac.diagnostics.score_tests import with_terms

ENDS = ["difference", "ci_lower", "ci_upper"]


def rows_for(result, label="on"):
    return result.sensitivity.query("label == @label").set_index("model")[ENDS]


def test_peers_recover_what_the_population_would_have_done():
    table = faulty("peers", people=1_800)
    result = ie.whatif(fitted(table), table, add={"x": 0.3}, sensitivity=True, group="county")
    x, county = table["x"].to_numpy().reshape(1_800, -1), np.arange(1_800) // 15
    runs = [
        [
            evolve("peers", x + by, x, county, np.random.default_rng(seed))[:, -1].mean()
            for by in (0, 0.3)
        ]
        for seed in range(100)
    ]
    truth, rows = np.diff(runs).mean(), rows_for(result)
    assert list(rows.index) == ["fitted", "peers", "dwell", "heterogeneity", "flagged"]
    assert rows.loc["fitted", "ci_upper"] < 0.75 * truth
    # The estimate's standard deviation is 0.007. With expected shares it would be 0.04 too high.
    assert rows.loc["flagged", "difference"] == pytest.approx(truth, abs=0.025)
    assert_allclose(rows.loc["flagged"], rows.loc["peers"])
    drawn = report.plot_sensitivity(result).axes[1].collections[-1].get_offsets()
    assert_allclose(drawn[:, 0], 100 * rows["difference"])


@pytest.mark.parametrize("fault", ["dwell", "heterogeneity"])
def test_a_row_is_the_answer_of_that_model_fitted_by_hand(fault):
    table = faulty(fault, people=1_200)
    result = ie.whatif(
        fit := fitted(table, cluster="county"), table, add={"x": 1}, sensitivity=True
    )
    if fault == "dwell":
        lines = tomllib.loads(ie.diagnose_specification(fit, table).findings[0].lines[0])
        model = with_terms(MODEL, {(0, 1): ["x", "dwell"]}, dwell=lines["transitions"]["dwell"])
    else:
        model = MODEL.replace(random={"moves": ["off->on"]})
    direct = ie.whatif(fitted(table, model, cluster="county"), table, add={"x": 1})
    for name in (fault, "flagged"):
        assert_allclose(rows_for(result).loc[name], direct.occupancy[ENDS].iloc[-1], atol=3e-4)


def test_with_nothing_flagged_the_answer_is_the_fitted_one():
    table = faulty(people=200)
    result = ie.whatif(fitted(table), table, add={"x": 1}, sensitivity=True)
    rows = rows_for(result)
    assert rows.loc["flagged"].tolist() == rows.loc["fitted"].tolist()
    assert rows.loc["fitted"].tolist() == result.occupancy[ENDS].iloc[-1].tolist()
    assert (
        "peers" not in rows.index and "peers: left out, since no group was given." in result.notes
    )


def test_a_model_that_cannot_be_fitted_gets_a_warning_and_no_row():
    table, model = faulty("dwell"), MODEL.replace(initial={"stationary": True})
    with pytest.warns(ie.FitWarning, match="other_faults: there is no answer under 'flagged'"):
        result = ie.whatif(fitted(table, model), table, add={"x": 1}, sensitivity=True)
    assert list(rows_for(result).index) == ["fitted"]


def test_a_fault_that_no_row_allows_for_is_named():
    table = faulty("curvature")
    result = ie.whatif(fitted(table), table, add={"x": 1}, sensitivity=True)
    assert any(text.startswith("other_faults: no row allows for curv") for text in result.warnings)


@pytest.mark.parametrize("inputs", [["x"], ["x", "lag(y)"]])
def test_a_sum_of_states_has_an_interval_of_its_own(inputs):
    table = faulty(people=100, steps=6)
    fit = fitted(table, MODEL.replace(transitions={"inputs": inputs}))
    together = {"both": ["off", "on"], "lit": ["on"]}
    found = (
        ie.whatif(fit, table, add={"x": 1}, together=together).occupancy.tail(4).set_index("label")
    )
    assert_allclose(found.loc["both", ENDS], 0, atol=1e-6)
    assert_allclose(found.loc["lit"], found.loc["on"])
    assert found.loc["lit", "ci_upper"] > found.loc["lit", "ci_lower"] + 0.01


def test_adding_is_the_model_run_on_the_raised_column():
    fit = fitted(table := faulty(people=50))
    added = ie.whatif(fit, table, shift={"x": 2}, add={"x": 0.25}).occupancy
    raised = ie.whatif(fit, table.eval("x = x + 0.25"), shift={"x": 2}).occupancy
    assert_allclose(added["changed"], raised["changed"])


@pytest.mark.parametrize("clock", ["discrete", "continuous"])
def test_a_duration_is_so_many_steps(clock):
    table = faulty(people=50)
    table["t"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(3 * table["t"], "h")
    keys = {"step": "1h"} if clock == "continuous" else {}
    fit = fitted(table, MODEL.replace(transitions={"inputs": ["x"], "clock": clock}, **keys))
    by_time, by_steps = (ie.whatif(fit, table, shift={"x": by}) for by in ("-12h", -4))
    assert ie.whatif(fit, table, shift={"x": pd.Timedelta("-12h")}).shift == {"x": -4}
    assert by_time.shift == {"x": -4} and by_time.occupancy.equals(by_steps.occupancy)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shift": {"x": "-12h"}}, "not dates"),
        ({"shift": {"x": "-12"}}, "duration"),
        ({"shift": {"x": "soon"}}, "duration"),
        ({"set": {"x": 1}}, "not both"),
        ({"add": {"x": np.nan}}, "finite"),
        ({"add": {"y": 1}}, "is an output"),
        ({"together": {"on": ["off"]}}, "is a state"),
        ({"together": {"a": ["of"]}}, "Did you mean 'off'"),
        ({"together": {"a": []}}, "at least one"),
        ({"group": "county"}, "only with sensitivity"),
        ({"models": ["peers"]}, "only with sensitivity"),
        ({"sensitivity": True, "models": ["peer"]}, "Did you mean 'peers'"),
        ({"sensitivity": True, "peers": ["on"]}, "needs a group"),
        ({"sensitivity": True, "peers": ["on", "off"]}, "one state"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ie.InputError, match=message):
        ie.whatif(fitted(table := faulty(people=30)), table, **{"add": {"x": 1}} | options)


def test_the_command_writes_the_table_and_a_plain_run_removes_it(run, tmp_path):
    faulty(people=90).to_csv("data.csv", index=False)
    ie.save_fit(fitted("data.csv"), "fit")
    line = "whatif --fit fit --input data.csv --add x=0.5 --together any=off,on --output out"
    status, out, _ = run(f"{line} --sensitivity --group county")
    table = pd.read_csv("out/sensitivity.csv")
    assert status == 0 and "flagged: the fitted model." in out
    assert list(table) == ["model", "label", *ENDS] and len(table) == 5 * 3
    assert (tmp_path / "out/sensitivity.png").exists()
    assert run(line)[0] == 0 and not list(tmp_path.glob("out/sensitivity.*"))
    assert tomllib.loads((tmp_path / "out/whatif.toml").read_text())["add"] == {"x": 0.5}


@pytest.mark.parametrize("fault", ["groups differ", "peers"])
def test_groups_that_only_differ_are_told_from_peers(fault):
    table = faulty(fault)
    result = ie.whatif(fit := fitted(table), table, add={"x": 1}, sensitivity=True, group="county")
    assert "peers" in (found := ie.diagnose_specification(fit, table, group="county")).remaining
    warned = any(text.startswith("groups_differ") for text in result.warnings)
    assert warned == ("lasting ways" in str(found)) == (fault == "groups differ")


def test_every_row_is_for_the_last_time_that_has_a_weight():
    table = faulty(people=90).eval("w = (id > 3) * 1.0").query("t < 10 or w == 0")
    fit = fitted(table, MODEL.replace(weights="w"))
    results = (
        ie.whatif(fit, own, add={"x": 1}, **more)
        for own, more in [(table, {"sensitivity": True}), (table.query("w > 0"), {})]
    )
    assert_allclose(rows_for(next(results)).loc["fitted"], next(results).occupancy[ENDS].iloc[-1])
