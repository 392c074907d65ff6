"""Do the richer models recover what the simulator does, where the plain one cannot?

`make study-richer_storms` runs it. It resumes from the logs in output/studies/storms.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

import iohmm_evac as ie
from benchmarks.richer import MODELS
from iohmm_evac.parallel.executor import using_threads
from iohmm_evac.parallel.replication import replicate
from iohmm_evac.simulation.scenario import EVACUATION, SH, load_scenario
from studies.search import TABLES

LOGS, SEED, SHIFT = Path("output/studies/storms"), 30_000, -12
SHARE, SLOPE = "share[never]", "beta[ER->SH,dwell]"
ON_THE_ROAD = load_scenario().changed({"feedback": {"peer_share": 0.0, "congestion": 0.0}})
# The others leave more readily, so that about 41% leave in all.
STAYERS = load_scenario(feedback=0).changed(
    {"households": {"never_leave": 0.3}, "parameters": {"alpha[AW->PR]": -5.0}}
)
TWO_CLASSES = EVACUATION.replace(
    classes={"count": ["may_leave", "never"], "vary": ["alpha[AW->PR]"]},
    fixed={"alpha[AW->PR,never]": -np.inf},
)
_ENDS = ["ci_lower", "ci_upper"]


def _interval(fit: ie.Fit, name: str) -> list[float]:
    return fit.summary().set_index("name").loc[name, ["estimate", *_ENDS]].tolist()


def _gain(fit: ie.Fit, data: pd.DataFrame) -> list[float]:
    """In the share sheltered at landfall."""
    table = ie.whatif(fit, data, shift={"voluntary": SHIFT, "mandatory": SHIFT}).occupancy
    return table[["difference", *_ENDS]].iloc[-1].tolist()


def stayers(rng: Generator) -> dict[str, Any]:
    """Both fits are blind, and have the low effort that 200 of them can afford."""
    data = ie.simulate(STAYERS, seed=int(rng.integers(2**62))).data
    with using_threads(1):
        plain, mixed = (ie.fit(data, model, effort="low") for model in (EVACUATION, TWO_CLASSES))
        found = {"share": _interval(mixed, SHARE), "gain": _gain(mixed, data)}
        return found | {"plain gain": _gain(plain, data)}


def on_the_road(rng: Generator) -> dict[str, Any]:
    data = ie.simulate(ON_THE_ROAD, seed=int(rng.integers(2**62))).data
    return {"slope": _interval(ie.fit(data, MODELS["Dwell up to 24"], threads=1), SLOPE)}


def true_gain(storms: int = 100) -> tuple[float, float]:
    """The simulator's own answer and its standard error, from storms of 10,000 households."""
    sheltered = [
        [
            np.mean(ie.simulate(own, households=10_000, seed=seed).states[:, -1] == SH)
            for own in (STAYERS, STAYERS.changed({"orders": {"shift": SHIFT}}))
        ]
        for seed in range(storms)
    ]
    gains = np.diff(sheltered)
    return gains.mean(), gains.std(ddof=1) / np.sqrt(storms)


def main() -> None:
    gain, rows = true_gain(), []
    truths = {"share": (0.3, 0), "gain": gain, "plain gain": gain, "slope": (0.08, 0)}
    for task, count in ((stayers, 200), (on_the_road, 40)):
        log = LOGS / f"{task.__name__}.jsonl"
        records = replicate(task, count, seed=SEED, log=log, progress=True)
        good = [record for record in records if "failure" not in record]
        for name in (name for name in truths if name in good[0]):
            estimate, lower, upper = np.transpose([record[name] for record in good])
            truth, error = truths[name]
            rows.append(
                {"what": name, "replications": count, "failed": count - len(good), "truth": truth}
                | {"truth_se": error, "mean": estimate.mean(), "sd": estimate.std(ddof=1)}
                | {"covered": int(((lower <= truth) & (truth <= upper)).sum())}
            )
    table = pd.DataFrame(rows)
    table.to_csv(TABLES / "richer_storms.csv", index=False, float_format="%.5g")
    print(table.to_string(index=False))


if __name__ == "__main__":
    main()
