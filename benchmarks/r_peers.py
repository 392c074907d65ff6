"""Our fit command beside depmixS4 and msm, on the same models and rows. It needs R with both."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd

import iohmm_evac as ie
from benchmarks.measure import process
from benchmarks.scaling import drawn, fit_command

SCRIPT = Path(__file__).with_suffix(".R")
SWITCHING = ie.Model(3, id="id", transitions={"inputs": ["u"]}, emissions={"y": "gaussian"})
ALIVE = ["well", "mild", "severe"]
TRANSPLANTS = ie.Model(
    [*ALIVE, "dead"],
    id="PTNUM",
    time="years",
    known="known",
    initial={"allowed": ["well"]},
    transitions={
        "clock": "continuous",
        "allowed": ["well->mild", "mild->severe", *(f"{state}->dead" for state in ALIVE)],
        "inputs": ["dage"],
        "exact": ["dead"],
    },
    emissions={"grade": "categorical"},
    fixed={"p[grade=3,well]": 0, "p[grade=1,severe]": 0},
)


def _has_r() -> bool:
    line = ["Rscript", "-e", "library(depmixS4); library(msm)"]
    return (
        bool(shutil.which("Rscript")) and not subprocess.run(line, capture_output=True).returncode
    )


def _race(peer: str, model: ie.Model, table: pd.DataFrame, stem: Path) -> dict[str, object]:
    """Whole processes. Ours runs once to compile, and then before and after the peer's."""
    table.to_csv(stem.with_suffix(".csv"), index=False)
    fit_command(model, table, stem)
    before = fit_command(model, table, stem)
    theirs = process("Rscript", SCRIPT, peer, stem.with_suffix(".csv"))
    after = fit_command(model, table, stem)
    ours, found = ie.load_fit(stem).log_likelihood, float(theirs.output.split()[-1])
    np.testing.assert_allclose(ours, found, rtol=0, atol=0.01)
    times = {"seconds": (before.seconds + after.seconds) / 2, "peer_seconds": theirs.seconds}
    return {"peer": peer, "rows": len(table), **times, "likelihood_gap": ours - found}


def compare(folder: Path) -> pd.DataFrame | None:
    if not _has_r():
        return None
    switching = drawn(SWITCHING, [100] * 200, {"beta[S1->S2,u]": 0.5})[1]
    switching["u_next"] = switching["u"].shift(
        -1, fill_value=0
    )  # there, a row drives the next move

    process("Rscript", SCRIPT, "cav", folder / "cav.csv")
    visits = pd.read_csv(folder / "cav.csv")
    died = visits["state"] == 4
    visits["known"] = np.where(died, "dead", "|".join(ALIVE))
    visits["grade"] = visits["state"].astype("Int64").mask(died | (visits["firstobs"] == 1))
    rows = [
        _race("depmixS4", SWITCHING, switching, folder / "switching"),
        _race("msm", TRANSPLANTS, visits, folder / "visits"),
    ]
    return pd.DataFrame(rows)
