"""Does each specification check keep its power as its fault grows, and its level under weights?

`make study-power` runs it. It resumes from the logs in output/studies/power.
"""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray

import iohmm_evac as ie
from iohmm_evac.parallel.executor import using_threads
from iohmm_evac.parallel.replication import replicate
from studies.search import TABLES

LOGS, SEED = Path("output/studies/power"), 50_000
SHARES = (0.01, 0.05, 0.2, 0.5, 0.7, 0.9)  # of the variance, on a move's logit or in an output
FAULTS = [(check, "move") for check in ("peers", "dwell", "time")]
FAULTS += [(c, at) for c in ("heterogeneity", "curvature", "candidates") for at in ("move", "y")]
STEPS, GROUP = 12, 15
MODEL = ie.Model(
    ["off", "on"],
    id="id",
    time="t",
    transitions={"inputs": ["x"]},
    emissions={"y": {"family": "gaussian", "inputs": ["x"]}},
)


def panel(rng: Generator, check: str, place: str, share: float, people: int) -> pd.DataFrame:
    """Two states, in which a term with a variance of about 1 is left out at one place."""
    (x, other), trait = rng.normal(size=(2, STEPS, people)), rng.normal(size=people)
    county, size = np.arange(people) // GROUP, np.sqrt(share / (1 - share))
    on, age, states, outputs = rng.random(people) < 0.4, np.ones(people), [], []
    for t in range(STEPS):
        others = (np.bincount(county, on)[county] - on) / (GROUP - 1)
        terms: dict[str, NDArray[np.float64] | float] = {
            "peers": (others - 0.4) / 0.15,
            "dwell": (np.log(age) - 0.7) / 0.7,
            "time": (t - STEPS / 2) / (STEPS / np.sqrt(12)),
            "heterogeneity": trait,
            "curvature": (x[t] ** 2 - 1) / np.sqrt(2),
            "candidates": other[t],
        }
        term = size * terms.get(check, 0.0)
        pull = term * np.pi / np.sqrt(3) if place == "move" else 0
        logit = np.where(on, -1 - 0.3 * x[t], -1.4 + 0.5 * x[t] + pull)
        moves = (rng.logistic(size=people) < logit) & (t > 0)
        on, age = on ^ moves, np.where(moves | (t == 0), 1, age + 1)
        noise = rng.normal(size=people) + (term if place == "y" else 0)
        states.append(on)
        outputs.append(4 * on + 0.3 * x[t] + noise * np.sqrt(1 - share * (place == "y")))
    time, person = np.divmod(np.arange(x.size), people)
    columns = {"x": x, "other": other, "y": outputs}
    index = {"id": person, "t": time, "county": county[person]}
    return pd.DataFrame(index | {name: np.ravel(values) for name, values in columns.items()})


def oversampled(table: pd.DataFrame, rng: Generator) -> pd.DataFrame:
    """Those with high outputs are three times as likely to be kept, which the weights undo."""
    means = table.groupby("id")["y"].mean()
    chance = pd.Series(np.where(means > means.median(), 0.9, 0.3), means.index)
    weights = (1 / chance)[rng.random(len(chance)) < chance]
    return table.merge(weights.rename("w"), left_on="id", right_index=True)


def replication(
    check: str, place: str, share: float, weighted: bool, rng: Generator
) -> dict[str, bool]:
    with using_threads(1):
        table = panel(rng, check, place, share, 495 if weighted else 300)
        table = oversampled(table, rng) if weighted else table
        fit = ie.fit(table, MODEL.replace(weights="w" if weighted else None), effort="low")
        found = ie.diagnose_specification(fit, table, group="county", candidates=["other"])
        if share:
            return {"specification": check in found.flagged}
        residuals = ie.diagnose_residuals(fit, table, simulations=1).checks
    return {"specification": bool(found.flagged), "residuals": bool(residuals["flagged"].any())}


def main() -> None:
    cells = [("none", "none", 0.0, weighted, 500) for weighted in (False, True)]
    cells += [(*fault, s, w, 20) for fault in FAULTS for s in SHARES for w in (False, True)]
    rows = []
    for seed, (*design, count) in enumerate(cells, SEED):
        task, log = partial(replication, *design), LOGS / f"{seed}.jsonl"
        records = pd.DataFrame(replicate(task, count, seed=seed, log=log))
        counts = records.reindex(columns=["specification", "residuals"]).sum(min_count=1)
        failed = int(records["failure"].count()) if "failure" in records else 0
        rows.append([*design, count, failed, *counts])
        print(*rows[-1], flush=True)
    columns = ["check", "place", "share", "weighted", "replications", "failed", *counts.index]
    pd.DataFrame(rows, columns=columns).to_csv(TABLES / "power.csv", index=False, float_format="%g")


if __name__ == "__main__":
    main()
