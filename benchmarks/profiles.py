"""Where the time goes in each piece of work, on one thread."""

import cProfile
import pstats
from collections.abc import Callable

import pandas as pd

import iohmm_evac as ie
from benchmarks.measure import em_iteration
from benchmarks.richer import HOUSEHOLDS, MODELS
from iohmm_evac.diagnostics import viterbi
from iohmm_evac.parallel.executor import using_threads

_OF_A_FIT = {
    "reading": "make_panel",
    "packing": "pack",
    "the search on the sample": "_add_starts",
    "the climb on all the rows": "finish_from_sample",
    "standard errors": "standard_errors",
    "Viterbi": "viterbi_table",
}
_OF_A_PASS = {"the kernel": "sum_strips", "the M-step": "_m_step"}
_OF_VITERBI = {"packing": "_packed", "the kernel": "best_strips"}
_OF_A_REPLICATION = {
    "drawing the storm": "draw_storm",
    "the search on the sample": "_add_starts",
    "the climb on all the rows": "finish_from_sample",
    "standard errors": "information",
}


def _shares(work: Callable[[], object], parts: dict[str, str]) -> dict[str, float]:
    """Each part's share of the work, from the time spent in a function and in what it calls."""
    with using_threads(1):
        work()
        (profile := cProfile.Profile()).runcall(work)
    found = pstats.Stats(profile).strip_dirs().get_stats_profile()
    shares = {
        part: found.func_profiles[name].cumtime / found.total_tt for part, name in parts.items()
    }
    return shares | {"the rest": 1 - sum(shares.values())}


def measure() -> pd.DataFrame:
    storm = ie.simulate(households=10_000)
    truth, panels = storm.parameters, [ie.make_panel(storm.data, storm.model) for _ in range(3)]
    smaller = ie.simulate(households=HOUSEHOLDS)
    works = {
        "EM iteration": (em_iteration(truth, panels.pop(), 10), _OF_A_PASS),
        "Viterbi": (lambda: viterbi(truth, panels.pop()), _OF_VITERBI),
        "Whole fit": (lambda: ie.fit(storm.data, storm.model), _OF_A_FIT),
        "Two classes": (lambda: ie.fit(smaller.data, MODELS["Two classes"]), _OF_A_FIT),
        "validate": (
            lambda: ie.validate(households=2_000, feedback=0, replications=3, workers=1),
            _OF_A_REPLICATION,
        ),
    }
    rows = [(name, *item) for name, work in works.items() for item in _shares(*work).items()]
    return pd.DataFrame(rows, columns=["work", "part", "share"])
