"""Two-state panels with one fault each, drawn without the package."""

import numpy as np
import pandas as pd

import iohmm_evac as ie

MODEL = ie.Model(
    ["off", "on"],
    id="id",
    time="t",
    transitions={"inputs": ["x"]},
    emissions={"y": "gaussian"},
    start={"mu[y,off]": 0, "mu[y,on]": 4},
)


def evolve(fault, x, other, county, rng):
    """The states (people, steps). The fault acts on off->on alone."""
    people, steps = x.shape
    z, age, trait = np.zeros(x.shape, int), np.ones(people), rng.normal(size=people)
    z[:, 0] = rng.random(people) < 0.2
    for t in range(1, steps):
        now, sizes = z[:, t - 1], np.bincount(county)[county]
        extra = {
            "peers": 4
            * ((np.bincount(county, now)[county] - now) / np.maximum(sizes - 1, 1) - 0.3),
            "dwell": 0.25 * (age - 3),
            "heterogeneity": 1.3 * trait,
            "a large trait": 2.2 * trait,
            "two faults": 1.3 * trait + 0.3 * other[:, t],
            "groups differ": trait[county],
            "curvature": 0.5 * (x[:, t] ** 2 - 1),
            "time": 2.5 * (t / steps - 0.5),
            "candidates": 0.5 * other[:, t],
        }.get(fault, 0)
        logit = np.where(now, -1 - 0.3 * x[:, t], -2 + 0.5 * x[:, t] + extra)
        z[:, t] = now ^ (rng.logistic(size=people) < logit)
        age = np.where(z[:, t] == now, age + 1, 1)
    return z


def faulty(fault=None, people=600, steps=20, gap=4.0, seed=0):
    rng, county = np.random.default_rng(seed), np.arange(people) // 15
    x, other = rng.normal(size=(2, people, steps))
    z, (person, t) = evolve(fault, x, other, county, rng), np.divmod(np.arange(x.size), steps)
    table = pd.DataFrame({"id": person, "t": t, "county": county[person], "z": z.ravel()})
    y = gap * z.ravel() + rng.normal(size=z.size)
    return table.assign(x=x.ravel(), other=other.ravel(), y=y)


def fitted(table, model=MODEL, **options):
    return ie.fit(table, model, starts=1, **options)
