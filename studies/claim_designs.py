"""The catalogue of `studies.claims`: panels with known faults, and the true values of their claims.

None is drawn by the package's sampler, except the storms and the survey.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import signal

import iohmm_evac as ie
from iohmm_evac.simulation.scenario import ER, SH, Scenario, load_scenario
from studies.advice import PHONES, from_pings
from studies.richer_storms import SHIFT, STAYERS
from studies.specification import PEERS_ALONE

Array = NDArray[Any]
STATES = ["low", "high", "top"]
ALPHA = np.array([[0, -2, -3], [-1.5, 0, -2], [-3, -1.5, 0]])
BETA = np.array([[0, 0.7, 0.3], [-0.4, 0, 0.5], [0, -0.3, 0]])


class Analysis(NamedTuple):
    """What an analyst holds, and asks."""

    table: pd.DataFrame
    model: ie.Model
    claims: list[str] | None
    whatif: dict[str, Any] | None = None
    group: str | None = None


@dataclass(frozen=True)
class Design:
    """A chain whose moves follow `x`. The faults in the chain act on low->high alone."""

    people: int = 1_000
    steps: int = 20
    states: int = 2
    curve: Callable[[Array], Array] = np.zeros_like  # added to the logit
    dwell: float = 0  # the slope in the log of the age
    move_trait: float = 0  # a standard deviation
    output_trait: float = 0  # likewise, and independent of that
    noise: str = "normal"
    memory: float = 0
    skewed_second: bool = False
    group_size: int = 1  # of the people who share a trait on the move

    def path(self, x: Array, rng: Generator) -> Array:
        """The states (steps, people), at inputs of the same shape."""
        count = self.states
        people = x.shape[1]
        trait = self.move_trait * rng.normal(size=people // self.group_size).repeat(self.group_size)
        z = np.empty(x.shape, int)
        z[0] = rng.integers(count, size=people)
        age = np.ones(people)
        for t in range(1, self.steps):
            logits = ALPHA[z[t - 1], :count] + BETA[z[t - 1], :count] * x[t, :, None]
            faults = self.curve(x[t]) + self.dwell * (np.log(age) - 1) + trait
            logits[:, 1] += faults * (z[t - 1] == 0)
            z[t] = np.argmax(logits + rng.gumbel(size=logits.shape), axis=1)
            age = np.where(z[t] == z[t - 1], age + 1, 1)
        return z

    def outputs(self, z: Array, rng: Generator) -> dict[str, tuple[str, Array]]:
        """By name, the family that the analyst gives it, and its values."""
        if self.noise == "counts":
            rates = np.exp(0.3 + 1.5 * z + rng.normal(0, 0.4, z.shape))
            seen = rng.random(z.shape) < 0.2 + 0.5 * z
            return {"y": ("poisson", rng.poisson(rates)), "seen": ("bernoulli", seen)}
        shape = self.steps + 20, z.shape[1]  # with some rows to forget the start
        shocks = {
            "normal": rng.normal(size=shape),
            "student": 0.75 * rng.standard_t(3, shape),
            "skewed": (rng.gamma(4, size=shape) - 4) / 2,
        }[self.noise]
        noise = signal.lfilter([np.sqrt(1 - self.memory**2)], [1, -self.memory], shocks, axis=0)
        y = 2.5 * z + noise[20:] + self.output_trait * rng.normal(size=z.shape[1])
        second = {"wait": ("gaussian", rng.gamma(3 + z))} if self.skewed_second else {}
        return {"y": ("gaussian", y)} | second

    def draw(self, rng: Generator) -> Analysis:
        x = rng.normal(size=(self.steps, self.people))
        outputs = self.outputs(self.path(x, rng), rng)
        t, person = np.divmod(np.arange(x.size), self.people)
        table = pd.DataFrame({"id": person, "t": t, "x": x.ravel()})
        model = ie.Model(
            STATES[: self.states],
            id="id",
            time="t",
            transitions={"inputs": ["x"]},
            emissions={name: family for name, (family, _) in outputs.items()},
        )
        table = table.assign(**{name: y.ravel() for name, (_, y) in outputs.items()})
        whatif = {"add": {"x": 1}} if self.people > 1 else None
        group = "village" if self.group_size > 1 else None
        table["village"] = table["id"] // self.group_size
        return Analysis(table, model, ["beta[low->high,x]", "beta[high->low,x]"], whatif, group)

    def truth(self) -> dict[str, float]:
        """The input is independent of the state, so every row is at risk alike."""
        x = np.random.default_rng(0).normal(size=2_000_000)
        bend = np.mean(self.curve(x + 0.01) - self.curve(x - 0.01)) / 0.02
        slopes = {"beta[low->high,x]": BETA[0, 1] + bend, "beta[high->low,x]": BETA[1, 0]}
        if self.people == 1:
            return slopes
        x = np.random.default_rng(1).normal(size=(self.steps, 300_000))
        before, after = (self.path(x + by, np.random.default_rng(2))[-1] == 1 for by in (0, 1))
        return slopes | {"whatif[high]": after.mean() - before.mean()}


def true_gain(scenario: Scenario, state: int) -> float:
    """From earlier orders, in the share who reach a state. Each of 400 storms is run twice."""
    both = scenario, scenario.changed({"orders": {"shift": SHIFT}})
    shares = [
        [np.mean(ie.simulate(one, seed=seed).states[:, -1] >= state) for one in both]
        for seed in range(400)
    ]
    return float(np.diff(shares).mean())


@dataclass(frozen=True, eq=False)
class Storm:
    """The evacuation model on a simulated storm, and the planner's question of earlier orders."""

    scenario: Scenario
    slopes = ("beta[AW->PR,hazard]", "beta[AW->PR,mandatory]")

    def draw(self, rng: Generator) -> Analysis:
        storm = ie.simulate(self.scenario, seed=int(rng.integers(2**62)))
        earlier = {"shift": {"voluntary": SHIFT, "mandatory": SHIFT}}
        return Analysis(storm.data, storm.model, list(self.slopes), earlier, "county")

    def truth(self) -> dict[str, float]:
        values = self.scenario.parameters.to_dict()
        slopes = {name: values[name] for name in self.slopes}
        return slopes | {"whatif[SH]": true_gain(self.scenario, SH)}


@dataclass(frozen=True, eq=False)
class Pings:
    """The phones guide's analysis of the coast."""

    scenario: Scenario

    def draw(self, rng: Generator) -> Analysis:
        storm = ie.simulate(self.scenario, seed=int(rng.integers(2**62)))
        earlier = {"shift": {"voluntary": SHIFT, "mandatory": SHIFT}}
        left = {"together": {"left": ["road", "away"]}}
        return Analysis(from_pings(storm), PHONES, ["whatif[left]"], earlier | left, "county")

    def truth(self) -> dict[str, float]:
        return {"whatif[left]": true_gain(self.scenario, ER)}


def bowl(x: Array) -> Array:
    return 0.3 * (x**2 - 1)


def hinge(x: Array) -> Array:
    return -np.maximum(x - 0.3, 0) * 0.7


DESIGNS: dict[str, Design | Storm] = {
    "Nothing more": Design(),
    "A second, skewed output": Design(skewed_second=True),
    "Dwell": Design(dwell=0.5),
    "A small trait on a move": Design(move_trait=0.5),
    "A trait on the output": Design(output_trait=0.4),
    "Both traits, large": Design(move_trait=1.2, output_trait=0.6),
    "Heavy tails": Design(noise="student"),
    "Autocorrelated noise": Design(memory=0.5),
    "A large trait on a move": Design(move_trait=2),
    "Curvature": Design(curve=bowl),
    "Overdispersed counts": Design(noise="counts"),
    "Three states and a kink": Design(people=500, states=3, curve=hinge),
    "One series, skewed and autocorrelated": Design(1, 3_000, noise="skewed", memory=0.5),
    "The storm with peers": Storm(load_scenario(PEERS_ALONE, households=1_000)),
    "The storm with those who never leave": Storm(load_scenario(STAYERS, households=500)),
    "Villages that differ": Design(people=600, move_trait=1.2, group_size=20),
}
PINGS = {
    "Pings": Pings(load_scenario("coast", households=1_000)),
    "Pings without feedback": Pings(load_scenario("coast", households=1_000, feedback=0)),
}
