"""Panels whose likelihoods have many maxima. Each design draws a new truth and new data."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations, pairwise, permutations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator

import iohmm_evac as ie
from iohmm_evac.model.parameters import with_new_levels
from iohmm_evac.model.sampler import sample_panel

Values = dict[str, float]


class Case(NamedTuple):
    """A panel, the model to fit to it, and the parameters that made it."""

    table: pd.DataFrame
    model: ie.Model
    truth: ie.FitParameters


def _grid(rng: Generator, sequences: int, steps: int) -> pd.DataFrame:
    rows = np.arange(sequences * steps)
    columns = {"id": rows // steps, "t": rows % steps, "x": rng.normal(size=len(rows)), "y": 1.0}
    return pd.DataFrame(columns).assign(trend=lambda table: table["t"] / steps)


def drawn_case(rng: Generator, table: pd.DataFrame, model: ie.Model, values: Values) -> Case:
    """The table, with its outputs and known states drawn from the model at these values."""
    blank = ie.make_panel(table, model)
    truth = ie.FitParameters.from_values(model, values, blank.coding)
    sample = sample_panel(truth, blank, rng)
    columns = dict(sample.outputs)
    for name in sample.inputs.keys() & columns.keys():  # with the values that only feed a lag
        columns[name] = np.where(sample.absent.get(name, False), np.nan, sample.inputs[name])
    for output in (output for output in model.outputs if output.levels):
        columns[output.name] = pd.Series(columns[output.name]).map(dict(enumerate(output.levels)))
    columns |= {model.known: sample.known} if model.known else {}
    if model.exact:  # an entry has a time of its own
        columns[str(model.time)] = pd.Series(sample.intervals).groupby(sample.sequence).cumsum()
    drawn = pd.DataFrame(columns).set_axis(table.index[sample.source_rows - 1])
    return Case(table.assign(**drawn), model, truth)


def _case(rng: Generator, table: pd.DataFrame, values: Values, **keys: Any) -> Case:
    model = ie.Model(**{"id": "id", "time": "t", "emissions": {"y": "gaussian"}} | keys)
    return drawn_case(rng, table, model, values)


def _by_state(pattern: str, values: Sequence[float]) -> Values:
    return {pattern.format(f"S{k + 1}"): float(value) for k, value in enumerate(values)}


def _moves(pairs: Any) -> list[str]:
    return [f"S{k + 1}->S{j + 1}" for k, j in pairs]


def _rates(rng: Generator, moves: list[str], logit: float) -> Values:
    return {f"alpha[{move}]": logit + rng.uniform(-0.5, 0.5) for move in moves}


def _any_move(rng: Generator, count: int, logit: float = -2.5) -> Values:
    return _rates(rng, _moves(permutations(range(count), 2)), logit - np.log(count - 1))


def _shuffled_means(rng: Generator, count: int, gap: float) -> Values:
    return _by_state("mu[y,{}]", gap * rng.permutation(count))


def _regression(family: str, *inputs: str) -> dict[str, Any]:
    return {"y": {"family": family, "inputs": list(inputs)}}


def left_to_right(count: int, gap: float, rng: Generator) -> Case:
    moves = _moves(pairwise(range(count)))
    values = _rates(rng, moves, -1.8) | _shuffled_means(rng, count, gap)
    values |= _by_state("sigma[y,{}]", np.exp(rng.uniform(-0.6, 0.6, count)))
    keys = {"initial": {"allowed": ["S1"]}, "transitions": {"allowed": moves}}
    return _case(rng, _grid(rng, 50, 6 * count), values, states=count, **keys)


def upward_only(rng: Generator) -> Case:
    moves = _moves(combinations(range(4), 2))
    values = _rates(rng, moves, -2.8) | _shuffled_means(rng, 4, 1.5) | {"pi[S1]": 0.55}
    return _case(rng, _grid(rng, 80, 20), values, states=4, transitions={"allowed": moves})


def declining(rng: Generator) -> Case:
    """Three states in a row, as of lung function. People differ in ways that the model omits."""
    moves, table = _moves(pairwise(range(3))), _grid(rng, 100, 25)
    values = _rates(rng, moves, -3) | _by_state("mu[y,{}]", [4, 2.5, 0]) | {"pi[S1]": 0.8}
    values |= _by_state("sigma[y,{}]", rng.uniform(0.5, 1.2, 3))
    case = _case(rng, table, values, states=3, transitions={"allowed": moves})
    own = rng.normal(0, 0.8, 100)[table["id"]]
    return case._replace(table=case.table.assign(y=case.table["y"] + own))


def rare_state(sequences: int, steps: int, entry: float, rng: Generator) -> Case:
    means = [0, 2, 4, 6, rng.choice([-3, 9])]
    values = _any_move(rng, 5) | _by_state("mu[y,{}]", means) | {"pi[S5]": 0.002}
    for k in ("S1", "S2", "S3", "S4"):
        values |= {f"alpha[{k}->S5]": entry, f"alpha[S5->{k}]": -1.5}
    return _case(rng, _grid(rng, sequences, steps), values, states=5)


def slopes_only(family: str, slopes: Sequence[float], rng: Generator) -> Case:
    values = _any_move(rng, len(slopes)) | _by_state("slope[y,{},x]", slopes)
    emissions = _regression(family, "x")
    return _case(
        rng, _grid(rng, 20, 25 * len(slopes)), values, states=len(slopes), emissions=emissions
    )


def trending(rng: Generator) -> Case:
    values = _any_move(rng, 4, -3) | _shuffled_means(rng, 4, 3)
    values |= _by_state("slope[y,{},trend]", rng.normal(60, 3, 4))
    emissions = _regression("gaussian", "trend")
    return _case(rng, _grid(rng, 5, 200), values, states=4, emissions=emissions)


def input_on_one_move(rng: Generator) -> Case:
    driven, *others = _moves(permutations(range(4), 2))
    values = _any_move(rng, 4, -2) | _shuffled_means(rng, 4, 2.5) | {f"beta[{driven},x]": 2}
    keys = {"transitions": {"inputs": ["x"]}, "fixed": {f"beta[{move},x]": 0 for move in others}}
    return _case(rng, _grid(rng, 50, 40), values, states=4, **keys)


def two_blocks(rng: Generator) -> Case:
    """Life courses: two chains of three stages, which both begin at the same level."""
    moves = _moves([*combinations(range(3), 2), *combinations(range(3, 6), 2)])
    table = _grid(rng, 150, 16).assign(y=lambda table: table["t"] % 6)
    values = _rates(rng, moves, -2.2) | _by_state("pi[{}]", [0.55, 0.02, 0.02, 0.37, 0.02, 0.02])
    usual = [0, *rng.permutation(5)[:2] + 1, 0, *rng.permutation(5)[:2] + 1]
    for k, level in enumerate(usual):
        shares = 0.65 * np.eye(6)[level] + 0.35 * rng.dirichlet(np.full(6, 0.7))
        values |= {f"p[y={i},S{k + 1}]": share for i, share in enumerate(shares)}
    keys = {"transitions": {"allowed": moves}, "emissions": {"y": "categorical"}}
    return _case(rng, table, values, states=6, **keys)


def fine_grid(rng: Generator) -> Case:
    """Daily steps, with a visit about every five months."""
    moves, table = _moves([(0, 1), (1, 0), (1, 2), (2, 1), (2, 3)]), _grid(rng, 30, 1_000)
    table["y"] = np.where(rng.random(len(table)) < 1 / 150, 1.0, np.nan)
    values = _rates(rng, moves, -6) | _shuffled_means(rng, 4, 3)
    keys = {"initial": {"allowed": ["S1"]}, "transitions": {"allowed": moves}}
    return _case(rng, table, values, states=4, **keys)


def wild_input(rng: Generator) -> Case:
    """One input is overwritten by a far value after the outputs are drawn."""
    values = _any_move(rng, 2, -2) | _shuffled_means(rng, 2, rng.uniform(3, 7))
    values |= {"beta[S1->S2,x]": 1.5, "beta[S2->S1,x]": rng.choice([-1, 1])}
    case = _case(rng, _grid(rng, 50, 20), values, states=2, transitions={"inputs": ["x"]})
    row = 20 * rng.integers(50) + rng.integers(1, 20)
    case.table.loc[row, "x"] = rng.choice([-1, 1]) * 10 ** rng.uniform(2, 6)
    return case


def large_and_close(rng: Generator) -> Case:
    """Large enough to be screened on a sample, which barely tells the labellings apart."""
    driven, *others = _moves(permutations(range(3), 2))
    values = _any_move(rng, 3) | _shuffled_means(rng, 3, 2) | {f"beta[{driven},x]": 0.2}
    keys = {"transitions": {"inputs": ["x"]}, "fixed": {f"beta[{move},x]": 0 for move in others}}
    return _case(rng, _grid(rng, 3_000, 30), values, states=3, **keys)


def unequal_states(rng: Generator) -> Case:
    values = _any_move(rng, 6, -2) | _by_state("mu[y,{}]", rng.uniform(1.5, 3.5, 6).cumsum())
    values |= _by_state("sigma[y,{}]", np.exp(rng.uniform(-1, 0.7, 6)))
    for k, shift in enumerate(rng.uniform(-1.5, 1, 6)):
        values |= {name: values[name] + shift for name in values if name.endswith(f">S{k + 1}]")}
    return _case(rng, _grid(rng, 40, 50), values, states=6)


def one_series_of_counts(rng: Generator) -> Case:
    values = _any_move(rng, 4, -3) | _by_state("lambda[y,{}]", [0.5, 3, 7, 13])
    return _case(rng, _grid(rng, 1, 600), values, states=4, emissions={"y": "poisson"})


def heavy_tails(rng: Generator) -> Case:
    values = _any_move(rng, 3) | _shuffled_means(rng, 3, 4)
    values |= _by_state("df[y,{}]", rng.choice([0.3, 1, 3], 3))
    return _case(rng, _grid(rng, 30, 40), values, states=3, emissions={"y": "student_t"})


def storm_without_departures(rng: Generator) -> Case:
    """The evacuation model without the output that marks the road."""
    storm = ie.simulate(households=100, seed=int(rng.integers(2**62)))
    outputs = storm.model.to_dict()["emissions"]
    model = storm.model.replace(emissions={n: outputs[n] for n in ("displacement", "comm")})
    return Case(storm.data, model, storm.parameters)


def steps_and_turns(rng: Generator) -> Case:
    """An animal's track: three gaits, of which the slowest often stands still."""
    values = _any_move(rng, 3, -2) | _by_state("mu[y,{}]", [0.1, 0.6, 3])
    values |= _by_state("shape[y,{}]", rng.uniform(0.7, 2.5, 3))
    values |= _by_state("zero[y,{}]", [0.2, 0.02, 0.002]) | _by_state("mu[turn,{}]", [3.1, 0, 0])
    values |= _by_state("kappa[turn,{}]", rng.permutation([0.3, 1, 4]))
    emissions = {"y": {"family": "gamma", "zeros": True}, "turn": "von_mises"}
    return _case(rng, _grid(rng, 6, 200).assign(turn=0.0), values, states=3, emissions=emissions)


def directions(rng: Generator) -> Case:
    """Three winds, each turned by an input in its own way."""
    means = np.angle(np.exp(1j * (rng.uniform(0, 7) + np.array([0, 1.5, 3.5]))))
    values = _any_move(rng, 3) | _by_state("mu[y,{}]", means)
    values |= _by_state("kappa[y,{}]", rng.uniform(1.5, 6, 3))
    values |= _by_state("slope[y,{},x]", rng.normal(0, 0.6, 3))
    emissions = _regression("von_mises", "x")
    return _case(rng, _grid(rng, 20, 50), values, states=3, emissions=emissions)


def uncentred_directions(rng: Generator) -> Case:
    """Two states whose angles follow an input far from 0, on the flat tail of the arctangent."""
    values = _any_move(rng, 2) | {"mu[y,S2]": 2} | _by_state("kappa[turn,{}]", [8, 8])
    values |= _by_state("mu[turn,{}]", rng.uniform(-3, 3, 2))
    values |= _by_state("slope[turn,{},x]", rng.choice([-1, 1], 2) * rng.uniform(0.2, 0.6, 2))
    table = _grid(rng, 20, 50).assign(turn=0.0, x=lambda table: 10 + 2.5 * table["x"])
    emissions = {"y": "gaussian", "turn": {"family": "von_mises", "inputs": ["x"]}}
    return _case(rng, table, values, states=2, emissions=emissions)


def steep_directions(rng: Generator) -> Case:
    """Two winds that an input swings almost round the circle, and no other output."""
    values = _any_move(rng, 2) | _by_state("kappa[y,{}]", rng.uniform(3, 8, 2))
    values |= _by_state("mu[y,{}]", rng.uniform(-3, 1) + np.array([0, 2]))
    values |= _by_state("slope[y,{},x]", rng.choice([-1, 1], 2) * rng.uniform(2, 8, 2))
    return _case(rng, _grid(rng, 20, 50), values, states=2, emissions=_regression("von_mises", "x"))


def proportions(rng: Generator) -> Case:
    values = _any_move(rng, 4) | _by_state("mu[y,{}]", [0.05, 0.4, 0.5, 0.9])
    values |= _by_state("precision[y,{}]", [20, *rng.permutation([4, 40]), 15])
    table = _grid(rng, 30, 40).assign(y=0.5)
    return _case(rng, table, values, states=4, emissions={"y": "beta"})


def successes(rng: Generator) -> Case:
    values = _any_move(rng, 4, -3) | _by_state("p[y,{}]", [0.05, 0.3, 0.6, 0.85])
    table = _grid(rng, 30, 40).assign(n=rng.integers(1, 15, 1_200))
    return _case(
        rng, table, values, states=4, emissions={"y": {"family": "binomial", "trials": "n"}}
    )


def grades(rng: Generator) -> Case:
    """Five ordered levels, of which the outer states hardly ever show the far end."""
    values = _any_move(rng, 3) | _by_state("slope[y,{},x]", rng.normal(0, 1, 3))
    for level, cut in enumerate([-3, -1, 1, 3]):
        values |= _by_state(f"cut[y={level},{{}}]", cut + np.array([3.5, 0, -3.5]))
    emissions = {"y": {"family": "ordinal", "levels": [*range(5)], "inputs": ["x"]}}
    return _case(rng, _grid(rng, 40, 30), values, states=3, emissions=emissions)


def correlations_only(rng: Generator) -> Case:
    values = _any_move(rng, 3, -3) | _by_state("rho[y:v,{}]", [0.85, -0.7, 0])
    values |= _by_state("rho[v:w,{}]", [0.3, 0.3, rng.choice([-0.8, 0.8])])
    table = _grid(rng, 10, 100).assign(v=1.0, w=np.where(rng.random(1_000) < 0.2, np.nan, 1))
    emissions = {"all": {"family": "multivariate_gaussian", "columns": ["y", "v", "w"]}}
    return _case(rng, table, values, states=3, emissions=emissions)


def counts_with_zeros(rng: Generator) -> Case:
    values = _any_move(rng, 3) | _by_state("lambda[y,{}]", [0.002, 0.008, 0.02])
    values |= _by_state("zero[y,{}]", rng.permutation([0.05, 0.3, 0.6]))
    table = _grid(rng, 30, 50).assign(seconds=rng.lognormal(6, 0.8, 1_500))
    emissions = {"y": {"family": "poisson", "zeros": True, "exposure": "seconds"}}
    return _case(rng, table, values, states=3, emissions=emissions)


def autoregressive(rng: Generator) -> Case:
    values = _any_move(rng, 3, -3) | _by_state("slope[y,{},lag(y)]", [0.9, 0.2, -0.6])
    values |= _by_state("mu[y,{}]", rng.normal(0, 0.5, 3))
    keys = {"emissions": _regression("gaussian", "lag(y)"), "initial": {"stationary": True}}
    return _case(rng, _grid(rng, 4, 250), values, states=3, **keys)


def few_known_states(rng: Generator) -> Case:
    """One row in a hundred is labelled, which is all that fixes the names of the states."""
    values, table = _any_move(rng, 4) | _shuffled_means(rng, 4, 2), _grid(rng, 40, 40)
    table["z"] = rng.choice(["S1", "S2", "S3|S1", ""], len(table), p=[0.003, 0.003, 0.004, 0.99])
    return _case(rng, table, values, states=4, known="z")


def ties_and_own_inputs(rng: Generator) -> Case:
    driven = _moves([(0, 1), (2, 3)])
    values = _any_move(rng, 4, -2) | _shuffled_means(rng, 4, 2.5) | {"beta[S1->S2,x]": 1.5}
    tied = [[f"beta[{move},x]" for move in driven], ["sigma[y,S1]", "sigma[y,S4]"]]
    keys = {"transitions": {"inputs_by_move": {move: ["x"] for move in driven}}, "tied": tied}
    values |= {"sigma[y,S1]": 0.6, "sigma[y,S2]": 1.4}
    return _case(rng, _grid(rng, 50, 40), values, states=4, **keys)


def quick_and_slow(classes: int, rng: Generator) -> Case:
    values = _shuffled_means(rng, 3, 2.5) | {"share[C1]": 0.55}
    for c in range(classes):
        own = _any_move(rng, 3, -1 - 1.2 * c)
        values |= {f"{name[:-1]},C{c + 1}]": value for name, value in own.items()}
    return _case(rng, _grid(rng, 96, 20), values, states=3, classes={"count": classes})


def movers_and_stayers(rng: Generator) -> Case:
    """A chain, whose second move never happens in one class."""
    moves = _moves(pairwise(range(3)))
    values = _shuffled_means(rng, 3, 2) | {"share[C2]": 0.3, "pi[S1]": 0.8, "pi[S2]": 0.15}
    values |= {"alpha[S1->S2]": -1.5, "alpha[S2->S3,C1]": -2}
    keys = {"classes": {"count": 2, "vary": ["alpha[S2->S3]"]}, "transitions": {"allowed": moves}}
    fixed = {"alpha[S2->S3,C2]": -np.inf}
    return _case(rng, _grid(rng, 96, 20), values, states=3, fixed=fixed, **keys)


def classes_of_means(rng: Generator) -> Case:
    """The classes' means overlap, so a class can pass for a state."""
    means = np.add.outer([0, rng.uniform(1, 3)], [0, 2.5])
    values = {f"mu[y,S{k + 1},C{c + 1}]": mean for (c, k), mean in np.ndenumerate(means)}
    values |= _any_move(rng, 2, -2) | {"share[C1]": 0.7}
    return _case(rng, _grid(rng, 64, 20), values, states=2, classes={"count": 2, "vary": ["mu"]})


def trait_on_moves(rng: Generator) -> Case:
    moves = _moves([(0, 1), (1, 2), (2, 0)])
    values = _any_move(rng, 3, -2) | _shuffled_means(rng, 3, 2.5)
    values |= {f"loading[{move}]": rng.choice([-1.0, 1.0]) for move in moves}
    return _case(rng, _grid(rng, 48, 25), values, states=3, random={"moves": moves})


def trait_on_an_output(rng: Generator) -> Case:
    """People differ by as much as the states do."""
    values = _any_move(rng, 2, -2) | {"mu[y,S2]": 2.5, "loading[y]": 1.2}
    return _case(rng, _grid(rng, 64, 12), values, states=2, random={"outputs": ["y"]})


def trait_on_a_precise_output(gap: float, rng: Generator) -> Case:
    """A sequence that keeps to one state may have a peak for each."""
    values = _any_move(rng, 3) | _shuffled_means(rng, 3, gap) | {"loading[y]": 1.5}
    values |= _by_state("sigma[y,{}]", [0.15] * 3)
    return _case(rng, _grid(rng, 32, 20), values, states=3, random={"outputs": ["y"]})


def trait_on_long_sequences(rng: Generator) -> Case:
    values = _any_move(rng, 2) | {"mu[y,S2]": 2, "loading[y]": 1.5}
    values |= {"loading[S1->S2]": rng.choice([-0.7, 0.7])}
    trait = {"moves": ["S1->S2"], "outputs": ["y"]}
    return _case(rng, _grid(rng, 8, 600), values, states=2, random=trait)


def state_with_a_memory(rng: Generator) -> Case:
    """Only the time spent in it tells which state has the memory."""
    values = _any_move(rng, 3, -2.5) | _shuffled_means(rng, 3, 2)
    values |= {"alpha[S2->S3]": -4, "beta[S2->S3,dwell]": 0.6}
    moves = {"dwell": {"S2": 8}, "inputs_by_move": {"S2->S3": ["dwell"]}}
    return _case(rng, _grid(rng, 48, 30), values, states=3, transitions=moves)


def irregular_visits(ordered: bool, rng: Generator) -> Case:
    """Intervals and rates that each span two orders of magnitude."""
    moves = _moves(
        pairwise(range(4)) if ordered else [(0, 1), (1, 0), (1, 2), (2, 1), (2, 3), (3, 0)]
    )
    values = {f"alpha[{move}]": rng.uniform(-3.5, 0) for move in moves}
    values |= _shuffled_means(rng, 4, 2.5)
    table = _grid(rng, 128, 10).assign(t=rng.lognormal(0, 1.2, 1_280).cumsum())
    return _case(
        rng, table, values, states=4, transitions={"allowed": moves, "clock": "continuous"}
    )


def _sampled(rng: Generator, table: pd.DataFrame, values: Values, **keys: Any) -> Case:
    """A case whose random effects are drawn too, and are part of its truth."""
    model = ie.Model(id="id", time="t", **keys)
    table = table.assign(group=table["id"] // 2)
    chosen = ie.FitParameters.from_values(model, values, ie.make_panel(table, model).coding)
    return drawn_case(rng, table, model, with_new_levels(chosen, rng).to_dict())


def groups_on_moves(rng: Generator) -> Case:
    moves = _moves(permutations(range(3), 2))
    values = _any_move(rng, 3, -2) | _shuffled_means(rng, 3, 2)
    values |= {f"sd[{move},random(group)]": 1.0 for move in moves}
    keys = {"transitions": {"inputs": ["random(group)"]}, "emissions": {"y": "gaussian"}}
    return _sampled(rng, _grid(rng, 30, 80), values, states=3, **keys)


def groups_on_an_output(shared: bool, sd: float, rng: Generator) -> Case:
    """The groups differ by more than the states if they share an effect, and else by less."""
    values = _any_move(rng, 3, -2) | _shuffled_means(rng, 3, 3)
    values |= _by_state("sd[y,{},random(group)]", [sd] * 3)
    emissions = _regression("gaussian", "random(group)")
    emissions["y"]["shared"] = ["random(group)"] if shared else []
    return _sampled(rng, _grid(rng, 30, 80), values, states=3, emissions=emissions)


def random_slopes(rng: Generator) -> Case:
    """Mice that attend to the stimulus in one state, and hardly in the other."""
    values = _any_move(rng, 2, -3) | _by_state("slope[y,{},x]", [0.3, 3])
    values |= _by_state("sd[y,{},x:random(group)]", [0.2, 0.8])
    values |= _by_state("sd[y,{},random(group)]", [0.5, 0.5])
    emissions = _regression("bernoulli", "x", "random(group)", "x:random(group)")
    return _sampled(rng, _grid(rng, 24, 200), values, states=2, emissions=emissions)


def smooth_on_an_output(rng: Generator) -> Case:
    """Each state's mean swings with the hour, by more than the states differ."""
    values = _any_move(rng, 3, -2.5) | _shuffled_means(rng, 3, 3)
    common = rng.normal(0, 4, 8)
    for state in ("S1", "S2", "S3"):
        bends = common + rng.normal(0, 0.7, 8)
        values |= {f"slope[y,{state},smooth(t, 24).{i}]": b for i, b in enumerate(bends, 1)}
        values[f"sd[y,{state},smooth(t, 24)]"] = 4.0
    emissions = _regression("gaussian", "smooth(t, 24)")
    return _sampled(rng, _grid(rng, 16, 120), values, states=3, emissions=emissions)


def weibull_and_cauchy(rng: Generator) -> Case:
    values = _any_move(rng, 3) | _by_state("scale[y,{}]", [0.3, 1, 3])
    values |= _by_state("shape[y,{}]", rng.uniform(1.2, 3, 3))
    values |= _by_state("rho[turn,{}]", rng.permutation([0.1, 0.5, 0.8]))
    values |= _by_state("mu[turn,{}]", rng.permutation([0, 0, np.pi]))
    emissions = {"y": "weibull", "turn": "wrapped_cauchy"}
    table = _grid(rng, 4, 400).assign(turn=0.0)
    return _case(rng, table, values, states=3, emissions=emissions)


def hurdle_counts(rng: Generator) -> Case:
    values = _any_move(rng, 3) | _by_state("mu[y,{}]", rng.permutation([1, 5, 15]))
    values |= _by_state("zero[y,{}]", [0.7, 0.3, 0.1]) | _by_state("dispersion[y,{}]", [0.2] * 3)
    y = {"family": "negative_binomial", "zeros": "hurdle", "shared": ["dispersion"]}
    return _case(rng, _grid(rng, 40, 50), values, states=3, emissions={"y": y})


def changing_spread(rng: Generator) -> Case:
    values = _any_move(rng, 3) | _shuffled_means(rng, 3, 2)
    values |= _by_state("scale_slope[y,{},x]", rng.permutation([-0.5, 0, 0.5]))
    y = {"family": "gaussian", "scale_inputs": ["x"]}
    return _case(rng, _grid(rng, 30, 60), values, states=3, emissions={"y": y})


DESIGNS: dict[str, Callable[[Generator], Case]] = {
    "Left to right, 4 states": partial(left_to_right, 4, 1.5),
    "Left to right, 6 states": partial(left_to_right, 6, 1.2),
    "Upward only": upward_only,
    "Three in a row, people differ": declining,
    "A rare state at the edge": partial(rare_state, 40, 50, -5),
    "Slopes only, Gaussian": partial(slopes_only, "gaussian", (-1, 0, 1)),
    "Slopes only, Poisson": partial(slopes_only, "poisson", (-0.7, 0, 0.7)),
    "Slopes only, Bernoulli": partial(slopes_only, "bernoulli", (-3, 3)),
    "A trending input": trending,
    "An input on one move": input_on_one_move,
    "Two blocks": two_blocks,
    "A fine grid, 99% missing": fine_grid,
    "One wild input": wild_input,
    "Sampled, close labellings": large_and_close,
    "Sampled, a rarer state": partial(rare_state, 160, 200, -6.5),
    "Six unequal states": unequal_states,
    "One series of counts": one_series_of_counts,
    "Heavy tails": heavy_tails,
    "The storm without departures": storm_without_departures,
    "Steps with zeros, and turns": steps_and_turns,
    "Directions with slopes": directions,
    "Proportions": proportions,
    "Successes in trials": successes,
    "Ordered grades": grades,
    "Correlations only": correlations_only,
    "Counts with zeros and exposure": counts_with_zeros,
    "Autoregressive, stationary": autoregressive,
    "A few known states": few_known_states,
    "Ties, and inputs by move": ties_and_own_inputs,
    "Directions, an input far from 0": uncentred_directions,
    "Directions, steep slopes": steep_directions,
    "Two classes, quick and slow": partial(quick_and_slow, 2),
    "Three classes": partial(quick_and_slow, 3),
    "Movers and stayers": movers_and_stayers,
    "Classes that differ in their means": classes_of_means,
    "A trait on three moves": trait_on_moves,
    "A trait on an output": trait_on_an_output,
    "A state with a memory": state_with_a_memory,
    "Irregular visits, in order": partial(irregular_visits, True),
    "Irregular visits, with returns": partial(irregular_visits, False),
    "Random effects on every move": groups_on_moves,
    "Random effects on each state's mean": partial(groups_on_an_output, False, 0.7),
    "Groups that differ more than the states": partial(groups_on_an_output, True, 5.0),
    "Random slopes, Bernoulli": random_slopes,
    "A smooth that outweighs the states": smooth_on_an_output,
    "Weibull steps, wrapped Cauchy turns": weibull_and_cauchy,
    "Hurdle counts, a shared dispersion": hurdle_counts,
    "A spread that follows an input": changing_spread,
    "A trait on a precise output": partial(trait_on_a_precise_output, 3),
    "A trait far wider than the states' gaps": partial(trait_on_a_precise_output, 0.6),
    "A trait on long sequences": trait_on_long_sequences,
}
