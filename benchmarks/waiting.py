"""The work that people wait for, each piece in turns with the work that it is compared with."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import iohmm_evac as ie
from benchmarks import richer
from benchmarks.measure import COMMAND, in_turns, process, seconds
from benchmarks.scaling import drawn, fit_command
from iohmm_evac.common.files import write_toml

Timing = Callable[[], float]


class Row(NamedTuple):
    work: str
    against: str
    seconds: float
    other_seconds: float


def _both(work: str, against: str, ours: Timing, other: Timing) -> Row:
    times = in_turns(lambda: {"ours": ours(), "other": other()}, repeats=3)
    return Row(work, against, times["ours"], times["other"])


def _model(states: int, **keys: object) -> ie.Model:
    plain = {"id": "id", "transitions": {"inputs": ["u"]}, "emissions": {"y": "gaussian"}}
    return ie.Model(states, **plain | keys)


def _sticky(model: ie.Model) -> dict[str, float]:
    return {f"alpha[{k}->{j}]": -3.0 for k, j in permutations(model.states, 2)}


def _fitting(table: pd.DataFrame, model: ie.Model) -> Timing:
    return partial(seconds, partial(ie.fit, table, model))


def _first_fits(folder: Path) -> Iterator[Row]:
    """The command with an empty cache, and again with the cache that it left."""
    storm = ie.simulate(households=200)
    visits = _model(4, time="t", transitions={"inputs": ["u"], "clock": "continuous"})
    times = np.random.default_rng(0).uniform(0.5, 1.5, 3_000).cumsum()
    cases = {
        "1,800 rows": (_model(3), drawn(_model(3), [30] * 60)[1]),
        "200 households": (storm.model, storm.data),
        "3,000 visits": (visits, drawn(_model(4), [5] * 600)[1].assign(t=times)),
    }
    for name, (model, table) in cases.items():
        table.to_parquet(folder / "first.parquet")
        write_toml(model.to_dict(), folder / "first.toml")
        files = "--input", folder / "first.parquet", "--model", folder / "first.toml"

        def twice(files: tuple[object, ...] = files) -> dict[str, float]:
            run = partial(process, COMMAND, "fit", *files, "--output", folder / "first")
            cache = tempfile.mkdtemp(dir=folder)
            return {turn: run(NUMBA_CACHE_DIR=cache).seconds for turn in ("first", "later")}

        found = in_turns(twice, repeats=3, warm_up=0)
        yield Row(f"The first fit after installing, on {name}", "a later one", *found.values())


def _traits() -> Iterator[Row]:
    precise = {f"sigma[y,S{k}]": 0.1 for k in (1, 2, 3)}
    cases = {
        "14 sequences of 3,500 rows": (
            {"outputs": ["y"], "moves": ["S1->S2"]},
            [3_500] * 14,
            {"loading[y]": 0.5, "loading[S1->S2]": 0.5},
        ),
        "a precise output, in 1,800 rows": (
            {"outputs": ["y"]},
            [30] * 60,
            {"loading[y]": 1} | precise,
        ),
    }
    for name, (trait, lengths, values) in cases.items():
        model = _model(3, random=trait)
        table = drawn(model, lengths, _sticky(model) | values)[1]
        timings = _fitting(table, model), _fitting(table, _model(3))
        yield _both(f"A trait on {name}", "the plain fit", *timings)


def _long_sequence() -> Row:
    model = _model(4)
    tables = (drawn(model, lengths, _sticky(model))[1] for lengths in ([300_000], [100] * 3_000))
    timings = (_fitting(table, model) for table in tables)
    return _both("One sequence of 300,000 rows", "3,000 short ones", *timings)


def _richer(folder: Path) -> Iterator[Row]:
    storm = ie.simulate(households=richer.HOUSEHOLDS)

    def command(name: str) -> Timing:
        return lambda: fit_command(richer.MODELS[name], storm.data, folder / name).seconds

    yield _both(
        "The command with two classes", "the plain one", command("Two classes"), command("Plain")
    )
    passes = richer.passes(storm).set_index("model").eval("one_pass / edges")
    per_edge = passes["A continuous clock"], passes["Plain"]
    yield Row("A continuous clock's pass, per edge", "the plain one", *per_edge)


def compare(folder: Path) -> pd.DataFrame:
    return pd.DataFrame([*_first_fits(folder), *_traits(), _long_sequence(), *_richer(folder)])
