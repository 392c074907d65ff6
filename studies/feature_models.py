"""Two models that between them use every term, ties, known states and most of the families."""

import numpy as np
import pandas as pd
from numpy.random import Generator

import iohmm_evac as ie
from studies.hard_designs import Case, drawn_case

TRACK = ie.Model(
    ["rest", "travel"],
    id=["herd", "animal"],
    time="seen",
    step="1h",
    initial={"stationary": True},
    transitions={
        "inputs": ["cycle(hour, 24)", "spline(water, 2)"],
        "inputs_by_move": {"travel->rest": ["log(cover)", "lag(water, 2)"]},
    },
    emissions={
        "km": {"family": "gamma", "zeros": True, "inputs": ["log(cover)"]},
        "turn": {"family": "von_mises", "inputs": ["wind"]},
        "active": {"family": "beta", "zeros": True, "inputs": ["wind"]},
        "sway": {
            "family": "multivariate_gaussian",
            "columns": ["surge", "heave", "roll"],
            "inputs": ["wind"],
        },
    },
    tied=[["shape[km,rest]", "shape[km,travel]"]],
)

SURVEY = ie.Model(
    ["calm", "wary", "gone"],
    id="household",
    known="diary",
    transitions={
        "allowed": ["calm->wary", "wary->calm", "wary->gone", "gone->calm"],
        "inputs": ["order*risk", "lag(warned)"],
        "inputs_by_move": {"wary->calm": ["risk", "risk^2"], "gone->calm": []},
    },
    emissions={
        "spend": {"family": "gaussian", "inputs": ["lag(spend)"]},
        "warned": "bernoulli",
        "worry": {"family": "ordinal", "levels": ["none", "some", "much"], "inputs": ["risk"]},
        "ticked": {"family": "binomial", "trials": "asked", "inputs": ["lag(order)"]},
        "calls": {"family": "poisson", "zeros": True, "exposure": "hours"},
        "texts": {"family": "negative_binomial", "zeros": True, "exposure": "hours"},
        "fuel": {"family": "lognormal", "zeros": True},
    },
    tied=[
        ["beta[calm->wary,order]", "beta[wary->gone,order]"],
        ["alpha[calm->wary]", "alpha[wary->calm]"],
        ["sigma[spend,calm]", "sigma[spend,wary]", "sigma[spend,gone]"],
    ],
)


def _by_state(model: ie.Model, values: dict[str, tuple[float, ...]]) -> dict[str, float]:
    return {
        pattern.format(state): value
        for pattern, each in values.items()
        for state, value in zip(model.states, each, strict=True)
    }


def _with_holes(table: pd.DataFrame, values: dict[str, object], rng: Generator) -> pd.DataFrame:
    """The table with these constant columns, of which a tenth of the cells are missing."""
    present = rng.random((len(values), len(table))) > 0.1
    columns = zip(values.items(), present, strict=True)
    return table.assign(**{n: pd.Series(v, table.index).where(own) for (n, v), own in columns})


def track(rng: Generator, animals: int = 48, steps: int = 48) -> Case:
    """Collared animals, whose clocks jitter by up to five minutes."""
    animal, step = np.divmod(np.arange(animals * steps), steps)
    hours, count = step + rng.integers(24, size=animals)[animal], len(step)
    minutes = pd.to_timedelta(60 * hours + rng.integers(-5, 6, count), unit="min")
    table = pd.DataFrame({"herd": animal % 3, "animal": animal // 3, "hour": hours % 24})
    table = table.assign(seen=pd.Timestamp("2024-05-01") + minutes, wind=rng.normal(size=count))
    table = table.assign(water=rng.uniform(0, 4, count), cover=rng.lognormal(1, 0.7, count))
    outputs = dict.fromkeys(["km", "turn", "active", "surge", "heave", "roll"], 0.5)
    values = {
        "alpha[rest->travel]": -2,
        "beta[rest->travel,cycle(hour, 24).1]": 0.8,
        "beta[rest->travel,spline(water, 2).1]": 1,
        "beta[rest->travel,spline(water, 2).2]": 0.4,
        "alpha[travel->rest]": -2,
        "beta[travel->rest,log(cover)]": 0.6,
        "beta[travel->rest,lag(water, 2)]": -0.2,
    }
    by_state = {
        "mu[km,{}]": (0.4, 1.5),
        "shape[km,{}]": (1.5, 1.5),
        "zero[km,{}]": (0.15, 0.04),
        "slope[km,{},log(cover)]": (0, -0.3),
        "mu[turn,{}]": (3.1, 0),
        "kappa[turn,{}]": (0.8, 1.5),
        "slope[turn,{},wind]": (0, 0.3),
        "mu[active,{}]": (0.35, 0.5),
        "precision[active,{}]": (5, 8),
        "zero[active,{}]": (0.1, 0.05),
        "mu[surge,{}]": (10, 11),
        "sigma[surge,{}]": (2, 3),
        "slope[heave,{},wind]": (0.2, 0.5),
        "rho[surge:heave,{}]": (0.2, 0.6),
        "rho[heave:roll,{}]": (-0.4, 0.1),
    }
    values |= _by_state(TRACK, by_state)
    return drawn_case(rng, _with_holes(table, outputs, rng), TRACK, values)


def survey(rng: Generator, households: int = 192, steps: int = 16) -> Case:
    """Households, of which a few keep an exact diary and a few a vague one."""
    household, count = np.arange(households * steps) // steps, households * steps
    table = pd.DataFrame({"household": household, "order": rng.integers(2, size=count)})
    table = table.assign(risk=rng.normal(1, 1, count), asked=rng.integers(1, 8, count), warned=0)
    table["hours"] = rng.uniform(4, 24, count)
    table["diary"] = rng.choice(["calm", "wary|gone", ""], count, p=[0.05, 0.05, 0.9])
    outputs = dict.fromkeys(["spend", "ticked", "calls", "texts", "fuel"], 1.0) | {"worry": "some"}
    values = {
        "alpha[calm->wary]": -1.8,
        "beta[calm->wary,order]": 0.7,
        "beta[calm->wary,order:risk]": 0.3,
        "beta[calm->wary,lag(warned)]": 0.6,
        "beta[wary->calm,risk^2]": -0.1,
        "alpha[wary->gone]": -2.2,
        "beta[wary->gone,risk]": 0.4,
        "alpha[gone->calm]": -1.7,
    }
    by_state = {
        "pi[{}]": (0.5, 0.3, 0.2),
        "mu[spend,{}]": (0, 0.7, 1.8),
        "slope[spend,{},lag(spend)]": (0.5, 0.3, 0.1),
        "p[warned,{}]": (0.2, 0.6, 0.4),
        "cut[worry=none,{}]": (1, -0.7, 0),
        "cut[worry=some,{}]": (2.2, 0.8, 1.5),
        "slope[worry,{},risk]": (0.3, 0.5, 0),
        "p[ticked,{}]": (0.3, 0.5, 0.65),
        "slope[ticked,{},lag(order)]": (0.3, 0, 0),
        "lambda[calls,{}]": (0.15, 0.3, 0.2),
        "zero[calls,{}]": (0.2, 0.15, 0.3),
        "mu[texts,{}]": (0.5, 0.8, 0.5),
        "dispersion[texts,{}]": (0.3, 0.3, 0.4),
        "zero[texts,{}]": (0.25, 0.2, 0.2),
        "mu[fuel,{}]": (2, 2.3, 3),
        "zero[fuel,{}]": (0.6, 0.5, 0.3),
    }
    values |= _by_state(SURVEY, by_state)
    return drawn_case(rng, _with_holes(table, outputs, rng), SURVEY, values)


CASES = {"track": track, "survey": survey}
