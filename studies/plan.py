"""Which studies there are, and the settings and seed of each."""

from pathlib import Path
from typing import Any, NamedTuple

from iohmm_evac.simulation.scenario import FEEDBACK_TERMS, Scenario, load_scenario, recorded_tables

TABLES = Path(__file__).parents[1] / "nbs" / "chapter" / "tables"


class Run(NamedTuple):
    """One set of replications."""

    table: str  # the summary table that it adds rows to
    task: str  # a function of studies.tasks
    scenario: Scenario
    replications: int
    seed: int
    options: dict[str, Any]

    def settings(self) -> dict[str, Any]:
        """Everything that determines the run's results, apart from the code."""
        return self._asdict() | {"scenario": recorded_tables(self.scenario)}


def _storm(feedback: float, households: int = 2_000, only: str | None = None) -> Scenario:
    scenario = load_scenario("baseline", households=households, feedback=feedback)
    silenced = {term: 0.0 for term in FEEDBACK_TERMS if only not in (None, term)}
    return scenario.changed({"feedback": silenced})


def _sweep(scenario: Scenario) -> Run:
    """The points share a seed, so that their differences are due to the feedback alone."""
    options = {"start": "truth", "kinds": ["information", "sandwich"], "cluster": "county"}
    return Run("feedback", "intervals", scenario, 200, 2, options)


def _advice(scenario: Scenario) -> Run:
    return Run("consequences", "consequences", scenario, 200, 4, {"shift": -12})


RUNS = {
    "coverage": Run(
        "coverage",
        "intervals",
        _storm(0),
        2_000,
        1,
        {"start": "blind", "kinds": ["information", "sandwich", "naive"]},
    ),
    **{f"feedback {x:g}": _sweep(_storm(x)) for x in (0, 0.5, 1, 1.5, 2)},
    **{f"only {term}": _sweep(_storm(1, only=term)) for term in FEEDBACK_TERMS},
    **{f"households {n}": _sweep(_storm(1, n)) for n in (500, 8_000)},
    "bootstrap": Run("bootstrap", "bootstrap", _storm(0, 500), 100, 3, {"resamples": 199}),
    **{f"consequences {x}": _advice(_storm(x)) for x in (0, 1)},
    "consequences peer_share": _advice(_storm(1, only="peer_share")),
}
