"""What the checks of a fit cost, on a storm of 2,000 households in which two of them object."""

from pathlib import Path

import pandas as pd

import iohmm_evac as ie
from benchmarks.measure import COMMAND, in_turns, process, seconds
from benchmarks.peers import hmmlearn_times


def compare(folder: Path) -> pd.DataFrame:
    """Seconds. The commands ran once, between two measurements of the yardstick."""
    ie.save_simulation(storm := ie.simulate(households=2_000), data := folder / "d.parquet")
    ie.save_fit(fit := ie.fit(storm.data, storm.model), folder / "d")

    def in_python() -> dict[str, float]:
        return {
            "fit": seconds(lambda: ie.fit(storm.data, storm.model)),
            "specification": seconds(
                lambda: ie.diagnose_specification(fit, storm.data, group="county")
            ),
        }

    values = in_turns(in_python)
    yardstick = hmmlearn_times(ie.simulate(households=10_000))
    files, before = (
        ("--fit", folder / "d", "--input", data, "--group", "county"),
        in_turns(yardstick),
    )
    values["check"] = process(COMMAND, "check", *files, "--output", folder / "d.html").seconds
    values["yardstick"] = (before["hmmlearn_em"] + in_turns(yardstick)["hmmlearn_em"]) / 2
    asked = "--shift", "mandatory=-12", "--sensitivity", "--output", folder / "whatif"
    values["sensitivity"] = process(COMMAND, "whatif", *files, *asked).seconds
    return pd.Series(values, name="value").rename_axis("measure").reset_index()
