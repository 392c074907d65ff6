"""Fit every hard design many times, and count the fits that miss the best maximum.

`make study-search` runs it. It resumes from the logs in output/studies/search.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from numpy.random import Generator

import iohmm_evac as ie
from iohmm_evac.common.files import write_toml
from iohmm_evac.parallel.replication import replicate
from studies.hard_designs import DESIGNS, Case
from studies.search_rivals import Outcome, by_hmmlearn

LOGS = Path("output/studies/search")
TABLES = Path(__file__).parents[1] / "nbs" / "reference" / "benchmarks"
SEED, STORMS = 20_000, 200
PANELS, PANELS_FOR_HMMLEARN = 27, 4  # of each design
# The warnings that tell a user to doubt the search. One about the data does not count.
DOUBTS = ("lone_start", "still_improving", "rival_maximum", "not_converged", "empty_state")

Fitter = Callable[[Case, Generator], Outcome | None]


def height(fit: ie.Fit) -> float:
    """What the search maximises: with penalised terms, that is the marginal likelihood."""
    if not fit.edf:
        return fit.log_likelihood
    return float(fit.trace.groupby("start")["objective"].last().max())


def _by_us(from_truth: bool, case: Case, rng: Generator) -> Outcome:
    table, model, truth = case
    fit = ie.fit(table, model, start_from=truth if from_truth else None, se="none", threads=1)
    return Outcome(height(fit), fit.warnings)


def _replication(fitter: Fitter, rng: Generator) -> dict[str, Any]:
    """One new panel of every design. Each fitter is given the same ones."""
    streams = rng.spawn(len(DESIGNS))
    cases = [design(own) for design, own in zip(DESIGNS.values(), streams, strict=True)]
    return {"outcomes": [fitter(case, rng) for case in cases]}


def _outcomes(name: str, fitter: Fitter, panels: int) -> pd.DataFrame:
    log, identity = LOGS / f"{name}.jsonl", {"designs": list(DESIGNS)}
    task, rows = partial(_replication, fitter), []
    for record in replicate(task, panels, seed=SEED, log=log, identity=identity, progress=True):
        if "failure" in record:
            raise RuntimeError(f"{name}, panel {record['replication']}: {record['failure']}")
        for design, outcome in zip(DESIGNS, record["outcomes"], strict=True):
            if outcome:
                warned = any(message.startswith(DOUBTS) for message in outcome[1])
                rows.append((name, design, record["replication"], outcome[0], warned))
    return pd.DataFrame(rows, columns=["fitter", "design", "panel", "log_likelihood", "warned"])


def count_misses(outcomes: pd.DataFrame, from_truth: pd.DataFrame) -> pd.DataFrame:
    """By fitter and design. A miss is more than 1 below the fit that began at the truth."""
    both = outcomes.merge(from_truth, on=["design", "panel"], suffixes=("", "_truth"))
    gap = both["log_likelihood_truth"] - both["log_likelihood"]
    both = both.assign(fits=1, missed=gap > 1, silent=(gap > 1) & ~both["warned"])
    groups = both.groupby(["fitter", "design"], sort=False)
    return groups[["fits", "missed", "silent", "warned"]].sum().reset_index()


def _storms() -> dict[str, int]:
    settings = {"households": 2_000, "replications": STORMS, "seed": SEED}
    study = ie.validate(feedback=0, output=LOGS / "storms", progress=True, **settings)
    return settings | {"below_truth": study.below_truth, "failed": len(study.failures)}


def main() -> None:
    from_truth = _outcomes("truth", partial(_by_us, True), PANELS)
    outcomes = [_outcomes("iohmm-evac", partial(_by_us, False), PANELS)]
    write_toml(_storms(), TABLES / "storms.toml")
    outcomes.append(_outcomes("hmmlearn", by_hmmlearn, PANELS_FOR_HMMLEARN))
    table = count_misses(pd.concat(outcomes), from_truth)
    table.to_csv(TABLES / "search.csv", index=False)
    print(table.to_string(index=False))


if __name__ == "__main__":
    main()
