"""The compiled path must give what the plain recursions give."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from _panels import EVERYTHING, everything
from hypothesis import given
from hypothesis import strategies as st

import iohmm_evac as ie
from iohmm_evac.likelihood import blocks
from iohmm_evac.likelihood.blocks import pack
from iohmm_evac.likelihood.e_step import by_rows, by_strips, path_by_strips, smooth, sweep
from iohmm_evac.likelihood.likelihood import Likelihood
from iohmm_evac.likelihood.posterior import state_probabilities, viterbi_states
from iohmm_evac.model.parameters import Layout
from iohmm_evac.parallel.executor import using_threads
from iohmm_evac.testing.examples import random_example
from iohmm_evac.testing.recursions import best_path, chains, forward_backward


@given(
    seed=st.integers(0, 10**6),
    states=st.integers(1, 6),
    lengths=st.lists(st.integers(1, 25), min_size=1, max_size=20),
    steepness=st.sampled_from([1, 30, 1000]),
    outlier=st.sampled_from([0, 40, 400]),
)
def test_agreement_on_hard_random_models(seed, states, lengths, steepness, outlier):
    rng = np.random.default_rng(seed)
    parameters, panel = random_example(rng, states, (6, *lengths))
    vector = parameters.vector.copy()
    vector[parameters.layout.transitions.span] *= steepness
    parameters = ie.FitParameters(parameters.layout, vector)
    wild = panel.outputs["gaussian"] + outlier * (rng.random(panel.n_rows) < 0.05)
    panel = replace(panel, outputs=panel.outputs | {"gaussian": wild})

    sequences = chains(parameters, panel)
    plain = [forward_backward(chain) for chain in sequences]
    gamma = np.vstack([result.gamma for result in plain])
    path = np.concatenate([best_path(chain) for chain in sequences])
    likelihood = Likelihood(parameters.layout, panel)
    x = likelihood.coordinates.to_standard(parameters)
    expected = panel.weights @ [result.log_likelihood for result in plain]
    assert likelihood.evaluate(x).log_likelihood == pytest.approx(expected, rel=1e-9)
    for block in pack(parameters.layout, panel).blocks:
        work = likelihood.factors(x), True, "exact", block
        for sums in by_rows(*work, sweep(likelihood.factors(x), block)), by_strips(*work)[0]:
            by_lane = [plain[i].log_likelihood for i in block.sequences] @ block.weights
            assert sums.log_likelihood == pytest.approx(by_lane, rel=1e-9)
            occupancy = block.row_weights @ gamma[block.rows]
            np.testing.assert_allclose(sums.occupancy, occupancy, atol=1e-8)
        np.testing.assert_array_equal(
            path_by_strips(likelihood.factors(x), block), path[block.rows]
        )
        tuned = smooth(likelihood.factors(x), block).gamma / block.row_weights
        np.testing.assert_allclose(tuned.T, gamma[block.rows], atol=1e-9, rtol=0)
    np.testing.assert_allclose(
        state_probabilities(parameters, panel, "smoothed"), gamma, atol=1e-9, rtol=0
    )
    np.testing.assert_array_equal(viterbi_states(parameters, panel), path)


def test_blocks_and_threads_change_nothing(monkeypatch):
    parameters, panel = random_example(np.random.default_rng(0), 3, (90, *range(1, 40)))

    def derivatives(threads):
        likelihood = Likelihood(parameters.layout, replace(panel))
        with using_threads(threads):
            return likelihood.information(
                likelihood.coordinates.to_standard(parameters), with_scores=True
            )

    whole = derivatives(1)
    monkeypatch.setattr(blocks, "BLOCK_CELLS", 500)
    one, three = derivatives(1), derivatives(3)
    assert np.array_equal(one.observed, three.observed)
    np.testing.assert_allclose(one.observed, whole.observed, atol=1e-9)
    np.testing.assert_allclose(one.scores, whole.scores, atol=1e-9)


def test_scores_and_information_with_every_feature_match_finite_differences():
    panel = ie.make_panel(everything(30), EVERYTHING)
    parameters = ie.FitParameters.from_values(EVERYTHING, EVERYTHING.start, panel.coding)
    likelihood, rng = Likelihood(parameters.layout, panel), np.random.default_rng(0)
    space = likelihood.constraints
    x = space.project(
        likelihood.coordinates.to_standard(parameters)
        + space.basis @ rng.normal(0, 0.3, space.basis.shape[1])
    )
    exact, tangent = likelihood.information(x, with_scores=True), space.tangent(x)
    observed = tangent.T @ space.curvature(x, exact.complete.gradient, exact.observed) @ tangent

    def at(point):
        result = likelihood.evaluate(point := space.project(point))
        return np.append(result.log_likelihood, result.gradient @ space.tangent(point))

    slopes = (
        np.array([at(x + step) - at(x - step) for step in 1e-5 * space.basis.toarray().T]) / 2e-5
    )
    np.testing.assert_allclose(exact.scores.sum(axis=0) @ tangent, slopes[:, 0], atol=1e-5)
    np.testing.assert_allclose(observed, -slopes[:, 1:], atol=1e-5)


def test_a_large_new_panel_has_the_paths_that_it_has_once_packed():
    panel = ie.make_panel(everything(8_000), model := EVERYTHING.replace(fixed={}))
    parameters = ie.FitParameters.from_values(model, model.start, panel.coding)
    vector = parameters.vector + np.random.default_rng(0).normal(0, 0.3, len(parameters.vector))
    parameters = ie.FitParameters(parameters.layout, parameters.layout.assign(vector, {}))
    before, in_passing = len(panel.cache), viterbi_states(parameters, panel)
    assert len(panel.cache) == before
    pack(parameters.layout, panel)
    np.testing.assert_array_equal(in_passing, viterbi_states(parameters, panel))


@pytest.mark.full
def test_no_kernel_leaves_its_arrays(tmp_path):
    code = "import iohmm_evac as ie; s = ie.simulate(households=70); ie.fit(s.data, s.model)"
    checked = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", code], env=checked, check=True)


@pytest.mark.parametrize(
    "keys", [{}, {"classes": {"count": 2}}, {"fixed": {"alpha[S2->S1]": -np.inf}}]
)
@pytest.mark.parametrize("log_rate", [-8, -1, 6])  # the last is too large for the series
def test_a_continuous_clocks_strips_agree_with_its_matrices(keys, log_rate):
    rng = np.random.default_rng(0)
    moves = {"clock": "continuous", "inputs": ["x"], "allowed": ["S1->S2", "S2->S1", "S2->S3"]}
    model = ie.Model(
        3, id="id", time="t", weights="w", transitions=moves, emissions={"y": "gaussian"}, **keys
    )
    ids = np.arange(40).repeat(rng.integers(1, 12, 40))
    table = pd.DataFrame(rng.normal(size=(len(ids), 2)), columns=["x", "y"])
    table = table.assign(id=ids, t=rng.uniform(0.1, 2, len(ids)).cumsum(), w=1 + ids % 3)
    likelihood = Likelihood(Layout(model, (panel := ie.make_panel(table, model)).coding), panel)
    x = rng.normal(0, 0.3, likelihood.layout.size)
    x[likelihood.layout.transitions.intercepts] += log_rate
    factors = likelihood.factors(likelihood.coordinates.with_values(x, {}))
    (block,) = likelihood.executor
    fast, posterior = by_strips(factors, False, "step", block)
    slow = by_rows(factors, False, "step", block, sweep(factors, block))
    assert bool(posterior.xi.size) == (log_rate == 6)  # which shows who did the work
    assert fast.log_likelihood == pytest.approx(slow.log_likelihood, rel=1e-11)
    for key, expected in slow.derivatives.items():
        np.testing.assert_allclose(fast.derivatives[key].gradient, expected.gradient, atol=1e-7)
        np.testing.assert_allclose(fast.derivatives[key].matrix(), expected.matrix(), atol=1e-6)
    for curvature in ("none", "step"):  # the blocks of one pass may go different ways
        fast = by_strips(factors, False, curvature, block)[0]
        slow = by_rows(factors, False, curvature, block, sweep(factors, block))
        both, one = (sums.derivatives["transitions"] for sums in (fast + slow, slow))
        np.testing.assert_allclose(both.matrix(), 2 * one.matrix(), atol=1e-6)


@pytest.mark.parametrize(("gap", "leaving"), [(3, -3), (0.15, -7)])  # the second never forgets
def test_a_long_sequence_ends_at_its_own_maximum_whether_or_not_its_pieces_are_exact(gap, leaving):
    model = ie.Model(2, id="id", emissions={"y": "gaussian"})
    values = {"mu[y,S2]": gap, "alpha[S1->S2]": leaving, "alpha[S2->S1]": leaving}
    truth = ie.FitParameters.from_values(model, values)
    table = ie.sample(truth, pd.DataFrame({"id": np.repeat([0, 1, 2], [70_000, 1_500, 3])}))
    fit = ie.fit(table, model, se="none")
    again = ie.fit(table, model, se="none", start_from=fit)
    assert fit.log_likelihood == pytest.approx(
        ie.score(fit, table)["log_likelihood"].sum(), abs=1e-6
    )
    assert fit.converged and fit.log_likelihood > again.log_likelihood - 1e-3
