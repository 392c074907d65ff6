"""Does the interval that `check` says to report hold the truth?

`make study-claims` runs it. It resumes from the logs in output/studies/claims.
"""

import os
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

import iohmm_evac as ie
from iohmm_evac.diagnostics.assessment import faults_of_fit, verdict_on
from iohmm_evac.diagnostics.claims import Claims
from iohmm_evac.diagnostics.mending import mend
from iohmm_evac.diagnostics.specification import open_case
from iohmm_evac.model.sampler import sample_panel
from iohmm_evac.parallel.executor import using_threads
from iohmm_evac.parallel.replication import replicate
from studies.claim_designs import DESIGNS, PINGS, Analysis
from studies.search import TABLES

LOGS = Path("output/studies/claims")
SEED = 60_000
Record = dict[str, Any]


def judged(draw: Callable[[Generator], Analysis], rng: Generator) -> Record:
    """A blind fit and the judging of its claims, each timed on one thread."""
    table, model, names, whatif, group = draw(rng)
    with using_threads(1):
        began = time.process_time()
        fit = ie.fit(table, model)
        fitted = time.process_time()
        mending = mend(Claims(open_case(fit, table, group), names, whatif), budget=600)
        cost = (time.process_time() - fitted) / (fitted - began)
        verdict = verdict_on(mending, faults_of_fit(fit, ie.diagnose_identifiability(fit, table)))
    claims = mending.table.assign(own_se=mending.own_errors.to_numpy())
    claims["se"] = mending.mended["se"].to_numpy()
    taken = [trial.rival.fault for trial in mending.taken]
    return {"claims": claims.to_dict("records"), "verdict": verdict, "cost": cost, "taken": taken}


def _run(name: str, task: Callable[[Generator], Record], count: int, seed: int) -> list[Record]:
    log = LOGS / f"{seed}.jsonl"
    records = replicate(task, count, seed=seed, log=log, identity={"design": name}, progress=True)
    for record in records:
        if "failure" in record:
            print(name, record["failure"], file=sys.stderr)
    return records


def _of_panels(records: list[Record]) -> Record:
    good = pd.DataFrame([record for record in records if "failure" not in record])
    row = {"panels": len(records), "failed": len(records) - len(good)}
    row |= {"sound": (good["verdict"] == "sound").sum(), "cost": good["cost"].median()}
    return row | {"took_peers": sum("peers" in taken for taken in good["taken"])}


def _of_claims(records: list[Record], truth: dict[str, float]) -> Iterator[Record]:
    """A row for each claim whose truth is known. Every figure is a count of panels."""
    table = pd.DataFrame([claim for record in records for claim in record.get("claims", [])])
    for name, true in truth.items():
        rows = table[table["claim"] == name]
        holds = rows["status"] == "holds"
        plain = (rows["ci_lower"] <= true) & (true <= rows["ci_upper"])
        mended = (rows["mended_lower"] <= true) & (true <= rows["mended_upper"])
        margin = (rows["mended_upper"] - rows["mended"]) * rows["own_se"] / rows["se"]
        counts = {
            "plain_covers": plain,
            "mended_covers": mended,
            "holds": holds,
            "holds_and_covers": holds & plain,
            "other_and_covers": ~holds & mended,
            "other_and_plain_covers": ~holds & plain,
            "other_and_unwidened_covers": ~holds & ((rows["mended"] - true).abs() <= margin),
            "fails": rows["status"] == "fails",
            "untested": rows["status"] == "untested",
        }
        means = {key: rows[key].mean() for key in ("estimate", "mended")}
        yield {"claim": name, "true": true} | means | {key: v.sum() for key, v in counts.items()}


def _like_the_survey(fit: ie.Fit, table: pd.DataFrame, rng: Generator) -> Analysis:
    panel = sample_panel(fit.parameters, ie.make_panel(table, fit.model), rng)
    levels = np.array(fit.parameters.coding.categories["use"])
    return Analysis(
        panel.index.assign(use=levels[panel.outputs["use"].astype(int)]), fit.model, None
    )


def _with_peers() -> pd.DataFrame:
    """Do the standard errors of a model with peers cover, though they take its shares as given?"""
    rng = np.random.default_rng(SEED)
    person, t = np.divmod(np.arange(600 * 20), 20)
    table = pd.DataFrame({"id": person, "t": t, "street": person // 15, "y": 0.0})
    table["x"] = rng.normal(size=len(table))
    keys = {"id": "id", "time": "t", "group": "street", "emissions": {"y": "gaussian"}}
    model = ie.Model(2, transitions={"inputs": ["x", "peers(S2)"]}, **keys)
    values = {"alpha[S1->S2]": -3, "beta[S1->S2,x]": 0.5, "beta[S1->S2,peers(S2)]": 3}
    truth = ie.FitParameters.from_values(model, values | {"alpha[S2->S1]": -1, "mu[y,S2]": 2.5})
    table["y"] = sample_panel(truth, ie.make_panel(table, model), rng).outputs["y"]
    study = ie.validate(ie.fit(table, model), table, replications=200, start="truth", seed=SEED)
    return study.table.assign(failed=len(study.failures))


def main() -> None:
    rows = []
    for seed, (name, design) in enumerate((DESIGNS | PINGS).items(), SEED):
        count = 100 if name in DESIGNS else 4
        records = _run(name, partial(judged, design.draw), count, seed)
        panels = {"design": name, "in_catalogue": name in DESIGNS} | _of_panels(records)
        rows += [panels | row for row in _of_claims(records, design.truth())]
        pd.DataFrame(rows).to_csv(TABLES / "claims.csv", index=False, float_format="%.5g")
    if reference := os.environ.get("IOHMM_EVAC_REFERENCE"):
        survey = pd.read_csv(Path(reference, "marijuana", "data.csv"))
        fit = ie.fit(survey, Path(reference, "marijuana", "model.toml"))
        name = "A survey with two zeros"
        records = _run(
            name, partial(judged, partial(_like_the_survey, fit, survey)), 100, SEED + 100
        )
        rows.append({"design": name, "in_catalogue": False} | _of_panels(records))
    pd.DataFrame(rows).to_csv(TABLES / "claims.csv", index=False, float_format="%.5g")
    columns = ["name", "n", "failed", "bias", "empirical_se", "se_ratio", "coverage"]
    _with_peers()[columns].to_csv(TABLES / "peers_coverage.csv", index=False, float_format="%.5g")


if __name__ == "__main__":
    main()
