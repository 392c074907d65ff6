"""Where a number could mislead, it is right, or it comes with the reason why not."""

import numpy as np
import pandas as pd
import pytest
from _panels import SWITCH, by_name, switching
from pytest import approx

import iohmm_evac as ie
from iohmm_evac.diagnostics.comparison import wald_for_dropped
from iohmm_evac.estimation.data_checks import wild_inputs

TABLE, PLAIN = switching(), SWITCH.replace(transitions={})
BEFORE = TABLE.groupby("id")["z"].shift()


@pytest.mark.parametrize("value", [999, -99])
def test_a_wild_input_is_named(value):
    with pytest.warns(ie.FitWarning, match=f"outlier: .* column 'x', row 6: {value} is far"):
        ie.fit(TABLE.assign(x=TABLE["x"].mask(TABLE.index == 5, value)), SWITCH)


X, SOME = TABLE["x"], TABLE.index % 50 == 5


@pytest.mark.parametrize(
    ("x", "wild"),
    [
        ((5 * X + 40).round().mask(SOME, 998 + TABLE["id"] % 2), SOME),
        ((X > 0).astype(int).mask(SOME, 97 + TABLE["id"] % 3), SOME),
        (X.mask(TABLE["id"] % 5 == 0, -99), TABLE["id"] % 5 == 0),
        (X.mask(TABLE["id"] == 3, 1_000 * (1 + X.abs())), TABLE["id"] == 3),
        ((X > 0).astype(int).mask(TABLE.index == 5, 50), TABLE.index == 5),
        (np.select([X > 4, X > 1], [100, 10]), False),
        (np.exp(X / 2), False),
        (X.clip(0, 9).round(), False),
    ],
)
def test_codes_and_slips_are_wild_and_a_skewed_input_is_not(x, wild):
    assert (wild_inputs(np.asarray(x, float)) == wild).all()


@pytest.mark.parametrize(
    ("weights", "clusters"),
    [("1 + 999 * (id < 5)", "id"), ("1 + 999 * (id < 5)", "id // 5"), ("1", "id * (id > 110)")],
)
def test_several_sequences_or_one_cluster_can_dominate(weights, clusters):
    table = TABLE.eval(f"w = {weights}").eval(f"g = {clusters}")
    with pytest.warns(ie.FitWarning, match="dominant_weight: .* row 1:"):
        ie.fit(
            table, SWITCH.replace(weights=None if weights == "1" else "w"), cluster="g", starts=2
        )


def test_the_scale_of_the_weights_makes_no_parameter_weak():
    table = TABLE.assign(w=0.001)
    fit = ie.fit(table, SWITCH.replace(weights="w"))
    assert ie.diagnose_identifiability(fit, table).weak_parameters == []


def test_a_dominant_weight_is_named_and_unequal_weights_are_not():
    model = SWITCH.replace(weights="w")
    with pytest.warns(ie.FitWarning, match="dominant_weight: .* row 9: this sequence has 50%"):
        ie.fit(TABLE.assign(w=np.where(TABLE["id"] == 1, 149, 1)), model)
    assert not ie.fit(TABLE.eval("w = 1 + id % 20"), model).warnings


def test_what_the_ridge_determines_is_said_wherever_it_matters():
    table = TABLE.assign(order=(TABLE["z"] != BEFORE) & (BEFORE == 0) & (TABLE["id"] % 5 == 0))
    table["order"] |= (BEFORE == 1) & (TABLE["id"] % 3 == 0)
    model = SWITCH.replace(transitions={"inputs": ["x", "order"], "ridge": 1})
    said = r"penalised: .*beta\[S1->S2,order\]"
    with pytest.warns(ie.FitWarning, match=said):
        fit = ie.fit(table, model, se="sandwich")
    assert by_name(fit).query("se.isna()").index.tolist() == ["beta[S1->S2,order]"]
    future = table.assign(y=table["y"].where(table["t"] < 6))
    for use in (
        lambda: ie.marginal_effects(fit, table),
        lambda: ie.transition_probabilities(fit),
        lambda: ie.whatif(fit, table, set={"order": 1}),
        lambda: ie.forecast(fit, future),
        lambda: ie.bootstrap(fit, table, replications=2, workers=1),
        lambda: ie.validate(fit, table, replications=2, start="truth", workers=1),
    ):
        with pytest.warns(ie.FitWarning, match=said):
            use()
    with pytest.raises(ie.InputError, match="ridge"):
        ie.wald_test(fit, "beta[S1->S2,order]")
    assert ie.diagnose_identifiability(fit, table).penalised == ("beta[S1->S2,order]",)


def test_a_ridge_that_the_data_overrule_brings_no_warning():
    assert not ie.fit(TABLE, SWITCH.replace(transitions={"inputs": ["x"], "ridge": 1})).warnings


def test_parameters_that_no_row_informs_are_not_counted(tmp_path):
    ie.save_fit(fit := ie.fit(switching(300, 1), PLAIN), tmp_path)
    assert ie.load_fit(tmp_path).n_parameters == fit.n_parameters == 5
    assert fit.bic == approx(5 * np.log(300) - 2 * fit.log_likelihood)


def test_the_first_wave_has_no_move_and_so_no_slope(tmp_path):
    table = TABLE.query("t < 4").assign(wave=lambda t: "w" + t["t"].astype(str))
    ie.save_fit(ie.fit(table, SWITCH.replace(transitions={"inputs": ["wave"]})), tmp_path)
    fit, shares = ie.load_fit(tmp_path), table["z"][BEFORE == 0].groupby(table["wave"]).mean()
    odds = np.log(shares / (1 - shares))
    assert fit.n_parameters == 11 and "its reference is w1" in str(fit)
    slope = by_name(fit).loc["beta[S1->S2,wave=w3]", "estimate"]
    assert slope == approx(odds["w3"] - odds["w1"], abs=1e-3)


@pytest.mark.parametrize("spread", [1e-4, 1e-8])
def test_a_narrow_state_is_not_a_collapsed_one(spread):
    y = np.where(TABLE["z"], 100 + 20 * (TABLE["y"] - 40), spread * TABLE["y"])
    fit = ie.fit(TABLE.assign(y=y), SWITCH)
    narrow, row = y[TABLE["z"] == 0], by_name(fit).loc["sigma[y,S1]"]
    assert not fit.warnings and row["estimate"] == approx(narrow.std(), rel=1e-3)
    assert row["se"] == approx(narrow.std() / np.sqrt(2 * len(narrow)), rel=1e-2)


def test_one_series_does_not_silently_decide_where_another_begins():
    series = switching(1, 300, gap=3)
    fit, start = ie.fit(series, PLAIN), series["z"][0]
    with pytest.warns(ie.FitWarning, match=r"boundary_decides: .* row 1 .*pi\["):
        ie.decode(fit, series.head(4).assign(y=3.0 * (1 - start)), "filtered")


def three_states(seed):
    rng = np.random.default_rng(seed)
    jumps = (rng.random((200, 20)) < 0.2) * rng.integers(3, size=(200, 20))
    z = ((rng.integers(3, size=(200, 1)) + jumps.cumsum(axis=1)) % 3).ravel()
    return switching(200, 20).assign(y=4 * z + rng.normal(size=z.size))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.full
def test_only_states_that_are_alike_are_called_alike(seed):
    fit = ie.fit(table := three_states(seed), PLAIN.replace(states=4))
    report, values = ie.diagnose_identifiability(fit, table), fit.parameters.to_dict()
    assert "fewer" in str(report) and len(report.indistinguishable) <= 2
    for first, second in report.indistinguishable:
        assert abs(values[f"mu[y,{first}]"] - values[f"mu[y,{second}]"]) < 3


def test_a_negative_loss_says_that_a_better_fit_exists():
    model, table = PLAIN.replace(states=3), switching(gap=5)
    far = ie.FitParameters.from_values(model, {f"mu[y,S{k}]": 2 + k / 100 for k in (1, 2, 3)})
    fit = ie.fit(table, model, start_from=far, max_iterations=1)
    with pytest.warns(ie.FitWarning, match="not_a_maximum: A better fit exists"):
        report = ie.diagnose_identifiability(fit, table)
    gain = ie.fit(table, PLAIN).log_likelihood - fit.log_likelihood
    assert -report.pairs["loss"].min() == approx(gain, abs=0.1)


@pytest.mark.parametrize("state", ["S1", "S2"])
def test_a_merged_state_keeps_a_fixed_mean(state):
    table = switching(gap=5)
    fit = ie.fit(table, PLAIN.replace(fixed={f"mu[y,{state}]": 4}))
    variance = ((table["y"] - 4) ** 2).mean()
    merged = -table["y"].count() * (np.log(2 * np.pi * variance) + 1) / 2
    (loss,) = ie.diagnose_identifiability(fit, table).pairs["loss"]
    assert loss == approx(fit.log_likelihood - merged, abs=0.1)


def dated_deaths(memory=0.0):
    """Yearly measurements, and one more in the month of death."""
    rng, rows = np.random.default_rng(1), []
    for person in range(500):
        state, own = 0, memory * rng.exponential()
        for month in range(97):
            seen = month % 12 == 0 or state == 2
            y = rng.normal((0, 3, 9)[state]) + own if seen else np.nan
            rows.append((person, month, y, int(state < 2)))
            if state == 2:
                break
            state = rng.choice(3, p=[[0.985, 0.011, 0.004], [0, 0.98, 0.02]][state])
    return pd.DataFrame(rows, columns=["id", "t", "y", "alive"])


DYING = PLAIN.replace(
    states=3,
    initial={"allowed": ["S1"]},
    transitions={"allowed": ["S1->S2", "S1->S3", "S2->S3"]},
    emissions={"y": "gaussian", "alive": "bernoulli"},
    fixed={"p[alive,S1]": 1, "p[alive,S2]": 1, "p[alive,S3]": 0},
)


@pytest.mark.parametrize("memory", [0, 1])
def test_dated_deaths_reject_a_wrong_model_and_not_the_true_one(memory):
    table = dated_deaths(memory)
    checks = ie.diagnose_residuals(ie.fit(table, DYING), table, simulations=2).checks
    assert checks["flagged"].any() == bool(memory)


def test_dated_deaths_that_the_model_was_not_told_of_are_explained():
    table = dated_deaths()
    untold = DYING.replace(emissions={"y": "gaussian"}, fixed={})
    fit = ie.fit(table, untold, start_from=ie.fit(table, DYING))
    with pytest.warns(ie.FitWarning, match="informative_observation: 'y' .* ends in S3"):
        assert ie.diagnose_residuals(fit, table, simulations=2).notes


def test_a_visit_on_falling_ill_is_explained():
    table = switching(300, 12, gap=3)
    onset = table["z"] > table.groupby("id")["z"].shift()
    table["y"] = table["y"].where((table["t"] % 3 == 0) | onset)
    with pytest.warns(ie.FitWarning, match="informative_observation: .*S2"):
        ie.diagnose_residuals(ie.fit(table, SWITCH), table, simulations=2)


def test_a_name_does_not_decide_what_kind_a_parameter_is():
    table = switching().rename(columns={"x": "intercept"})
    small, large = (
        ie.fit(table, SWITCH.replace(transitions={"inputs": inputs}))
        for inputs in ([], ["intercept"])
    )
    slopes = ["beta[S1->S2,intercept]", "beta[S2->S1,intercept]"]
    assert wald_for_dropped(small, large) == ie.wald_test(large, slopes)

    # A fixed slope of another input, whose name only contains "wave=", says nothing of `wave`.
    table = switching().assign(wave=lambda d: "w" + d["t"].astype(str))
    table["a,wave=b"] = table["x"]
    moves = {"inputs": ["wave", "a,wave=b"]}
    model = SWITCH.replace(transitions=moves, fixed={"beta[S1->S2,a,wave=b]": 0})
    assert ie.make_panel(table, model).coding.unseen == {"transitions": {"wave": ("w0",)}}
