"""Real decisions to leave, in a laboratory game with 5, 25 or 50 beds: the chapter's tables.

`make study-shelters` runs it. The data are not ours to ship, and are read from the folder that
IOHMM_EVAC_REFERENCE names.
"""

import os
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import iohmm_evac as ie
from studies.plan import TABLES

PLAYERS = 50
FOLDER = Path(os.environ.get("IOHMM_EVAC_REFERENCE", "nowhere"), "shelters")
RECIPE = {
    "id": ["person", "trial"],
    "step": 1,
    "start": 0,
    "end": "last",
    "events": {"file": FOLDER / "departures.csv", "initial": "home", "times": {"gone": "left_at"}},
    "join": [
        {"file": FOLDER / "trials.csv", "on": "trial"},
        {"file": FOLDER / "threat.csv", "on": "trial", "time": "t"},
    ],
}
BASE = ["threat", "first", "beds"]


def logit(inputs: list[str], **transitions: Any) -> ie.Model:
    """The sequential logit. Where the beds are an input, each number of them is a level."""
    return ie.Model(
        ["home", "gone"],
        id=["person", "trial"],
        time="time",
        known="state",
        group="trial",
        reference={"beds": "50"} if "beds" in inputs else {},
        initial={"allowed": ["home"]},
        transitions={"allowed": ["home->gone"], "inputs": inputs, **transitions},
    )


def limited(inputs: list[str]) -> ie.Model:
    return logit(inputs, capacity={"gone": "beds"})


STAGES = limited(BASE).replace(
    states=["calm", "alert", "gone"],
    known="stage",
    initial={"allowed": ["calm", "alert"]},
    transitions={
        "allowed": ["calm->alert", "alert->gone"],
        "inputs_by_move": {"calm->alert": ["threat"], "alert->gone": BASE},
        "capacity": {"gone": "beds"},
    },
)
MODELS = {
    "threat": logit(["threat"]),
    "plain": logit(BASE),
    "capacity": limited(["threat"]),
    "scarcity": limited(BASE),
    "stages": STAGES,
    "peers": limited([*BASE, "peers(gone)"]),
    "people": limited([*BASE, "random(person)"]),
    "trials": limited([*BASE, "random(trial)"]),
}


def read_panel() -> pd.DataFrame:
    """With the threat as players saw it, and a mark on the first step in which they could go."""
    panel = ie.prepare(RECIPE)
    stage = panel["state"].map({"home": "calm|alert", "gone": "gone"})
    threat = np.floor(10 * panel["phit"]) / 10
    return panel.assign(threat=threat, first=1 * (panel["time"] == 1), stage=stage)


def held_out(panel: pd.DataFrame) -> pd.DataFrame:
    """For each model, its errors in people. `gain` is that in the final count over "scarcity"."""
    rows = {}
    misses = {}
    for name, model in MODELS.items():
        print(name, file=sys.stderr)
        fit = ie.fit(panel, model)
        result = ie.backtest(fit, panel)
        scores = result.scores.query("label == 'gone'").set_index("forecast")
        final = result.curves.query("label == 'gone'").groupby("trial").last()
        misses[name] = PLAYERS * (final["observed"] - final["predicted"]).abs()
        rows[name] = {
            "aic": fit.aic,
            "error": PLAYERS * scores["error"]["model"],
            "final_error": PLAYERS * scores["final_error"]["model"],
            "coverage": scores["coverage"]["model"],
            "final_error_without_inputs": PLAYERS * scores["final_error"]["no inputs"],
            "warnings": " ".join(doubt.name for doubt in fit.warnings),
        }
        if name == "scarcity":
            fit.summary().to_csv(
                TABLES / "shelters_estimates.csv", index=False, float_format="%.4g"
            )
    gains = pd.DataFrame(misses).rsub(misses["scarcity"], axis=0)
    return pd.DataFrame(rows).T.assign(gain=gains.mean(), gain_se=gains.sem())


def with_fewer_beds(fit: ie.Fit, trials: pd.DataFrame) -> pd.DataFrame:
    """Each trial's predicted and observed count at each step, from its threat and beds alone."""
    unseen = trials.assign(state=trials["state"].where(trials["time"] == 0))
    totals = ie.forecast(fit, unseen, totals=True, by="trial").query("label == 'gone'")
    keys = [trials["beds"], trials["trial"], trials["time"]]
    observed = (trials["state"] == "gone").groupby(keys).sum().rename("observed")
    return totals.merge(observed.reset_index())


def what_if(panel: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """What a fit of the trials with a bed for everyone says of the others."""
    ample = panel.query("beds == 50")
    fit = ie.fit(ample, limited(["threat", "first"]))
    counts = with_fewer_beds(fit, panel)
    final = counts.groupby(["beds", "trial"]).last()
    final["covered"] = final["observed"].between(final["lower"], final["upper"])
    final["above"] = final["observed"] > final["upper"]
    final["miss"] = final["observed"] - final["predicted"]
    by_beds = final.groupby("beds")
    means = by_beds[["predicted", "observed", "covered", "above"]].mean()
    shared = counts[counts["time"] <= panel["last"].min()]
    asked = {"set": {"beds": 25}, "until": "own"}
    options = {"replications": 2, "budget": 3_600}
    found = ie.check(fit, ample, whatif=asked, claims=["whatif[gone]"], **options)
    doubts = " ".join(doubt.name for doubt in ie.whatif(fit, ample, **asked).warnings)
    return {
        "whatif": means.assign(trials=by_beds.size(), miss_se=by_beds["miss"].sem()),
        "curves": shared.groupby(["beds", "time"])[["predicted", "observed"]].mean(),
        "rivals": found.rivals.set_index("round"),
        "check": found.claims.assign(warnings=doubts).set_index("claim"),
    }


def main() -> None:
    if not FOLDER.is_dir():
        sys.exit("Set IOHMM_EVAC_REFERENCE to a folder that has the data in shelters/.")
    warnings.simplefilter("ignore", ie.FitWarning)
    panel = read_panel()
    tables = what_if(panel) | {"models": held_out(panel).rename_axis("model").infer_objects()}
    for name, table in tables.items():
        table.to_csv(TABLES / f"shelters_{name}.csv", float_format="%.5g")


if __name__ == "__main__":
    main()
