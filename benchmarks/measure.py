"""Timing a call, and timing a process."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from iohmm_evac.data.panel import Panel
from iohmm_evac.estimation.em import climb
from iohmm_evac.likelihood.likelihood import Likelihood
from iohmm_evac.model.parameters import FitParameters
from iohmm_evac.parallel.executor import using_threads

Measurement = Callable[[], dict[str, float]]

REPEATS = 5
COMMAND = Path(sys.executable).parent / "iohmm-evac"

# A child inherits its parent's peak memory, so a small process in between starts it.
_LAUNCHER = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
output = subprocess.run(sys.argv[1:], check=True, capture_output=True, text=True).stdout
seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(json.dumps([seconds, peak / 1e6 * (1 if sys.platform == "darwin" else 1024), output]))
"""


class Usage(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def process(*arguments: object, **variables: str) -> Usage:
    """The wall time, peak resident memory and output of a command."""
    command = [sys.executable, "-c", _LAUNCHER, *map(str, arguments)]
    return Usage(*json.loads(subprocess.check_output(command, env=os.environ | variables)))


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def in_turns(
    *measurements: Measurement, repeats: int = REPEATS, warm_up: int = 1
) -> dict[str, float]:
    """The medians of some rounds of every measurement, after any that warm the caches.

    A shared machine's speed drifts from minute to minute. Taking turns spreads the drift over
    both sides of a ratio.
    """
    rounds = [
        {name: value for measure in measurements for name, value in measure().items()}
        for _ in range(warm_up + repeats)
    ][warm_up:]
    return {name: statistics.median(values[name] for values in rounds) for name in rounds[0]}


def em_iteration(parameters: FitParameters, panel: Panel, iterations: int) -> Measurement:
    """Measures an iteration of a short climb, with the pass at its start charged to them."""
    likelihood = Likelihood(parameters.layout, panel)
    start = likelihood.coordinates.to_standard(parameters)

    def measure() -> dict[str, float]:
        with using_threads(None):
            return {"em": seconds(lambda: climb(likelihood, start, 0, iterations)) / iterations}

    return measure
