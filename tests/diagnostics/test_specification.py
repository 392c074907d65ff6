"""The specification checks give the known statistics, keep their level, and find each fault."""

import tomllib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from _faults import MODEL, faulty, fitted
from numpy.testing import assert_allclose
from scipy import stats

import iohmm_evac as ie
from iohmm_evac import report
from iohmm_evac.diagnostics.checks import CHECKS, Dwell
from iohmm_evac.diagnostics.score_tests import piece_scores, widen, with_terms
from iohmm_evac.diagnostics.specification import open_case
from iohmm_evac.likelihood.likelihood import Likelihood
from iohmm_evac.likelihood.posterior import histories, row_log_likelihoods
from studies.richer_models import CASES


def diagnosed(table, model=MODEL, group="county", **options):
    fit = fitted(table, model, **options)
    return ie.diagnose_specification(fit, table, group=group, candidates=["other"])


def p_of(found, subject="other", places="off->on"):
    return found.tests.query("subject == @subject and places == @places")["p_value"].iloc[0]


def merged(model, lines):
    content = model.to_dict()
    for name, table in tomllib.loads(lines).items():
        if name == "emissions":
            table = {key: content[name][key] | own for key, own in table.items()}
        content[name] = content.get(name, {}) | table if isinstance(table, dict) else table
    return ie.Model(**content)


@pytest.mark.parametrize("design", ["plain", "weights", "clusters"])
def test_with_visible_states_it_is_the_score_test_of_a_logistic_regression(design):
    table = faulty(gap=40, people=600).assign(w=lambda t: 1 + t["id"] % 4 * (design == "weights"))
    table["other"] += table["x"]  # so that the old slope can do part of its work
    model = MODEL.replace(weights="w" if design == "weights" else None, start={"mu[y,on]": 40})
    unit = "county" if design == "clusters" else "id"
    found = diagnosed(table, model, cluster="county" if design == "clusters" else None)

    rows = table[table.groupby("id")["z"].shift() == 0]
    x, w = sm.add_constant(rows[["x"]]).to_numpy(), rows["w"].to_numpy() / table["w"].mean()
    p = sm.GLM(rows["z"], x, sm.families.Binomial(), var_weights=w).fit().mu
    left = sm.WLS(rows["other"], x, weights=w * p * (1 - p)).fit().resid
    scores = (w * left * (rows["z"] - p)).groupby(rows[unit]).sum()
    by_model = stats.chi2.sf(scores.sum() ** 2 / (w * p * (1 - p) * left**2).sum(), 1)
    by_spread = stats.ttest_1samp(scores.reindex(table[unit].unique(), fill_value=0), 0).pvalue
    assert p_of(found) == pytest.approx(max(by_model, by_spread), rel=2e-3)


def test_copies_within_a_cluster_add_no_evidence():
    table = faulty("candidates", people=120, steps=8)
    copies = pd.concat(
        [table.assign(id=table["id"] + 1_000 * i, one=table["id"]) for i in range(6)]
    )
    once, naive = p_of(diagnosed(table)), p_of(diagnosed(copies))
    assert naive < once**3 and 0.2 < p_of(diagnosed(copies, cluster="one")) / once <= 1.01


def test_sequences_of_weight_0_and_the_scale_of_the_weights_change_nothing():
    sound, other = faulty(people=150), faulty("time", people=150, seed=1).eval("id = id + 150")
    both = pd.concat([sound.assign(w=700.0), other.assign(w=0.0)])
    tests = diagnosed(both, MODEL.replace(weights="w")).tests, diagnosed(sound).tests
    assert_allclose(*(own.sort_values([*own.columns[:4]])["p_value"] for own in tests), rtol=5e-3)


def test_the_expected_age_has_the_score_of_the_model_with_dwell():
    table = faulty("dwell", people=100, steps=8, gap=1.5)
    fit, panel = fitted(table, tolerance=1e-11), ie.make_panel(table, MODEL)
    off = next(Dwell().alternatives(open_case(fit, panel, None), histories(fit.parameters, panel)))
    wider = widen(fit.parameters, panel, [off.addition])
    timed = with_terms(MODEL, {(0, 1): ["x", "dwell"]}, dwell={"off": 8})

    def slope(model, panel, column):
        values = (fit.parameters.to_dict() | {f"beta[off->on,{column}]": b} for b in (-1e-5, 1e-5))
        each = (ie.FitParameters.from_values(model, own, panel.coding) for own in values)
        return np.diff([row_log_likelihoods(own, panel).sum() for own in each])[0] / 2e-5

    exact = slope(timed, ie.make_panel(table, timed), "dwell")
    assert abs(exact) > 5
    assert slope(wider.parameters.model, wider.panel, *wider.names[0]) == pytest.approx(exact, 1e-4)


def test_with_known_states_the_histories_are_plain_counts():
    model = ie.Model(["a", "b"], known="s")
    chances = {"alpha[a->b]": np.log(1 / 3), "alpha[b->a]": 0}  # a quarter, and a half
    panel = ie.make_panel(pd.DataFrame({"s": list("aabbaa")}), model)
    past = histories(ie.FitParameters.from_values(model, chances, panel.coding), panel)
    assert_allclose(past.ages[[0, 0, 1, 1, 0, 0], range(6)], [0, 1, 0, 1, 0, 1])
    assert past.traits[0, -1] == pytest.approx((1 - 3 / 4) / (4 + 3 * 3 / 16))
    assert past.traits[1, 3] == pytest.approx(-0.5 / (4 + 1 / 4))


@pytest.mark.parametrize("name", CASES)
def test_the_histories_use_no_later_row(name):
    table, model, truth = CASES[name](np.random.default_rng(0))
    panel = ie.make_panel(table, model).take(np.arange(20))
    early = panel.take(np.arange(20), np.minimum(panel.lengths, 3))
    whole, part = histories(truth, panel), histories(truth, early)
    possible = part.filtered > 1e-200
    assert_allclose(whole.filtered[:, panel.steps < 3], part.filtered, atol=1e-12)
    assert_allclose(whole.ages[:, panel.steps < 3] * possible, part.ages * possible, atol=1e-12)


def test_the_pieces_of_a_series_have_the_scores_of_their_own_rows():
    table = faulty(people=2, steps=150)
    at, panel = fitted(table).parameters, ie.make_panel(table, MODEL)
    likelihood, i = Likelihood(at.layout, panel), at.layout.named["beta[off->on,x]"].position
    x, step = likelihood.coordinates.to_standard(at), 1e-5 * np.eye(at.layout.size)[i]
    rows = [
        row_log_likelihoods(likelihood.coordinates.to_user(x + s), panel) for s in (-step, step)
    ]
    expected = (np.diff(rows, axis=0) / 2e-5).reshape(30, 10).sum(axis=1)
    assert_allclose(piece_scores(likelihood, at)[:, i], expected, atol=1e-6)


@pytest.mark.parametrize("fault", CHECKS)
def test_each_fault_ranks_first_and_its_lines_remove_it(fault):
    found = diagnosed(table := faulty(fault))
    best = found.findings[0]
    assert found.flagged[0] == found.remaining[0] == fault and "off->on" in best.places
    assert best.where[0] == {"curvature": "x", "candidates": "other"}.get(fault, "off->on")
    assert ("shock" in str(found)) == (fault == "peers")
    assert fault not in diagnosed(table, merged(MODEL, best.lines[0])).flagged


def test_heterogeneity_trips_dwell_which_then_goes():
    found = diagnosed(faulty("heterogeneity"))
    assert "dwell" in found.flagged and found.remaining == ["heterogeneity"]


def test_a_large_trait_ranks_first_and_leaves_no_drift_behind():
    found = [diagnosed(faulty("a large trait", 300, seed=seed)) for seed in range(6)]
    assert [own.flagged[0] for own in found] == ["heterogeneity"] * 6
    assert any("time" in own.flagged for own in found)
    assert not any("time" in own.remaining for own in found)


def test_a_real_second_fault_outlasts_a_trait():
    assert {*diagnosed(faulty("two faults")).remaining} >= {"heterogeneity", "candidates"}


def test_a_claim_gives_the_direction():
    assert diagnosed(faulty("dwell")).findings[0].claim.endswith("the likelier is off->on.")
    claim = diagnosed(faulty("peers")).findings[0].claim
    assert claim.endswith("are in off, the less likely is off->on.")


def test_the_lines_suit_products_starts_and_fixed_slopes():
    table, start = faulty("curvature"), {**MODEL.start, "beta[off->on,x]": 0.5}
    model = MODEL.replace(transitions={"inputs": ["x*other"]}, start=start)
    (lines,) = diagnosed(table, model).findings[0].lines
    assert lines.endswith('# Remove "beta[off->on,x]" from [start].')
    assert not diagnosed(table, merged(model.replace(start=dict(MODEL.start)), lines)).flagged
    model = MODEL.replace(transitions={"inputs": ["x", "other"]}, fixed={"beta[off->on,other]": 0})
    best = diagnosed(faulty("candidates"), model).findings[0]
    assert best.check == "candidates" and not best.lines and "fixed" in best.advice


def test_a_level_of_each_sequences_own_is_found_in_the_output():
    table = faulty()
    table["y"] += np.random.default_rng(1).normal(0, 0.4, 600)[table["id"]]
    best = diagnosed(table).findings[0]
    assert (best.check, best.where, best.lines) == (
        "heterogeneity",
        ("y",),
        ('[random]\noutputs = ["y"]',),
    )


def test_the_size_is_the_change_that_a_refit_makes():
    table = (
        faulty("candidates")
        .eval("other = other + x")
        .assign(other=lambda t: t.other - t.other.mean())
    )
    wider = MODEL.replace(
        initial={"inputs": ["other"]},
        transitions={"inputs": ["x", "other"]},
        emissions={"y": {"family": "gaussian", "inputs": ["other"]}},
    )
    small, large = (fitted(table, model) for model in (MODEL, wider))
    before, after = (
        own.summary().set_index("name").loc["beta[off->on,x]"] for own in (small, large)
    )
    best = diagnosed(table).findings[0]
    change = (after["estimate"] - before["estimate"]) / before["se"]
    assert best.shifts["beta[off->on,x]"] == pytest.approx(change, abs=0.1) and change < -5
    assert best.gain == pytest.approx(large.log_likelihood - small.log_likelihood, abs=0.05)
    assert diagnosed(table, se="none").findings[0].shifts == pytest.approx(best.shifts, abs=1e-3)
    _, sizes = report.plot_specification(diagnosed(table)).axes
    assert sizes.collections[0].get_offsets()[0, 0] == best.shifts["beta[off->on,x]"]


@pytest.mark.parametrize(("people", "steps", "count"), [(90, 10, 100), (1, 200, 40)])
@pytest.mark.full
def test_a_right_model_is_seldom_flagged(people, steps, count):
    found = [diagnosed(faulty(None, people, steps, 2.5, seed)) for seed in range(count)]
    assert sum(bool(own.flagged) for own in found) <= stats.binom.isf(0.002, count, 0.05)


def test_the_adjustment_counts_every_alternative():
    found = diagnosed(faulty("time", people=100))
    counts = found.tests.groupby("check")["subject"].nunique()
    assert counts.to_dict() == dict(zip(CHECKS, (1, 2, 3, 1, 1, 1), strict=True))
    for own in found.findings:
        assert own.p_value == pytest.approx(min(own.p_unadjusted * 9 / counts[own.check], 1))


def test_the_time_of_a_death_is_no_drift():
    table, model, truth = CASES["continuous"](np.random.default_rng(1))
    found = ie.diagnose_specification(ie.fit(table, model, start_from=truth), table)
    assert {own.check: own.p_unadjusted for own in found.findings}["time"] > 0.001


def test_dates_and_the_order_of_rows_change_nothing():
    table = faulty("peers", people=150)
    dated = table.assign(t=pd.Timestamp("2024-01-01") + pd.to_timedelta(table["t"], "h"))
    plain, other = diagnosed(table), diagnosed(dated.sample(frac=1, random_state=0))
    assert_allclose(plain.tests["p_value"], other.tests["p_value"], rtol=1e-5)


def test_what_is_not_tested_is_said():
    table = faulty(people=60).assign(same=1.0)
    fit = fitted(table)
    found = ie.diagnose_specification(fit, table, candidates=["same"])
    assert [text.partition(":")[0] for text in found.not_tested] == ["peers", "candidates"]
    assert "same" in found.not_tested[1] and not {"peers", "candidates"} & found.to_dict().keys()
    assert "no peers" in ie.diagnose_specification(fit, table, group="id").not_tested[0]
    clustered = ie.diagnose_specification(fitted(table, cluster="county"), table)
    assert "peers" in clustered.to_dict() and "4 clusters" in clustered.notes[0]
    unfinished = replace(fit, stop_reason="max_iterations")
    assert "did not converge" in ie.diagnose_specification(unfinished, table).notes[0]


def test_the_lag_of_an_output_never_sees_its_own_row():
    table = faulty(people=300, steps=3)
    table.loc[table.index % 7 == 0, "y"] = np.nan  # nor, where it is missing, a neighbour's
    assert not ie.diagnose_specification(fitted(table), table, candidates=["lag(y)"]).flagged


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group": "t"}, "changes within a sequence"),
        ({"group": "conty"}, "county"),
        ({"candidates": ["othr"]}, "other"),
        ({"candidates": ["y"]}, "is an output"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ie.InputError, match=message):
        ie.diagnose_specification(fitted(table := faulty(people=30)), table, **options)


def test_other_data_is_refused():
    with pytest.raises(ie.InputError, match="not the data of this fit"):
        ie.diagnose_specification(fitted(faulty(people=30)), faulty(people=30, seed=1))


def test_the_command_writes_beside_the_fit_and_a_new_fit_removes_that(run, tmp_path):
    faulty("dwell").to_csv("data.csv", index=False)
    ie.save_fit(fit := fitted("data.csv"), "fit")
    line = "diagnose specification --fit fit --input data.csv --group county"
    status, out, _ = run(f"{line} --candidates other,lag(x,2)")
    content = tomllib.loads((path := tmp_path / "fit/specification.toml").read_text())
    assert status == 0 and 'dwell = {"off" = ' in out
    assert content["flagged"][0] == "dwell" and content["dwell"]["where"] == ["off->on"]
    assert content["flagged"] == [
        c for c in content if c in CHECKS and content[c]["p_value"] < 0.05
    ]
    assert {test["subject"] for test in content["candidates"]["tests"]} == {"other", "lag(x,2)"}
    ie.save_fit(fit, "fit")
    assert not path.exists()
