"""What a random intercept costs, in plain blind fits of the same rows."""

from functools import partial
from itertools import permutations

import numpy as np
import pandas as pd

import iohmm_evac as ie
from benchmarks.measure import in_turns, seconds

ROWS = 50_000
LAYOUTS = [(15, 15), (15, 300), (300, 300)]  # levels, and sequences
PLACES = {"moves": (True, False), "output": (False, True), "both": (True, True)}


def _model(on_moves: bool, on_output: bool) -> ie.Model:
    term = ["random(group)"]
    output = {"family": "gaussian", "inputs": term if on_output else []}
    moves = {"inputs": ["x", *(term if on_moves else [])]}
    return ie.Model(3, id="id", transitions=moves, emissions={"y": output})


def _table(model: ie.Model, levels: int, sequences: int) -> pd.DataFrame:
    ids = np.arange(ROWS) * sequences // ROWS
    rows = pd.DataFrame({"id": ids, "group": ids % levels})
    rows["x"] = np.random.default_rng(0).normal(size=ROWS)
    values = {"mu[y,S2]": 3.0, "mu[y,S3]": 6.0, "beta[S1->S2,x]": 0.5}
    values |= {f"alpha[{k}->{j}]": -3.0 for k, j in permutations(model.states, 2)}
    names = ie.FitParameters.from_values(model, {}).to_dict()
    values |= {name: 0.5 for name in names if name.startswith("sd[")}
    return ie.sample(ie.FitParameters.from_values(model, values), rows)


def _timed(name: str, table: pd.DataFrame, model: ie.Model) -> dict[str, float]:
    return {name: seconds(lambda: ie.fit(table, model))}


def compare() -> pd.DataFrame:
    rows = []
    for levels, sequences in LAYOUTS:
        for place, flags in PLACES.items():
            models = {"plain": _model(False, False), "random": _model(*flags)}
            table = _table(models["random"], levels, sequences)
            times = in_turns(
                *(partial(_timed, name, table, model) for name, model in models.items())
            )
            rows.append({"levels": levels, "sequences": sequences, "on": place} | times)
    return pd.DataFrame(rows)
