"""Do the intervals cover with smooths and random effects, and are their sds biased?

`make study-penalties` runs it. It resumes from the logs in output/studies/penalties. The panels
are drawn here, by code that shares nothing with the package.
"""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import special

import iohmm_evac as ie
from iohmm_evac.parallel.replication import replicate
from studies.search import TABLES

LOGS = Path("output/studies/penalties")
SEED = 30_000
REPLICATIONS = 200
GROUPS = 30
SHAPES = {"long": (2, 150), "short": (2, 15)}  # sequences in a group, and rows in each
MODEL = ie.Model(
    ["low", "high"],
    id=["group", "trip"],
    transitions={
        "inputs_by_move": {
            "low->high": ["x", "w", "smooth(u)", "random(group)"],
            "high->low": ["x", "random(group)"],
        }
    },
    emissions={"y": {"family": "gaussian", "inputs": ["x", "w", "smooth(u)", "random(group)"]}},
)
SLOPES = {
    "beta[low->high,x]": 0.6,
    "beta[low->high,w]": 0.4,
    "beta[high->low,x]": -0.5,
    "slope[y,low,x]": 0.3,
    "slope[y,high,x]": -0.3,
    "slope[y,low,w]": 0.2,
    "slope[y,high,w]": 0.0,
}
SD_OF_MOVES = 0.7
SD_OF_OUTPUT = 0.5
SDS = {f"sd[{move},random(group)]": SD_OF_MOVES for move in ("low->high", "high->low")}
SDS |= {f"sd[y,{state},random(group)]": SD_OF_OUTPUT for state in MODEL.states}


def logit_up(x: Any, w: Any, u: Any) -> Any:
    return -1.8 + 0.6 * x + 0.4 * w + np.sin(2 * np.pi * u)


def means(x: Any, w: Any, u: Any) -> Any:
    """Of the two states."""
    return np.array(
        [0.3 * x + 0.2 * w + 0.6 * np.sin(np.pi * u), 3.5 - 0.3 * x + 2 * (u - 0.5) ** 2]
    )


def draw(trips: int, rows: int, rng: Generator) -> pd.DataFrame:
    """`x` and `u` change from row to row, and `w` only between the groups."""
    shape = GROUPS, trips, rows
    x = rng.normal(size=shape)
    u = rng.random(shape)
    w = rng.normal(size=(GROUPS, 1, 1)) + np.zeros(shape)
    up, down = rng.normal(0, SD_OF_MOVES, (2, GROUPS, 1, 1))
    leaves = special.expit([logit_up(x, w, u) + up, -1.8 - 0.5 * x + down]) > rng.random(shape)
    high = rng.random(shape) < 0.5
    for t in range(1, rows):
        high[..., t] = high[..., t - 1] ^ np.where(high[..., t - 1], *leaves[::-1, ..., t])
    by_state = means(x, w, u) + rng.normal(0, SD_OF_OUTPUT, (2, GROUPS, 1, 1))
    y = np.where(high, *by_state[::-1]) + rng.normal(size=shape)
    group, trip, _ = np.indices(shape)
    columns = {"group": group, "trip": trip, "x": x, "w": w, "u": u, "y": y}
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()})


def _covers(table: pd.DataFrame, truth: Any) -> Any:
    return (table["ci_lower"] <= truth) & (truth <= table["ci_upper"])


def _replication(shape: tuple[int, int], rng: Generator) -> dict[str, Any]:
    table = draw(*shape, rng)
    fit = ie.fit(table, MODEL, threads=1)
    summary = fit.summary().set_index("name")
    truth = pd.Series(SLOPES | SDS)
    covered = _covers(summary.loc[truth.index], truth).astype(float).to_dict()
    at = {"x": 0, "w": 0}
    moves = ie.curves(fit, table, "u", at=at, points=20).query("`from` == 'low' and to == 'high'")
    z, weights = special.roots_hermitenorm(40)
    chances = special.expit(logit_up(0, 0, moves[["u"]].to_numpy()) + SD_OF_MOVES * z)
    covered["curve[low->high]"] = _covers(moves, chances @ weights / weights.sum()).mean()
    outputs = ie.output_curves(fit, table, "u", at=at, points=20)
    for k, (state, rows) in enumerate(outputs.groupby("state", sort=False)):
        covered[f"curve[y,{state}]"] = _covers(rows, means(0, 0, rows["u"].to_numpy())[k]).mean()
    return {"covered": covered, "estimates": summary["estimate"][truth.index].to_dict()}


def main() -> None:
    tables = {}
    for name, shape in SHAPES.items():
        task = partial(_replication, shape)
        log = LOGS / f"{name}.jsonl"
        records = replicate(
            task, REPLICATIONS, seed=SEED, log=log, identity={"shape": list(shape)}, progress=True
        )
        good = [record for record in records if "failure" not in record]
        estimates = pd.DataFrame([record["estimates"] for record in good])
        columns = {
            "coverage": pd.DataFrame([record["covered"] for record in good]).mean(),
            "truth": pd.Series(SLOPES | SDS),
            "mean": estimates.mean(),
            "mcse": estimates.sem(),
            "at_zero": (estimates[list(SDS)] == 0).mean(),
        }
        sizes = {
            "rows_per_group": np.prod(shape),
            "fits": len(good),
            "failed": len(records) - len(good),
        }
        tables[name] = pd.DataFrame(columns).assign(**sizes)
    table = pd.concat(tables, names=["sequences", "name"]).round(4)
    table.to_csv(TABLES / "penalties.csv")
    print(table.to_string())


if __name__ == "__main__":
    main()
