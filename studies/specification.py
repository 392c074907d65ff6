"""Do the specification checks keep their level, find each fault, and mend the planner's answer?

`make study-specification` runs it. It resumes from the logs in output/studies/specification.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator

import iohmm_evac as ie
from iohmm_evac.diagnostics.sensitivity import with_sensitivity
from iohmm_evac.diagnostics.specification import inquire, open_case, summarise
from iohmm_evac.parallel.executor import using_threads
from iohmm_evac.parallel.replication import replicate
from iohmm_evac.prediction.counterfactuals import answer, pose
from iohmm_evac.simulation.scenario import SH, Scenario, load_scenario
from studies.hard_designs import Case, drawn_case
from studies.richer_storms import ON_THE_ROAD, SHIFT, STAYERS
from studies.search import TABLES

LOGS, SEED = Path("output/studies/specification"), 40_000
Record = dict[str, Any]
WAVES = ie.Model(
    3,
    id="id",
    time="wave",
    transitions={"inputs": ["x", "z"]},
    emissions={"a": "categorical", "b": "categorical"},
)


def six_waves(rng: Generator, people: int = 2_000) -> Case:
    """A survey with two questions, each of which is often answered wrongly."""
    person, wave = np.divmod(np.arange(people * 6), 6)
    table = pd.DataFrame({"id": person, "wave": wave, "county": person % 40})
    table = table.assign(x=rng.normal(size=len(wave)), z=rng.integers(2, size=people)[person])
    values = {}
    for k, j in np.ndindex(3, 3):
        values[f"p[a={j},S{k + 1}]"] = 0.8 if j == k else 0.1
        values[f"p[b={j},S{k + 1}]"] = 0.7 if j == k else 0.15
        if j != k:
            values[f"alpha[S{k + 1}->S{j + 1}]"] = -1.2 - 0.6 * abs(j - k)
            values[f"beta[S{k + 1}->S{j + 1},x]"] = 0.4 * (j - k)
    return drawn_case(rng, table.assign(a=wave % 3, b=wave % 3), WAVES, values)


class Design(NamedTuple):
    scenario: Scenario | None  # or else the survey
    cause: str
    plain: int  # replications without a what-if
    asked: int  # and with one


PEERS_ALONE = load_scenario().changed({"feedback": {"congestion": 0.0, "time_en_route": 0.0}})
DESIGNS = {
    "Peers alone": Design(PEERS_ALONE, "peers", 200, 0),
    "Full feedback": Design(load_scenario(), "", 0, 100),
    "30% never leave": Design(STAYERS, "heterogeneity", 100, 100),
    "Time on the road alone": Design(ON_THE_ROAD, "dwell", 200, 0),
    "A survey of six waves": Design(None, "", 500, 0),
    "No feedback": Design(load_scenario(feedback=0), "", 400, 100),
}


def replication(scenario: Scenario | None, asked: bool, rng: Generator) -> Record:
    """A storm is fitted from its true parameters, to save time. The survey is fitted blind."""
    with using_threads(1):
        if scenario is None:
            fit = ie.fit(data := six_waves(rng).table, WAVES)
        else:
            storm = ie.simulate(scenario, seed=int(rng.integers(2**62)))
            fit = ie.fit(data := storm.data, storm.model, start_from=storm.parameters)
        found = summarise(inquiry := inquire(open_case(fit, data, "county")))
        record: Record = {"flagged": found.flagged, "remaining": found.remaining}
        record["p"] = {own.check: own.p_unadjusted for own in found.findings}
        if asked:
            ask = partial(pose, shift={"voluntary": SHIFT, "mandatory": SHIFT})
            plain = answer(fit, ask(inquiry.case.panel, fit.model))
            result = with_sensitivity(plain, inquiry, ask, models=["flagged"])
            table = result.sensitivity.query("label == 'SH'").drop(columns="label")
            record["answers"] = {
                name: row.tolist() for name, row in table.set_index("model").iterrows()
            }
    return record


def true_gain(scenario: Scenario, rng: Generator) -> Record:
    """The simulator's own answer, from one storm that is run twice."""
    seed, earlier = int(rng.integers(2**62)), scenario.changed({"orders": {"shift": SHIFT}})
    before, after = (ie.simulate(own, seed=seed).states[:, -1] for own in (scenario, earlier))
    return {"gain": float(np.mean(after == SH) - np.mean(before == SH))}


def _run(task: Any, count: int, seed: int) -> list[Record]:
    log = LOGS / f"{seed}.jsonl"
    return replicate(task, count, seed=seed, log=log, progress=True) if count else []


def _flags(design: Design, records: list[Record]) -> Iterator[Record]:
    """A row per check. A failed replication counts as not flagged, and is reported."""
    good = [own for own in records if "failure" not in own]
    for check in ["any", *sorted({check for own in good for check in own["p"]})]:
        row = {"check": check, "cause": check == design.cause, "replications": len(records)}
        row["failed"] = len(records) - len(good)
        for key in ("flagged", "remaining"):
            row[key] = sum(check in own[key] or (check == "any" and bool(own[key])) for own in good)
        if check != "any":
            p = np.array([own["p"].get(check, 1) for own in good])
            row["first"] = sum(own["flagged"][:1] == [check] for own in good)
            row |= {f"below {level}": np.mean(p < level) for level in (0.01, 0.05, 0.1, 0.25, 0.5)}
        yield row


def _answers(records: list[Record], gains: list[float]) -> Iterator[Record]:
    truth, error = np.mean(gains), np.std(gains, ddof=1) / np.sqrt(len(gains))
    found = [own.get("answers", {}) for own in records]
    for model in ("fitted", "flagged"):
        estimate, lower, upper = np.transpose([own[model] for own in found if model in own])
        yield (
            {"model": model, "replications": len(records), "failed": len(records) - len(estimate)}
            | {"truth": truth, "truth_se": error, "mean": estimate.mean()}
            | {"width": np.mean(upper - lower)}
            | {"covered": int(((lower <= truth) & (truth <= upper)).sum())}
        )


def main() -> None:
    flags, answers = [], []
    for number, (name, design) in enumerate(DESIGNS.items()):
        seed, task = SEED + 10 * number, partial(replication, design.scenario)
        plain = _run(partial(task, False), design.plain, seed)
        asked = _run(partial(task, True), design.asked, seed + 1)
        flags += [{"design": name} | row for row in _flags(design, plain + asked)]
        if asked:
            gains = _run(partial(true_gain, design.scenario), 500, seed + 2)
            answers += [
                {"design": name} | row for row in _answers(asked, [g["gain"] for g in gains])
            ]
    for name, rows in {"specification": flags, "sensitivity": answers}.items():
        pd.DataFrame(rows).to_csv(TABLES / f"{name}.csv", index=False, float_format="%.5g")
        print(pd.DataFrame(rows).to_string(index=False))


if __name__ == "__main__":
    main()
