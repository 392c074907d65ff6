"""The fit that the search is compared with: hmmlearn's best of ten."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from hmmlearn import hmm
from numpy.random import Generator

from studies.hard_designs import Case


class Outcome(NamedTuple):
    """Where a fit ended, and the warnings that came with it."""

    log_likelihood: float
    warnings: Sequence[str] = ()


_PEERS = {
    "Gaussian": (hmm.GaussianHMM, "mc", float),
    "Poisson": (hmm.PoissonHMM, "l", int),
    "Categorical": (hmm.CategoricalHMM, "e", int),
}


def by_hmmlearn(case: Case, rng: Generator) -> Outcome | None:
    """The best of ten starts, or None if hmmlearn has no such model.

    It starts the output in its own way. We start the moves, with zeros for the mask.
    """
    model, count = case.model, case.model.n_states
    family = type(model.outputs[0].family).__name__
    if model.inputs or family not in _PEERS or case.table["y"].isna().any():
        return None
    richer = model.classes.names or model.random or model.dwell or model.clock != "discrete"
    if model.known or model.outputs[0].amount or richer:
        return None
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    (kind, starts_itself, dtype), scores = _PEERS[family], [-np.inf]
    data = case.table[["y"]].to_numpy(dtype), case.table.groupby("id").size().to_numpy()
    first = np.isin(range(count), model.initial_states)
    for seed in rng.integers(2**31, size=10).tolist():
        options = {"init_params": starts_itself, "implementation": "scaling"}
        peer = kind(count, n_iter=300, random_state=seed, **options)
        moves = model.mask * (rng.random((count, count)) + count * np.eye(count))
        peer.startprob_, peer.transmat_ = first / first.sum(), moves / moves.sum(axis=1)[:, None]
        try:
            with np.errstate(all="ignore"):
                scores.append(peer.fit(*data).score(*data))
        except ValueError:  # a state emptied, and that start is lost
            continue
    return Outcome(float(np.nanmax(scores)))
