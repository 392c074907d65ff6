"""How time and memory grow with households, states and parameters."""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import iohmm_evac as ie
from benchmarks.measure import COMMAND, Usage, em_iteration, in_turns, process, seconds
from iohmm_evac.common.files import write_toml
from iohmm_evac.model.sampler import sample_panel


def drawn(
    model: ie.Model, lengths: list[int], given: dict[str, float] | None = None
) -> tuple[ie.FitParameters, pd.DataFrame]:
    """Sticky, separated states with any `given` values, and a table drawn from them."""
    rng, rows = np.random.default_rng(0), sum(lengths)
    table = pd.DataFrame({name: rng.normal(size=rows) for name in model.inputs})
    table = table.assign(id=np.repeat(range(len(lengths)), lengths), y=0.0)
    values = {
        f"alpha[S{k + 1}->S{j + 1}]": -1 - np.log(model.mask[k].sum()) for k, j in model.moves
    }
    values |= {f"mu[y,{s}]": 3 * k for k, s in enumerate(model.states)}
    truth = ie.FitParameters.from_values(model, values | (given or {}))
    return truth, table.assign(**sample_panel(truth, ie.make_panel(table, model), rng).outputs)


def _iteration(truth: ie.FitParameters, table: pd.DataFrame) -> float:
    return in_turns(em_iteration(truth, ie.make_panel(table, truth.model), 2))["em"]


def by_households(folder: Path) -> pd.DataFrame:
    rows = []
    for households in (1_000, 3_000, 10_000, 30_000, 100_000):
        ie.save_simulation(simulation := ie.simulate(households=households), folder / "a.parquet")
        iteration = _iteration(simulation.parameters, simulation.data)
        usage = process(COMMAND, "fit", "--input", folder / "a.parquet", "--output", folder / "a")
        rows.append((households, iteration, usage.seconds, usage.megabytes))
    return pd.DataFrame(rows, columns=["households", "em", "fit", "megabytes"])


def _one_size(states: int, mask: str) -> None:
    """Print the moves and the seconds per iteration on 500 sequences of 121 rows."""
    transitions: dict[str, list[str]] = {"inputs": [f"u{i}" for i in range(6)]}
    if mask == "chain":
        transitions["allowed"] = [f"S{k}->S{k + 1}" for k in range(1, states)]
    model = ie.Model(states, id="id", transitions=transitions, emissions={"y": "gaussian"})
    truth, table = drawn(model, [121] * 500)
    print(len(model.moves), _iteration(truth, table))


def by_states() -> pd.DataFrame:
    rows = []
    for mask in ("chain", "full"):
        for states in (2, 3, 5, 10, 15, 20):
            usage = process(sys.executable, "-m", "benchmarks.scaling", states, mask)
            rows.append((mask, states, *map(float, usage.output.split()), usage.megabytes))
    return pd.DataFrame(rows, columns=["mask", "states", "moves", "em", "megabytes"])


def twenty_states() -> pd.DataFrame:
    """An EM iteration with every move, on 500 sequences of 121 rows, in turns with hmmlearn's."""
    rows = []
    for inputs in (0, 6):
        transitions = {"inputs": [f"u{i}" for i in range(inputs)]}
        model = ie.Model(20, id="id", transitions=transitions, emissions={"y": "gaussian"})
        truth, table = drawn(model, [121] * 500)
        peer = partial(_hmmlearn_iteration, table[["y"]].to_numpy())
        times = in_turns(peer, em_iteration(truth, ie.make_panel(table, model), 10))
        rows.append((inputs, times["em"], times["hmmlearn"]))
    return pd.DataFrame(rows, columns=["inputs", "em", "hmmlearn"])


def _hmmlearn_iteration(y: np.ndarray) -> dict[str, float]:
    from hmmlearn.hmm import GaussianHMM  # here, since `by_states` measures this module's memory

    peer = GaussianHMM(20, n_iter=2, tol=-np.inf, init_params="", implementation="scaling")
    peer.startprob_, peer.transmat_ = np.full(20, 0.05), 0.7 * np.eye(20) + 0.015
    peer.means_, peer.covars_ = 3.0 * np.arange(20)[:, None], np.ones((20, 1))
    return {"hmmlearn": seconds(lambda: peer.fit(y, [121] * 500)) / 2}


def fit_command(model: ie.Model, table: pd.DataFrame, stem: Path, *options: object) -> Usage:
    data, file = stem.with_suffix(".parquet"), stem.with_suffix(".toml")
    if not data.exists():
        table.to_parquet(data)
        write_toml(model.to_dict(), file)
    return process(COMMAND, "fit", "--input", data, "--model", file, "--output", stem, *options)


def by_parameters(folder: Path) -> pd.DataFrame:
    """One climb from the truth and its standard errors, with every move and six inputs."""
    rows = []
    for states in (10, 18, 26):
        transitions = {"inputs": [f"u{i}" for i in range(6)]}
        model = ie.Model(states, id="id", transitions=transitions, emissions={"y": "gaussian"})
        truth, table = drawn(model, [121] * 500)
        model = model.replace(start=truth.to_dict())
        usage = fit_command(model, table, folder / str(states), "--starts", 1)
        rows.append((states, int(truth.layout.free.sum()), *usage[:2]))
    return pd.DataFrame(rows, columns=["states", "parameters", "fit", "megabytes"])


if __name__ == "__main__":
    _one_size(int(sys.argv[1]), sys.argv[2])
