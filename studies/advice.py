"""Replications that ask a planner's question, each of several methods and of the simulator.

A record has the simulator's answer in `true`, and in `methods` each method's answer with whatever
else was measured of it.
"""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

import iohmm_evac as ie
from iohmm_evac.diagnostics.sensitivity import followed_states, with_sensitivity
from iohmm_evac.diagnostics.specification import inquire, open_case, summarise
from iohmm_evac.parallel.executor import using_threads
from iohmm_evac.prediction.counterfactuals import answer, pose
from iohmm_evac.simulation.phones import phone_data, phone_recipe
from iohmm_evac.simulation.scenario import ER, ORDERS, Scenario

Record = dict[str, Any]
PHONES = ie.Model.from_toml(Path(__file__).parents[1] / "nbs" / "guide" / "one-way.toml")
EARLIER = {"shift": dict.fromkeys(ORDERS, -12)}
GONE = ("ER", "SH", "road", "away", "gone")


def without_orders(scenario: Scenario) -> Scenario:
    """The same storm and orders, among households who take no notice of the orders."""
    deaf = [name for name in scenario["parameters"] if any(kind in name for kind in ORDERS)]
    return scenario.changed({"parameters": dict.fromkeys(deaf, 0.0)})


def _twice(scenario: Scenario, other: Scenario, rng: Generator) -> tuple[ie.Simulation, float]:
    """A storm, and how many more of the same households leave under the other scenario."""
    seed = int(rng.integers(2**62))
    storm, rerun = (ie.simulate(own, seed=seed) for own in (scenario, other))
    return storm, float(np.mean(rerun.states[:, -1] >= ER) - np.mean(storm.states[:, -1] >= ER))


def _earlier(scenario: Scenario) -> Scenario:
    return scenario.changed({"orders": {"shift": EARLIER["shift"]["mandatory"]}})


def _left(fit: ie.Fit) -> dict[str, list[str]]:
    return {"left": [state for state in fit.model.states if state in GONE]}


def _interval(table: pd.DataFrame) -> Record:
    return table.iloc[-1][["difference", "ci_lower", "ci_upper"]].to_dict()


def _asked(fit: ie.Fit, data: pd.DataFrame, change: Record) -> Record:
    if not fit.converged:
        raise ArithmeticError(f"EM stopped with {fit.stop_reason}")
    return _interval(ie.whatif(fit, data, together=_left(fit), **change).occupancy)


def _against_truth(gone: np.ndarray, storm: ie.Simulation) -> Record:
    """Whether a method knows who left, and when. `gone` has shape (households, hours)."""
    true = storm.states >= ER
    both = gone[:, -1] & true[:, -1]
    errors = np.abs(gone.argmax(axis=1) - true.argmax(axis=1))[both]
    return {"who": np.mean(gone[:, -1] == true[:, -1]), "when": np.mean(errors <= 1)}


def _hidden_states(
    fit: ie.Fit, data: pd.DataFrame, storm: ie.Simulation, change: Record = EARLIER
) -> Record:
    gone = fit.posterior_states["label"].isin(GONE).to_numpy().reshape(storm.states.shape)
    return _asked(fit, data, change) | _against_truth(gone, storm)


def _rule(gone: np.ndarray, data: pd.DataFrame, like: ie.Model, storm: ie.Simulation) -> Record:
    """A sequential logit, which is a model of two known states, on the rule's departures."""
    theirs = like.to_dict()["transitions"]
    inputs = theirs.get("inputs") or theirs["inputs_by_move"]["home->road"]
    moves = {"allowed": ["home->gone"], "inputs": inputs}
    keys = {"id": like.id, "time": like.time, "exclusive": like.exclusive}
    logit = ie.Model(["home", "gone"], known="rule", transitions=moves, **keys)
    data = data.assign(rule=pd.Categorical.from_codes(gone.ravel().astype(int), logit.states))
    return _asked(ie.fit(data, logit, starts=1), data, EARLIER) | _against_truth(gone, storm)


def _ever_beyond(km: np.ndarray) -> np.ndarray:
    return np.maximum.accumulate(km > 10, axis=1)


def _beyond_for_good(km: np.ndarray) -> np.ndarray:
    """From the first hour beyond 10 km after which no hour is within it."""
    comes_back = np.maximum.accumulate((km <= 10)[:, ::-1], axis=1)[:, ::-1]
    return _ever_beyond(np.where(comes_back, 0, km))


def clean_signals(scenario: Scenario, options: Record, rng: Generator) -> Record:
    """Earlier orders, by the evacuation model from its true values, and perhaps by the rule."""
    storm, true = _twice(scenario, _earlier(scenario), rng)
    with using_threads(1):
        fit = ie.fit(data := storm.data, storm.model, start_from=storm.parameters, tolerance=1e-4)
        methods = {"IO-HMM": _hidden_states(fit, data, storm)}
        if options["rule"]:
            km = data["displacement"].to_numpy().reshape(storm.states.shape)
            methods["First beyond 10 km"] = _rule(_ever_beyond(km), data, fit.model, storm)
    return {"true": true, "methods": methods}


def from_pings(storm: ie.Simulation) -> pd.DataFrame:
    return ie.prepare(phone_recipe(storm.scenario, phone_data(storm)))


def pings(scenario: Scenario, options: Record, rng: Generator) -> Record:
    """The guide's analysis with its checks, beside two rules and the true departures."""
    storm, true = _twice(scenario, _earlier(scenario), rng)
    with using_threads(1):
        fit = ie.fit(data := from_pings(storm), PHONES, starts=1, tolerance=1e-4)
        found = summarise(inquiry := inquire(open_case(fit, data, "county")))
        objections = {
            "residuals_object": ie.diagnose_residuals(fit, data, simulations=1)
            .checks["flagged"]
            .any(),
            "specification_objects": bool(found.flagged),
            "peers_object": "peers" in found.flagged,
        }
        plain = _hidden_states(fit, data, storm) | {k: float(v) for k, v in objections.items()}
        ask = partial(pose, **EARLIER, together=_left(fit))
        asked = answer(fit, ask(inquiry.case.panel, PHONES))
        gone = followed_states(PHONES, _left(fit)["left"])
        richer = with_sensitivity(asked, inquiry, ask, models=["peers"], followed=gone)
        peers = _interval(richer.sensitivity.query("model == 'peers'"))
        methods = {"IO-HMM": plain, "IO-HMM with peers": plain | peers}
        km = data["km"].to_numpy().reshape(storm.states.shape)
        rules = {
            "First beyond 10 km": _ever_beyond(km),
            "Beyond 10 km for good": _beyond_for_good(km),
        }
        for name, left in (rules | {"True departures": storm.states >= ER}).items():
            methods[name] = _rule(left, data, PHONES, storm)
    return {"true": true, "methods": methods}


def measures(scenario: Scenario, options: Record, rng: Generator) -> Record:
    """What happened in one storm, from its true states."""
    storm = ie.simulate(scenario, seed=int(rng.integers(2**62)))
    return ie.planners_measures(storm.states, storm.data).summary().to_dict()


def orders_or_threat(scenario: Scenario, options: Record, rng: Generator) -> Record:
    """What if there had been no orders? Asked with each household's zone, and with its county."""
    storm, true = _twice(scenario, without_orders(scenario), rng)
    zones, methods, fit = from_pings(storm), {}, None
    counties = zones.assign(**zones.groupby(["county", "time"])[list(ORDERS)].transform("max"))
    for name, data in {"Zone": zones, "County": counties}.items():
        with using_threads(1):
            fit = ie.fit(data, PHONES, starts=1, start_from=fit, tolerance=1e-3)
            own = _hidden_states(fit, data, storm, {"set": dict.fromkeys(ORDERS, 0)})
        slopes = fit.summary().set_index("name")
        threat = slopes.loc["beta[home->road,hazard]"]
        own |= {
            "orders_found": float(own["ci_upper"] < 0),
            "threat_found": float(threat["ci_lower"] > 0),
        }
        methods[name] = own | {"threat": threat["estimate"]}
    return {"true": true, "methods": methods}
