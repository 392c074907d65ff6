"""Groups that compete for beds, drawn by code that shares nothing with the package."""

import numpy as np
import pandas as pd
from scipy.special import expit

import iohmm_evac as ie

KINDS = ("known", "stages", "turnover")


def queue_model(kind, capacity=True):
    """ "known" is a sequential logit. In "stages" a hidden stage comes first, and in "turnover"
    people also give their beds up."""
    keys = {"id": ["town", "person"], "time": "t", "known": "seen", "group": "town"}
    moves = {"inputs": ["x", "w"]} | ({"capacity": {"gone": "beds"}} if capacity else {})
    if kind == "stages":
        moves["allowed"] = ["calm->alert", "alert->gone"]
        keys |= {"emissions": {"y": "gaussian"}, "initial": {"allowed": ["calm"]}}
        return ie.Model(["calm", "alert", "gone"], transitions=moves, **keys)
    moves["allowed"] = ["home->gone", *["gone->home"] * (kind == "turnover")]
    return ie.Model(["home", "gone"], transitions=moves, initial={"allowed": ["home"]}, **keys)


def queue_slopes(kind):
    entry = "alert->gone" if kind == "stages" else "home->gone"
    slopes = {f"beta[{entry},x]": 0.8, f"beta[{entry},w]": 0.5}
    if other := {"stages": "calm->alert", "turnover": "gone->home"}.get(kind):
        slopes |= {f"beta[{other},x]": -0.4, f"beta[{other},w]": 0.0}
    return slopes


def draw_queues(kind, rng, towns=30, people=30, steps=12, beds=(4, 10, 20)):
    """`x` is a town's at each step, and `w` a person's."""
    shape = towns, people, steps
    x = rng.normal(size=(towns, 1, steps)) + np.zeros(shape)
    w = rng.normal(size=(towns, people, 1)) + np.zeros(shape)
    room = np.resize(beds, towns)
    tries = rng.random(shape) < expit(-2 + 0.8 * x + 0.5 * w)
    other = rng.random(shape) < expit(-1 - 0.4 * x)
    gone = np.zeros(shape, bool)
    alert = np.full(shape, kind != "stages")
    for t in range(1, steps):
        alert[..., t] = alert[..., t - 1] | other[..., t]
        gone[..., t] = gone[..., t - 1] & ~(other[..., t] & (kind == "turnover"))
        for town in range(towns):
            asking = np.flatnonzero(tries[town, :, t] & (alert & ~gone)[town, :, t - 1])
            free = room[town] - gone[town, :, t].sum()
            gone[town, rng.permutation(asking)[:free], t] = True
    town, person, t = np.indices(shape)
    columns = {"town": town, "person": person, "t": t, "x": x, "w": w, "beds": room[town]}
    columns["seen"] = np.where(gone, "gone", "calm|alert" if kind == "stages" else "home")
    columns["y"] = rng.normal(2.0 * alert + 2 * gone)
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()})
