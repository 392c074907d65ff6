"""This checkout beside the released commit, in turns."""

import io
import statistics
import subprocess
import sys
import tarfile
from contextlib import ExitStack
from pathlib import Path

import pandas as pd

import iohmm_evac as ie
from benchmarks.measure import REPEATS, process

RELEASE = "ad6822f"
ROOT = Path(__file__).parents[1]
ROUNDS = 40

# It runs inside each tree, and times one piece of work for each line that it reads.
_WORKER = """
import sys
import iohmm_evac as ie
from benchmarks.measure import em_iteration, seconds
from iohmm_evac.diagnostics import viterbi

simulation = ie.simulate(households=10_000)
truth, panel = simulation.parameters, ie.make_panel(simulation.data, simulation.model)
em = em_iteration(truth, panel, 10)
for line in sys.stdin:
    time = em()["em"] if line == "em\\n" else seconds(lambda: viterbi(truth, panel))
    print(time, flush=True)
"""
_COMMAND = "import sys; from iohmm_evac.cli.main import main; sys.exit(main())"

_Timing = tuple[str, int, str, float]  # the measure, the round, the tree and the value


def _turns(trees: dict[str, Path], rounds: int) -> list[tuple[int, str]]:
    """Round 0 warms the caches. The trees take turns to go first."""
    return [(i, name) for i in range(rounds + 1) for name in sorted(trees, reverse=i % 2 == 1)]


def _passes(trees: dict[str, Path]) -> list[_Timing]:
    timings, command = [], [sys.executable, "-c", _WORKER]
    with ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        workers = {
            name: stack.enter_context(subprocess.Popen(command, cwd=tree, **pipes))
            for name, tree in trees.items()
        }
        for measure in ("em", "viterbi"):
            for i, name in _turns(trees, ROUNDS):
                print(measure, file=workers[name].stdin, flush=True)
                timings.append((measure, i, name, float(workers[name].stdout.readline())))
    return timings


def _fits(trees: dict[str, Path], folder: Path) -> list[_Timing]:
    ie.save_simulation(ie.simulate(households=10_000), storm := folder / "release.parquet")
    timings = []
    for i, name in _turns(trees, REPEATS):
        line = "fit", "--input", storm, "--output", folder / f"fit_{name}"
        run = process(sys.executable, "-Pc", _COMMAND, *line, PYTHONPATH=str(trees[name]))
        timings += [("fit", i, name, run.seconds), ("fit_megabytes", i, name, run.megabytes)]
    return timings


def unpack_release(folder: Path) -> Path:
    """Write the released commit's files under `folder`, and return their root."""
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder / RELEASE, filter="data")
    return folder / RELEASE


def compare(folder: Path) -> pd.DataFrame:
    """By measure: each tree's median, and the median and quartiles of the rounds' ratios."""
    trees = {"release": unpack_release(folder), "now": ROOT}
    columns = ["measure", "round", "tree", "value"]
    timings = pd.DataFrame([*_passes(trees), *_fits(trees, folder)], columns=columns)
    rows = []
    for measure, own in timings.query("round > 0").groupby("measure", sort=False):
        values = own.pivot(index="round", columns="tree", values="value")
        quartiles = statistics.quantiles(values["now"] / values["release"])
        rows.append((measure, *values[["release", "now"]].median(), *quartiles))
    return pd.DataFrame(rows, columns=["measure", "release", "now", "lower", "ratio", "upper"])
