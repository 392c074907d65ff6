"""Twenty-two unlike models with interior maxima, each with its data and a starting point."""

import numpy as np
import pandas as pd
from _panels import EVERYTHING, drawn, everything

import iohmm_evac as ie

CHAIN = {"allowed": ["S1->S2", "S2->S3"]}
RING = {"allowed": ["S1->S2", "S2->S3", "S3->S1"], "inputs": ["u"]}
ON_U = {"inputs": ["u"]}


def on(family, *inputs):
    return {"family": family, "inputs": list(inputs)}


# States, the model's other keys, and the arguments of the fit.
DESIGNS = {
    "one state": (1, {"emissions": {"y": on("gaussian", "u"), "n": "negative_binomial"}}, {}),
    "gaussian": (2, {}, {}),
    "poisson": (3, {"emissions": {"n": "poisson"}}, {}),
    "negative binomial": (2, {"emissions": {"n": on("negative_binomial", "u")}}, {}),
    "bernoulli": (2, {"emissions": {"y": "gaussian", "b": on("bernoulli", "region")}}, {}),
    "categorical": (2, {"emissions": {"y": "gaussian", "c": "categorical"}}, {}),
    "categorical slopes": (2, {"emissions": {"y": "gaussian", "c": on("categorical", "age")}}, {}),
    "chain": (3, {"transitions": CHAIN, "initial": {"allowed": ["S1"]}}, {}),
    "ring": (3, {"transitions": RING}, {}),
    "initial inputs": (3, {"initial": {"inputs": ["age", "region"]}}, {}),
    "products": (2, {"transitions": {"inputs": ["u", "region", "u:region"]}}, {}),
    "weights": (2, {"transitions": ON_U, "weights": "w"}, {}),
    "clusters": (2, {"transitions": ON_U}, {"cluster": "county"}),
    "naive": (2, {"transitions": ON_U}, {"se": "naive"}),
    "ridge": (2, {"transitions": {"inputs": ["u", "age"], "ridge": 2}}, {}),
    "fixed intercept": (
        2,
        {"transitions": {"inputs": ["age"]}, "fixed": {"alpha[S1->S2]": -1.5, "mu[y,S1]": 0}},
        {},
    ),
    "fixed shares": (
        3,
        {
            "emissions": {"y": "gaussian", "c": on("categorical", "age")},
            "fixed": {"pi[S2]": 0.3, "p[c=a,S1]": 0.25, "p[c=a,S3]": 0},
        },
        {},
    ),
    "six states": (6, {"emissions": {"y": "gaussian", "n": "poisson"}}, {}),
    "one series": (2, {"id": None, "transitions": ON_U, "fixed": {"pi[S1]": 0.5}}, {}),
    "regression": (3, {"emissions": {"y": on("gaussian", "age", "region")}}, {}),
}
NAMES = [*DESIGNS, "everything", "storm"]


def _blank(rng):
    ids = np.repeat(np.arange(400), rng.integers(1, 30, 400))
    table = pd.DataFrame({"id": ids, "county": ids % 40, "w": 0.5 + ids % 4})
    table["u"], table["age"] = rng.normal(size=len(ids)), rng.normal(45, 10, 400)[ids]
    table["region"] = rng.choice(["coast", "hills", "inland"], 400)[ids]
    for name in "ynb":
        table[name] = np.where(rng.random(len(ids)) < 0.1, np.nan, 0)
    return table.assign(c=rng.choice(list("abc"), len(ids)))


def case(name):
    """The table, the start, and the arguments of the fit."""
    if name == "storm":
        simulation = ie.simulate(households=2_000, feedback=0)
        return simulation.data, simulation.parameters, {}
    if name == "everything":
        model, table = EVERYTHING, everything()
        values, options = {f"mu[size,{s}]": 2.5 * k for k, s in enumerate(model.states)}, {}
    else:
        states, keys, options = DESIGNS[name]
        model = ie.Model(states, **{"id": "id", "emissions": {"y": "gaussian"}} | keys)
        table = _blank(np.random.default_rng(NAMES.index(name)))
        values = {f"alpha[S{k + 1}->S{j + 1}]": -1.5 - 0.2 * states for k, j in model.moves}
        for k, s in enumerate(model.states):
            values |= {f"mu[y,{s}]": 3 * k, f"dispersion[n,{s}]": 0.3, f"slope[n,{s},u]": 0.2}
            values |= {f"{symbol}[n,{s}]": 2 + 9 * k * k for symbol in ("mu", "lambda")}
        values["beta[S1->S2,u]"] = 0.6
    coding = ie.make_panel(table, model).coding
    known = ie.FitParameters.from_values(model, {}, coding).to_dict()
    values = {key: value for key, value in values.items() if key in known}
    table = table if name == "everything" else drawn(model, values, table)
    return table, ie.FitParameters.from_values(model, values, coding), options


def results(name):
    """The log-likelihood, then every estimate with its standard error and its note."""
    table, start, options = case(name)
    fit = ie.fit(table, start.model, start_from=start, tolerance=1e-11, **options)
    assert fit.converged
    head = pd.DataFrame({"name": ["log-likelihood"], "estimate": fit.log_likelihood, "note": ""})
    return pd.concat([head, fit.summary()], ignore_index=True)[["name", "estimate", "se", "note"]]
