"""What the specification tests cost, on a storm of 2,000 households in which two of them object."""

import pandas as pd

import iohmm_evac as ie
from benchmarks.measure import in_turns, seconds


def compare() -> pd.DataFrame:
    """Seconds."""
    storm = ie.simulate(households=2_000)
    fit = ie.fit(storm.data, storm.model)

    def both() -> dict[str, float]:
        return {
            "fit": seconds(lambda: ie.fit(storm.data, storm.model)),
            "specification": seconds(
                lambda: ie.diagnose_specification(fit, storm.data, group="county")
            ),
        }

    return pd.Series(in_turns(both), name="value").rename_axis("measure").reset_index()
