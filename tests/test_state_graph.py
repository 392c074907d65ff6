"""The core works on any state graph, and with any executor."""

import copy
import pickle
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from _panels import SWITCH, switching
from scipy import sparse, special, stats

import iohmm_evac as ie
from iohmm_evac.inference import blocks
from iohmm_evac.inference.em import climb
from iohmm_evac.inference.executor import Executor
from iohmm_evac.inference.likelihood import Likelihood
from iohmm_evac.inference.posterior import sampled_states, state_probabilities, viterbi_states
from iohmm_evac.inference.totals import occupancy
from iohmm_evac.kernels.edges import Edges
from iohmm_evac.model.examples import random_example
from iohmm_evac.model.graph import unfold
from iohmm_evac.model.sampling import sample_with_states


def on_graph(parameters, graph):
    layout = copy.copy(parameters.layout)
    layout.graph = graph
    return ie.FitParameters(layout, parameters.vector)


def counting_time(layout):
    """Each state has a first step and a later one, so no first step is followed by itself."""
    count = layout.model.n_states
    targets = [[count + k, *others] for k, *others in layout.transitions.targets] * 2
    labels = np.tile(np.arange(count), 2)
    return unfold(layout.components, labels, Edges.of(targets), barred=range(count, 2 * count))


def two_classes(layout):
    count, own = layout.model.n_states, layout.transitions.targets
    targets = [*own, *([j + count for j in ends] for ends in own)]
    return unfold(layout.components, np.tile(np.arange(count), 2), Edges.of(targets))


def answers(parameters, panel):
    likelihood = Likelihood(parameters.layout, panel)
    x = likelihood.coordinates.to_standard(parameters)
    observed, complete, scores = likelihood.information(x, with_scores=True)
    return {
        "log-likelihood": complete.log_likelihood,
        "gradient": complete.gradient,
        "rows in each state": complete.occupancy,
        "information": observed,
        "scores": scores,
        "counts": np.vstack(likelihood.expected_counts(x)),
        "smoothed": state_probabilities(parameters, panel, "smoothed"),
        "predicted": state_probabilities(parameters, panel, "predicted"),
        "viterbi": viterbi_states(parameters, panel),
        "occupancy": occupancy(parameters, panel, panel.steps),
    }


@pytest.mark.parametrize("larger", [counting_time, two_classes])
@pytest.mark.parametrize("seed", range(3))
def test_a_graph_that_only_copies_gives_the_plain_answers(larger, seed):
    parameters, panel = random_example(np.random.default_rng(seed), lengths=(12, 1, 7, 9))
    unfolded = on_graph(parameters, larger(parameters.layout))
    found = answers(unfolded, panel)
    for name, expected in answers(parameters, panel).items():
        np.testing.assert_allclose(found[name], expected, atol=1e-8, err_msg=name)
    drawn = np.eye(3)[sampled_states(unfolded, panel, np.random.default_rng(0), 2_000)]
    np.testing.assert_allclose(drawn.mean(axis=1), found["smoothed"], atol=4.5 * 0.5 / 2_000**0.5)


def test_a_larger_graph_samples_and_climbs_as_the_plain_one_does():
    start = ie.FitParameters.from_values(SWITCH, {"mu[y,S2]": 2, "alpha[S1->S2]": -1})
    panel = ie.make_panel(switching(gap=3), SWITCH)
    unfolded, ends = on_graph(start, counting_time(start.layout)), []
    for parameters in (start, unfolded):
        likelihood = Likelihood(parameters.layout, panel)
        run = climb(likelihood, likelihood.coordinates.to_standard(parameters), 1e-11)
        ends.append(likelihood.coordinates.to_user(run.x).vector)
    np.testing.assert_allclose(*ends, atol=1e-5)

    sample, states = sample_with_states(unfolded, panel, np.random.default_rng(0))
    expected = occupancy(start, panel, np.zeros(panel.n_rows, int))[0, 1]
    assert abs(states.mean() - expected) < 4 * 0.5 / panel.n_sequences**0.5
    assert abs(np.std(sample.outputs["y"] - 2 * states) - 1) < 4 / (2 * panel.n_rows) ** 0.5


def test_any_jacobian_agrees_with_a_sum_over_every_path():
    rng, panel = np.random.default_rng(0), ie.make_panel(switching(3, 4, gap=1), SWITCH)
    plain = ie.FitParameters.from_values(SWITCH, {})
    graph = counting_time(plain.layout)
    mixed = graph.jacobian + sparse.random_array(
        graph.jacobian.shape, density=0.2, random_state=rng
    )
    graph = replace(graph, jacobian=sparse.csr_array(mixed))
    likelihood = Likelihood(on_graph(plain, graph).layout, panel)
    u, y = panel.inputs["x"], panel.outputs["y"]
    u = (u - u[panel.steps > 0].mean()) / u[panel.steps > 0].std()

    def by_paths(x):
        first, moves, (outputs,) = graph.coefficients(x)
        mu, sigma = y.mean() + y.std() * outputs[::2, 0], y.std() * np.exp(outputs[1::2, 0])
        z, total = np.array(list(product(range(4), repeat=4))), 0
        for rows in np.arange(12).reshape(3, 4):
            logits = np.full((4, 4, 4), -np.inf)
            for k, (stay, leave) in enumerate([(2, 1), (3, 0)] * 2):
                logits[:, k, stay], logits[:, k, leave] = 0, moves[k, 0] + moves[k, 1] * u[rows]
            logs = special.log_softmax(logits, axis=2)[[1, 2, 3], z[:, :-1], z[:, 1:]].sum(axis=1)
            logs += stats.norm.logpdf(y[rows], mu[z], sigma[z]).sum(axis=1)
            total += special.logsumexp(logs + special.log_softmax(first[:, 0])[z[:, 0]])
        return total

    x = rng.normal(0, 0.5, plain.layout.size)
    found, nudges = likelihood.information(x, with_scores=True), 1e-5 * np.eye(len(x))
    assert found.complete.log_likelihood == pytest.approx(by_paths(x), rel=1e-12)
    gradient = [(by_paths(x + h) - by_paths(x - h)) / 2e-5 for h in nudges]
    np.testing.assert_allclose(found.complete.gradient, gradient, atol=1e-6)
    np.testing.assert_allclose(found.scores.sum(axis=0), gradient, atol=1e-6)
    falls = [
        likelihood.evaluate(x - h).gradient - likelihood.evaluate(x + h).gradient for h in nudges
    ]
    np.testing.assert_allclose(found.observed, np.divide(falls, 2e-5), atol=1e-6)


class ByCopy(Executor):
    """Shares no memory with its caller, as a cluster would not, and works from last to first."""

    def __init__(self, blocks):
        self.blocks = pickle.dumps(blocks)

    def map(self, task):
        task = pickle.loads(pickle.dumps(task))
        results = [pickle.dumps(task(block)) for block in pickle.loads(self.blocks)[::-1]]
        return map(pickle.loads, results[::-1])


def test_another_executor_gives_the_same_digits(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_CELLS", 500)
    parameters, panel = random_example(np.random.default_rng(0), 3, (90, *range(1, 40)))
    here, there = Likelihood(parameters.layout, panel), Likelihood(parameters.layout, panel, ByCopy)
    x = here.coordinates.to_standard(parameters)
    ours, theirs = (own.information(x, with_scores=True) for own in (here, there))
    assert len(pickle.loads(there.executor.blocks)) > 5
    assert np.array_equal(ours.observed, theirs.observed)
    assert np.array_equal(ours.scores, theirs.scores)
    assert climb(here, x, 0, 3).objectives == climb(there, x, 0, 3).objectives
