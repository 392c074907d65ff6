"""Real data, against the answers of established R packages."""

import tomllib

import numpy as np
import pandas as pd
import pytest

import iohmm_evac as ie


def fitted(folder, model=None):
    expected = tomllib.loads((folder / "expected.toml").read_text())
    return ie.fit(folder / "data.csv", model or folder / "model.toml"), expected


@pytest.mark.parametrize("case", ["speed", "earthquakes", "cav"])
def test_a_blind_fit_reaches_the_published_maximum(reference, case):
    fit, expected = fitted(reference / case)
    assert fit.converged
    assert fit.log_likelihood == pytest.approx(expected["log_likelihood"], abs=1e-3)
    assert fit.n_parameters == expected["n_parameters"]
    assert "".join(map(str, fit.posterior_states["state"])) == expected["viterbi"]
    assert set(fit.summary()["name"]) == set(expected["estimate"])


@pytest.mark.parametrize("case", ["speed", "earthquakes"])
def test_standard_errors_match_depmixs4(reference, case):
    fit, expected = fitted(reference / case)
    table = fit.summary().set_index("name")
    for name, se in expected["se"].items():
        assert table.loc[name, "se"] == pytest.approx(se, rel=0.01)
        assert table.loc[name, "estimate"] == pytest.approx(
            expected["estimate"][name], abs=0.05 * se
        )
    assert np.isnan(table.loc["pi[S1]", "se"]) and "boundary" in table.loc["pi[S1]", "note"]


@pytest.mark.parametrize("case", ["psor", "cav_visits"])
def test_a_continuous_clock_reaches_msms_maximum(reference, case):
    fit, expected = fitted(reference / case)
    assert fit.converged and not fit.warnings
    assert fit.log_likelihood == pytest.approx(expected["log_likelihood"], abs=1e-3)
    assert fit.n_parameters == expected["n_parameters"]
    table = fit.summary().set_index("name")
    for column, tolerance in {"estimate": {"abs": 5e-3}, "se": {"rel": 0.02}}.items():
        found = table.loc[list(expected[column]), column].to_dict()
        assert found == pytest.approx(expected[column], **tolerance)


@pytest.mark.parametrize("case", ["taylor", "marijuana"])
def test_stata_and_lmest_are_matched_from_the_files_as_they_are(reference, case):
    fit, expected = fitted(reference / case)
    assert fit.log_likelihood == pytest.approx(expected["log_likelihood"], abs=1e-3)
    assert fit.n_parameters == expected["n_parameters"]
    table = fit.summary().set_index("name")
    for column in expected.keys() & {"estimate", "se"}:
        found = table.loc[list(expected[column]), column].to_dict()
        assert found == pytest.approx(expected[column], abs=1e-3)


def test_the_difference_between_the_taylor_rules_slopes_fails(reference):
    fit, _ = fitted(reference / "taylor")
    claims = ["slope[fedfunds,S1,inf] - slope[fedfunds,S2,inf]"]
    found = ie.check(fit, reference / "taylor/data.csv", claims=claims, replications=2, workers=1)
    assert found.claims["status"].tolist() == ["fails"] and found.verdict == "unsound"


def test_the_pay_offs_slopes_do_not_fail(reference):
    fit, _ = fitted(reference / "speed")
    found = ie.check(fit, reference / "speed/data.csv", replications=2, workers=1)
    assert len(found.claims) == 2 and set(found.claims["status"]) <= {"holds", "shifts"}


def test_the_elks_residuals_do_not_depend_on_where_the_circle_is_cut(reference):
    table, model = pd.read_csv(reference / "elk/data.csv"), reference / "elk/model.toml"
    turned = (table.assign(angle=(table["angle"] + by) % (2 * np.pi)) for by in (0, 2))
    one, other = (ie.diagnose_residuals(ie.fit(t, model), t, simulations=1).checks for t in turned)
    of_angles = one["subject"] == "angle"
    np.testing.assert_allclose(one["p_value"][of_angles], other["p_value"][of_angles], atol=0.01)


def test_three_states_of_earthquakes_can_be_told_apart_and_four_cannot(reference):
    table = pd.read_csv(reference / "earthquakes/data.csv")
    fits = (ie.fit(table, ie.Model(k, time="year", emissions={"count": "poisson"})) for k in (3, 4))
    alike = [ie.diagnose_identifiability(fit, table).indistinguishable for fit in fits]
    assert not alike[0] and alike[1]


def test_the_elk_reach_movehmms_maximum(reference):
    fit, expected = fitted(reference / "elk")
    assert fit.converged and not fit.warnings
    assert fit.log_likelihood == pytest.approx(expected["log_likelihood"], abs=1e-3)
    assert fit.n_parameters == expected["n_parameters"]
    assert np.bincount(fit.posterior_states["state"]).tolist() == expected["viterbi_counts"]
    assert fit.parameters.to_dict() == pytest.approx(expected["estimate"], abs=2e-3)


@pytest.mark.parametrize(("states", "published", "count"), [(2, -342.318, 4), (3, -329.460, 9)])
def test_a_stationary_start_gives_zucchini_and_macdonalds_maximum(
    reference, states, published, count
):
    model = ie.Model.from_toml(reference / "earthquakes" / "model.toml")
    stationary = model.replace(states=states, initial={"stationary": True})
    fit, _ = fitted(reference / "earthquakes", stationary)
    assert (round(fit.log_likelihood, 3), fit.n_parameters) == (published, count)


def test_a_lag_is_depmixs4s_timing(reference):
    model = ie.Model.from_toml(reference / "speed" / "model.toml")
    fit, expected = fitted(
        reference / "speed", model.replace(transitions={"inputs": ["lag(Pacc)"]})
    )
    assert fit.log_likelihood == pytest.approx(expected["log_likelihood"], abs=1e-3)


def test_unlagged_inputs_drive_the_move_into_their_own_row(reference):
    model = ie.Model.from_toml(reference / "speed" / "model.toml")
    fit, _ = fitted(reference / "speed", model.replace(transitions={"inputs": ["Pacc"]}))
    assert fit.log_likelihood == pytest.approx(-247.891514, abs=1e-3)


def test_filled_gaps_equal_rows_with_missing_outputs(reference):
    data, model = (
        pd.read_csv(reference / "cav/data.csv"),
        ie.Model.from_toml(reference / "cav/model.toml"),
    )
    fit = ie.fit(data.dropna(), model.replace(gaps="fill"))
    assert fit.log_likelihood == pytest.approx(-1801.020933, abs=1e-3)
    assert ie.diagnose_identifiability(fit, data.dropna()).indistinguishable == []


def test_metrics_reproduce_rsimsum(reference):
    runs = pd.read_csv(reference / "misim/data.csv").rename(
        columns={"method": "name", "b": "estimate"}
    )
    reach = 1.959963984540054 * runs["se"]
    runs = runs.assign(ci_lower=runs["estimate"] - reach, ci_upper=runs["estimate"] + reach)
    expected = pd.read_csv(reference / "misim/expected.csv").set_index(["method", "stat"])
    table = ie.performance_table(runs, dict.fromkeys(runs["name"], 0.5), ddof=1).set_index("name")
    for method, row in table.iterrows():
        for ours, theirs in {"bias": "bias", "empirical_se": "empse", "coverage": "cover"}.items():
            assert [row[ours], row[f"{ours}_mcse"]] == pytest.approx(
                list(expected.loc[method, theirs])
            )
        mse = [row["rmse"] ** 2, 2 * row["rmse"] * row["rmse_mcse"]]
        assert mse == pytest.approx(list(expected.loc[method, "mse"]))
        assert row["centred_coverage"] == pytest.approx(expected.loc[(method, "becover"), "est"])
