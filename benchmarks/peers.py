"""The evacuation model at 10,000 households, beside hmmlearn and dynamax."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from hmmlearn.hmm import GaussianHMM

import iohmm_evac as ie
from benchmarks.measure import (
    COMMAND,
    Measurement,
    em_iteration,
    in_turns,
    process,
    seconds,
)
from iohmm_evac.diagnostics import viterbi
from iohmm_evac.likelihood.posterior import row_log_likelihoods

_DYNAMAX = ".venv-dynamax/bin/python", Path(__file__).with_name("dynamax_peer.py")


def hmmlearn_times(simulation: ie.Simulation) -> Measurement:
    outputs = simulation.data[[output.name for output in simulation.model.outputs]].astype(float)
    by_state, y = outputs.groupby(simulation.data["state"]), outputs.to_numpy().copy()
    lengths = [simulation.states.shape[1]] * len(simulation.states)

    def model() -> GaussianHMM:
        peer = GaussianHMM(5, n_iter=2, tol=-np.inf, init_params="", implementation="scaling")
        peer.startprob_, peer.transmat_ = np.full(5, 0.2), 0.95 * np.eye(5) + 0.01
        peer.means_, peer.covars_ = by_state.mean().to_numpy(), by_state.var().to_numpy()
        return peer

    return lambda: {
        "hmmlearn_em": seconds(lambda: model().fit(y, lengths)) / 2,
        "hmmlearn_viterbi": seconds(lambda: model().predict(y, lengths)),
    }


def _dynamax(simulation: ie.Simulation, folder: Path) -> dict[str, float]:
    truth, panel = simulation.parameters, ie.make_panel(simulation.data, simulation.model)
    shape, values = (*simulation.states.shape, -1), truth.to_dict()
    np.savez(
        folder / "work.npz",
        u=panel.design(truth.model.transition_inputs).T.reshape(shape),
        y=np.column_stack(list(panel.outputs.values())).reshape(shape),
        pi=truth.pi,
        mask=truth.mask,
        slopes=np.dstack([truth.alpha, truth.beta]),
        **{
            s: [v for n, v in values.items() if n.startswith(f"{s}[")]
            for s in ("p", "mu", "sigma", "lambda")
        },
    )
    result = json.loads(process(*_DYNAMAX, folder / "work.npz").output)
    np.testing.assert_allclose(
        result["log_likelihood"], row_log_likelihoods(truth, panel).sum(), rtol=1e-6
    )
    return result


def compare(folder: Path) -> pd.DataFrame:
    """A row per measurement, in seconds unless its name says otherwise."""
    simulation = ie.simulate(households=10_000)
    truth, panel = simulation.parameters, ie.make_panel(simulation.data, simulation.model)
    ie.save_simulation(simulation, folder / "storm.parquet")

    def decoding() -> dict[str, float]:
        new = ie.make_panel(simulation.data, simulation.model)
        return {"viterbi": seconds(lambda: viterbi(truth, new))}

    def fitting() -> dict[str, float]:
        run = process(
            COMMAND, "fit", "--input", folder / "storm.parquet", "--output", folder / "fit"
        )
        return {"fit": run.seconds, "fit_megabytes": run.megabytes}

    values = in_turns(hmmlearn_times(simulation), em_iteration(truth, panel, 10), decoding, fitting)
    peer = _dynamax(simulation, folder)
    values |= {f"dynamax_{name}": peer[name] for name in ("em", "viterbi")}
    return pd.Series(values, name="value").rename_axis("measure").reset_index()
