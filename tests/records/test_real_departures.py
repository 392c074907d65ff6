"""Real people's times of leaving, in a laboratory game, and the guide's made-up survey."""

import shutil
import tomllib
from pathlib import Path

import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pytest import approx

import iohmm_evac as ie
from studies import shelters

pytestmark = pytest.mark.filterwarnings("ignore::iohmm_evac.FitWarning")
GUIDE = Path(__file__).parents[2] / "nbs" / "guide" / "departures"


@pytest.fixture(scope="module")
def panel(reference):
    return ie.prepare(shelters.RECIPE)


def test_without_a_capacity_the_fit_is_a_plain_logit(panel):
    assert len(panel) == 96_100
    left, trials, threat = (
        pd.read_csv(shelters.FOLDER / f"{name}.csv") for name in ("departures", "trials", "threat")
    )
    rows = left.merge(trials).merge(threat).query("1 <= t <= last and not t > left_at")
    logit = smf.logit("leaves ~ phit", rows.assign(leaves=1 * (rows["t"] == rows["left_at"])))
    expected = logit.fit(disp=False)
    fit = ie.fit(panel, shelters.logit(["phit"]))
    found = fit.summary().iloc[1:]
    assert fit.log_likelihood == approx(expected.llf, abs=1e-4)
    assert found["estimate"].tolist() == approx(expected.params.tolist(), abs=1e-3)
    assert found["se"].tolist() == approx(expected.bse.tolist(), rel=1e-3)


def test_no_sample_and_no_whatif_puts_more_people_in_than_there_are_beds(panel):
    five = panel.query("beds == 5")
    fit = ie.fit(panel, shelters.limited(["phit"]))
    drawn = ie.sample(fit, five)
    assert (drawn["label"] == "gone").groupby([drawn["trial"], drawn["time"]]).sum().max() == 5
    shares = ie.whatif(fit, five, set={"phit": 1}).occupancy.query("label == 'gone'")
    assert shares["changed"].max() == approx(5 / shelters.PLAYERS)


@pytest.mark.full
def test_a_held_out_trials_final_count_is_missed_by_few(reference):
    panel = shelters.read_panel()
    scores = ie.backtest(ie.fit(panel, shelters.MODELS["scarcity"]), panel).scores
    errors = shelters.PLAYERS * scores.query("label == 'gone'").set_index("forecast")["final_error"]
    assert errors["model"] < 3.5 < errors["no inputs"]


def test_the_commands_go_from_a_survey_to_a_backtest_and_totals(run):
    shutil.copytree(GUIDE, ".", dirs_exist_ok=True)
    assert run("prepare --recipe recipe.toml --output panel.csv")[0] == 0
    assert run("fit --input panel.csv --model model.toml --output fit")[0] == 0
    given = "--fit fit --input panel.csv --by county --simulations 39"
    status, out, _ = run(f"backtest {given} --folds 2 --output test")
    assert status == 0 and "no inputs" in out and Path("test/curves.png").exists()
    assert tomllib.loads(Path("test/backtest.toml").read_text())["folds"] == 2
    answers = pd.read_csv("answers.csv")
    final = pd.read_csv("test/curves.csv").query("label == 'gone'").groupby("county").last()
    left = answers["left_at"].notna().groupby(answers["county"]).mean()
    assert final["observed"].tolist() == approx(left.tolist())

    panel = pd.read_csv("panel.csv")
    panel["state"] = panel["state"].where(panel["time"] < "2030-09-06")
    panel.to_csv("panel.csv", index=False)
    assert run(f"forecast {given} --totals --together all=home,gone --output totals.csv")[0] == 0
    now = pd.read_csv("totals.csv").groupby(["label", "county"])["predicted"].first()
    by_then = answers["left_at"].fillna("never") < "2030-09-06"
    assert now["gone"].tolist() == by_then.groupby(answers["county"]).sum().tolist()
    assert now["all"].tolist() == answers.groupby("county").size().tolist()
