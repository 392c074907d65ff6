"""A check keeps its power as its fault grows, invents no fault, and says what it could not test."""

import numpy as np
import pandas as pd
import pytest
from _faults import MODEL, faulty, fitted
from scipy import stats

import iohmm_evac as ie
from studies import power


@pytest.mark.parametrize(("check", "place"), power.FAULTS)
def test_a_fault_that_explains_nine_tenths_is_found(check, place):
    assert power.replication(check, place, 0.9, False, np.random.default_rng(0))["specification"]


@pytest.mark.parametrize("slope", [0.3, 1, 3, 30])
def test_so_it_is_in_one_long_sequence(slope):
    x, noise = np.random.default_rng(0).normal(size=(2, 600))
    table = pd.DataFrame({"x": x, "y": slope * x + noise})
    fit = ie.fit(table, ie.Model(1, emissions={"y": "gaussian"}), starts=1)
    found = ie.diagnose_specification(fit, table, candidates=["x"])
    assert found.flagged == ["candidates"]
    assert "heterogeneity: there is only one sequence." in found.not_tested


def test_one_sequence_is_advised_no_trait():
    table = pd.DataFrame({"y": np.random.default_rng(0).normal(size=300).cumsum()})
    text = str(
        ie.diagnose_residuals(ie.fit(table, ie.Model(1, emissions={"y": "gaussian"})), table)
    )
    assert "`memory`" in text and "trait" not in text


def test_a_term_that_the_model_has_is_not_blamed_on_the_data():
    table = faulty(people=100)
    model = MODEL.replace(transitions={"inputs": ["x", "spline(t, 2)"]})
    found = ie.diagnose_specification(fitted(table, model), table, group="county")
    assert "time: for t, the model has it already." in found.not_tested
    assert "peers in the same 'county'" in str(found)


def test_a_test_that_cannot_be_computed_is_no_pass():
    table = faulty(people=90).assign(kind=lambda t: (t["t"] % 9).map(str).radd("k"))
    found = ie.check(
        fitted(table, cluster="county"), table, candidates=["kind"], replications=2, workers=1
    )
    assert "candidates: for kind, there are too few clusters" in str(found.specification)
    assert "left-out column: for kind, there are too few clusters" in "".join(found.not_tested)
    assert found.study.verdicts == () and found.study.passed is None
    assert "No verdict" in str(found.study) and "FAIL" not in str(found.study)


def test_angles_are_checked_alike_wherever_the_circle_is_cut():
    rng, model = np.random.default_rng(0), ie.Model(1, emissions={"a": "von_mises"})
    right, wrong = rng.vonmises(0, 1, 1_000), np.angle(np.exp(0.4j * rng.standard_cauchy(1_000)))
    right[:4] = np.pi

    def checks(angles):
        table = pd.DataFrame({"a": angles})
        return ie.diagnose_residuals(ie.fit(table, model), table, simulations=1).checks

    assert not checks(right)["flagged"].any() and checks(wrong)["flagged"].any()
    turned = checks((right + 1) % (2 * np.pi))
    np.testing.assert_allclose(turned["p_value"], checks(right)["p_value"], atol=1e-3)


def test_the_order_of_categories_plays_no_part():
    codes = np.random.default_rng(0).integers(3, size=400).repeat(2)
    model, found = ie.Model(1, emissions={"y": "categorical"}), []
    for names in ("abc", "cab"):
        table = pd.DataFrame({"y": np.array([*names])[codes]})
        checks = ie.diagnose_residuals(ie.fit(table, model), table, simulations=1).checks
        found.append(checks.set_index("check"))
    assert found[0]["flagged"][["shares", "autocorrelation"]].tolist() == [False, True]
    assert list(found[0].index) == ["shares", "autocorrelation", "drift"]
    np.testing.assert_allclose(found[0]["p_value"], found[1]["p_value"], atol=1e-5)


def test_a_joint_wald_test_of_cluster_means_is_hotellings():
    values = np.random.default_rng(0).normal(0.1, size=(12, 5, 4))
    table = pd.DataFrame(values.reshape(60, 4), columns=[*"abcd"]).assign(id=np.arange(60) // 5)
    model = ie.Model(1, id="id", emissions=dict.fromkeys("abcd", "gaussian"))
    test = ie.wald_test(
        ie.fit(table, model, se="sandwich", starts=1), [f"mu[{y},S1]" for y in "abcd"]
    )
    means = values.mean(axis=1)
    squared = 12 * means.mean(axis=0) @ np.linalg.solve(np.cov(means.T), means.mean(axis=0))
    assert test.p_value == pytest.approx(stats.f.sf(squared * 8 / (4 * 11), 4, 8), rel=1e-3)


def test_a_joint_wald_test_allows_for_clusters_with_much_say(tmp_path):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(15, 5)).repeat(6, axis=0) + rng.normal(size=(90, 5))
    table = pd.DataFrame(values, columns=[*"abcdy"]).assign(id=np.arange(90), g=np.arange(90) // 6)
    model = ie.Model(1, id="id", emissions={"y": {"family": "gaussian", "inputs": [*"abcd"]}})
    ie.save_fit(ie.fit(table, model, cluster="g", starts=1), tmp_path)
    test = ie.wald_test(ie.load_fit(tmp_path), [f"slope[y,S1,{x}]" for x in "abcd"])

    def slopes(rows):
        return np.linalg.lstsq(np.c_[rows[:, :4], np.ones(len(rows))], rows[:, 4])[0][:4]

    without = np.array([slopes(values[table["g"] != g]) for g in range(15)])
    squared = slopes(values) @ np.linalg.solve(14 * np.cov(without.T, ddof=0), slopes(values))
    assert test.statistic == pytest.approx(squared, rel=1e-3)


def test_select_names_what_stands_in_its_way():
    model = ie.Model(2, emissions={"y": "gaussian"}, tied=[["sigma[y,S1]", "sigma[y,S2]"]])
    with pytest.raises(ie.InputError, match=r"the model has tied\."):
        ie.select(faulty(people=5), model, [2, 3])


@pytest.mark.parametrize(
    "term", ["spline(x, 100000000)", "spline(x, 0)", "ns(x, 5000)", "cycle(x, 0)", "lag(x, 1000)"]
)
def test_a_refused_term_is_not_told_to_write_itself(term):
    with pytest.raises(ie.InputError, match="from 1 to 999"):
        ie.make_panel(faulty(people=5), MODEL.replace(transitions={"inputs": [term]}))
