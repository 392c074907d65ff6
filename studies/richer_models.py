"""A model each with classes, a random trait, dwell and a continuous clock."""

import numpy as np
import pandas as pd
from numpy.random import Generator

import iohmm_evac as ie
from studies.hard_designs import Case, drawn_case


def _grid(rng: Generator, sequences: int, steps: int) -> pd.DataFrame:
    ids = np.arange(sequences).repeat(steps)
    columns = {"x": rng.normal(size=len(ids)), "group": rng.integers(2, size=sequences)[ids]}
    return pd.DataFrame({"id": ids, **columns, "y": 1.0})


def classes(rng: Generator) -> Case:
    """Two classes, which differ in how they begin, how they move and one slope."""
    model = ie.Model(
        2,
        id="id",
        transitions={"inputs": ["x"]},
        emissions={"y": "gaussian", "calls": "poisson"},
        classes={"count": 2, "inputs": ["group"], "vary": ["pi", "alpha", "beta[S1->S2,x]"]},
    )
    values = {"class[C2,intercept]": -1, "class[C2,group]": 1, "pi[S1,C1]": 0.7, "pi[S1,C2]": 0.4}
    values |= {"alpha[S1->S2,C1]": -2.5, "alpha[S2->S1,C1]": -2, "beta[S1->S2,x,C1]": 0.8}
    values |= {"alpha[S1->S2,C2]": -0.3, "alpha[S2->S1,C2]": -0.5, "beta[S2->S1,x]": -0.5}
    values |= {"mu[y,S2]": 2.5, "lambda[calls,S2]": 2}
    return drawn_case(rng, _grid(rng, 400, 20).assign(calls=0), model, values)


def trait(rng: Generator) -> Case:
    """One trait on both moves and on an output."""
    model = ie.Model(
        2,
        id="id",
        transitions={"inputs": ["x"]},
        emissions={"y": "gaussian", "calls": "poisson"},
        random={"moves": ["S1->S2", "S2->S1"], "outputs": ["calls"]},
    )
    values = {"alpha[S1->S2]": -1.5, "alpha[S2->S1]": -1.2, "beta[S1->S2,x]": 0.7}
    values |= {"loading[S1->S2]": 1, "loading[S2->S1]": -0.6, "loading[calls]": 0.3}
    values |= {"mu[y,S2]": 2.5, "lambda[calls,S2]": 2}
    return drawn_case(rng, _grid(rng, 256, 12).assign(calls=0), model, values)


def dwell(rng: Generator) -> Case:
    """One state that is left more readily with time, and one less."""
    by_move = {"S1->S2": ["x", "log(dwell)"], "S2->S1": ["group*dwell"]}
    moves = {"dwell": {"S1": 12, "S2": 8}, "inputs_by_move": by_move}
    model = ie.Model(2, id="id", transitions=moves, emissions={"y": "gaussian"})
    values = {"alpha[S1->S2]": -1, "beta[S1->S2,x]": 0.5, "beta[S1->S2,log(dwell)]": -0.5}
    values |= {"alpha[S2->S1]": -2.5, "beta[S2->S1,dwell]": 0.3, "beta[S2->S1,group:dwell]": -0.1}
    return drawn_case(rng, _grid(rng, 128, 40), model, values | {"mu[y,S2]": 2.5})


def clinic(rng: Generator) -> Case:
    """Irregular visits, a noisy marker, and deaths that are dated exactly."""
    moves = ["well->ill", "ill->well", "well->dead", "ill->dead"]
    model = ie.Model(
        ["well", "ill", "dead"],
        id="id",
        time="year",
        known="status",
        initial={"allowed": ["well", "ill"]},
        transitions={
            "allowed": moves,
            "inputs": ["group"],
            "clock": "continuous",
            "exact": ["dead"],
        },
        emissions={"y": "gaussian"},
    )
    table = _grid(rng, 800, 8).assign(year=rng.gamma(2, 0.5, 6_400).cumsum(), status="well|ill")
    table.loc[table.index[-1], ["status", "y"]] = "dead", np.nan  # how a death is recorded
    rates = dict(zip(moves, (0.25, 0.15, 0.04, 0.2), strict=True))
    values = {f"alpha[{move}]": np.log(rate) for move, rate in rates.items()}
    values |= {"beta[well->ill,group]": 0.5, "beta[ill->dead,group]": 0.3, "pi[well]": 0.8}
    table, _, truth = drawn_case(rng, table, model, values | {"mu[y,ill]": 2.5})
    return Case(table[table["status"].notna()], model, truth)


CASES = {"classes": classes, "trait": trait, "dwell": dwell, "continuous": clinic}
