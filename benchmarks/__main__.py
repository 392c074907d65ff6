"""Run the benchmarks, or those that are named, and write the performance page's tables."""

import compileall
import platform
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from benchmarks import (
    checking,
    cluster,
    peers,
    preparing,
    profiles,
    r_peers,
    random_effects,
    richer,
    scaling,
    waiting,
)
from iohmm_evac.common.files import write_toml
from iohmm_evac.parallel.executor import core_count

ROOT = Path(__file__).parents[1]
TABLES = ROOT / "nbs" / "reference" / "benchmarks"
BENCHMARKS = {
    "peers": peers.compare,
    "twenty": lambda _: scaling.twenty_states(),
    "r_peers": r_peers.compare,
    "waiting": waiting.compare,
    "profiles": lambda _: profiles.measure(),
    "cluster": cluster.compare,
    "households": scaling.by_households,
    "states": lambda _: scaling.by_states(),
    "parameters": scaling.by_parameters,
    "richer": richer.compare,
    "random_effects": lambda _: random_effects.compare(),
    "checking": lambda _: checking.compare(),
    "preparing": preparing.compare,
}


def main(names: list[str]) -> None:
    compileall.compile_dir(ROOT / "iohmm_evac", quiet=1)  # as installing the package does
    machine = {
        "cores": core_count(),
        "architecture": platform.machine(),
        "python": platform.python_version(),
    }
    write_toml(
        machine | {name: version(name) for name in ("numba", "numpy", "hmmlearn")},
        TABLES / "machine.toml",
    )
    for name in names or BENCHMARKS:
        with tempfile.TemporaryDirectory() as folder:
            table = BENCHMARKS[name](Path(folder))
        if table is None:
            print(f"{name} cannot be measured here, so its table stays as it is.", end="\n\n")
            continue
        table.to_csv(TABLES / f"{name}.csv", index=False, float_format="%.6g")
        print(table.to_string(index=False), end="\n\n", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
