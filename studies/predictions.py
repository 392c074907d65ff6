"""Do the intervals hold under a capacity, in a backtest and for totals? Is an excess right?

`make study-predictions` runs it. It resumes from the logs in output/studies/predictions.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
from numpy.random import Generator

import iohmm_evac as ie
from iohmm_evac.parallel.replication import replicate
from iohmm_evac.simulation.phones import phone_data, phone_recipe, recorded_states
from iohmm_evac.simulation.scenario import ER, load_scenario
from studies.search import TABLES
from tests._queues import KINDS, draw_queues, queue_model, queue_slopes

LOGS = Path("output/studies/predictions")
SEED = 31_000
PHONES = Path(__file__).parents[1] / "nbs" / "guide" / "phones.toml"
NOW = 84  # the last hour of a storm that is seen
Measures = dict[str, float]


def capacity(kind: str, rng: Generator) -> Measures:
    """Whether each slope is covered, with the capacity in the model and without."""
    table = draw_queues(kind, rng)
    truth = pd.Series(queue_slopes(kind))
    measures = {}
    for words, limited in {"covered": True, "covered without the capacity": False}.items():
        summary = ie.fit(table, queue_model(kind, limited), effort="low").summary()
        ends = summary.set_index("name").loc[truth.index]
        covered = truth.between(ends["ci_lower"], ends["ci_upper"])
        measures |= {f"{name} {words}": float(hit) for name, hit in covered.items()}
    return measures


def _coverages(fit: ie.Fit, table: pd.DataFrame, **options: object) -> Measures:
    scores = ie.backtest(fit, table, simulations=199, **options).scores.query("forecast == 'model'")
    return dict(zip(scores["label"], scores["coverage"], strict=True))


def backtest_of_queues(options: dict[str, int], rng: Generator) -> Measures:
    table = draw_queues("known", rng, towns=20, people=100, beds=(30, 60, 100))
    fit = ie.fit(table, queue_model("known"), effort="low")
    return {"gone": _coverages(fit, table, seed=int(rng.integers(2**31)), **options)["gone"]}


def _storm(households: int, rng: Generator) -> ie.Simulation:
    return ie.simulate(households=households, feedback=0, seed=int(rng.integers(2**62)))


def backtest_of_storm(options: dict[str, object], rng: Generator) -> Measures:
    storm = _storm(1_000, rng)
    fit = ie.fit(storm.data, storm.model, start_from=storm.scenario.parameters)
    return _coverages(fit, storm.data, seed=int(rng.integers(2**31)), **options)


def totals(rng: Generator) -> Measures:
    """The share of each state's true counts that lie in their intervals."""
    storm = _storm(2_000, rng)
    data = storm.data
    fit = ie.fit(data[data["t"] <= NOW], storm.model, start_from=storm.scenario.parameters)
    outputs = [output.name for output in storm.model.outputs]
    unseen = data.assign(**{name: data[name].where(data["t"] <= NOW) for name in outputs})
    labels = pd.Categorical.from_codes(storm.states.ravel(), storm.model.states)
    measures = {}
    for words, by in {"in all": None, "by county": "county"}.items():
        options = {"simulations": 399, "seed": int(rng.integers(2**31))}
        counts = ie.forecast(fit, unseen, totals=True, by=by, **options)
        keys = [*filter(None, [by]), "t", "label"]
        true = data.assign(label=labels).groupby(keys, observed=False).size().rename("true")
        counts = counts.join(true, on=keys)
        held = counts["true"].between(counts["lower"], counts["upper"])
        measures[words] = held.mean()
        measures |= {
            f"{n} {words}": share for n, share in held.groupby(counts["label"]).mean().items()
        }
    return measures


def excess(has_storm: bool, rng: Generator) -> Measures:
    """The phones guide's model on sparse phones. Without a storm, nobody evacuates."""
    scenario = load_scenario("sparse-phones", households=2_000)
    if not has_storm:
        scenario = scenario.changed({"parameters": {"alpha[PR->ER]": -50}})
    storm = ie.simulate(scenario, seed=int(rng.integers(2**62)))
    panel = ie.prepare(phone_recipe(scenario, phone_data(storm)))
    times = {"ordinary_until": scenario.times[0], "landfall": scenario.times[-1]}
    fit = ie.fit(panel, PHONES, effort="low", se="none")
    found = ie.planners_measures(fit, panel, sheltered="away", **times)
    true = (storm.states[:, -1] >= ER).mean()
    error = found.departure_curve[-1] - true
    measures = {"true": true, "error": error, "usually away": found.usually_away or 0}
    if has_storm:
        states, hours = recorded_states(storm)
        away = (states[:, hours >= scenario.times[-1]] >= ER).mean(axis=0)
        measures["error in hours until half are home"] = (found.half_home_after or 0) - float(
            (away <= away[0] / 2).argmax()
        )
    return measures


DESIGNS: dict[str, tuple[Callable[[Generator], Measures], int]] = {
    **{f"capacity: {kind}": (partial(capacity, kind), 500) for kind in KINDS},
    "backtest: queues, by group": (partial(backtest_of_queues, {}), 20),
    "backtest: queues, later": (partial(backtest_of_queues, {"after": 3}), 40),
    "backtest: storm, by group": (partial(backtest_of_storm, {"by": "county"}), 8),
    "backtest: storm, later": (partial(backtest_of_storm, {"by": "county", "after": NOW}), 20),
    "totals: storm": (totals, 40),
    "excess: no storm": (partial(excess, False), 10),
    "excess: storm": (partial(excess, True), 10),
    "backtest: storm, later, in all": (partial(backtest_of_storm, {"after": NOW}), 20),
}


def main() -> None:
    tables = {}
    for number, (name, (task, count)) in enumerate(DESIGNS.items()):
        log = LOGS / f"{number}.jsonl"
        identity = {"design": name}
        records = replicate(task, count, seed=SEED + number, log=log, identity=identity)
        good = pd.DataFrame([record for record in records if "failure" not in record])
        table = good.drop(columns="replication").agg(["mean", "sem", "min", "max"]).T
        tables[name] = table.assign(replications=len(good), failed=count - len(good))
        print(name, tables[name].round(4).to_string(), sep="\n", flush=True)
    pd.concat(tables, names=["design", "measure"]).round(4).to_csv(TABLES / "predictions.csv")


if __name__ == "__main__":
    main()
