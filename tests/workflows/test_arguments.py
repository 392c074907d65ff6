"""An argument of the wrong type gets an InputError, and a NumPy number is a number."""

import inspect

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from _panels import SWITCH, switching

import iohmm_evac as ie
from iohmm_evac import diagnostics, report

FUNCTIONS = {
    name: getattr(module, name)
    for module in (ie, diagnostics, report)
    for name in module.__all__
    if inspect.isfunction(getattr(module, name)) or name == "Model"
}
JUNK = [-12, 2.5, "junk", ["junk"], {"junk": "junk"}, None, object(), np.ones((2, 3))]
ANYTHING = {"progress", "verbose", "equal"}  # any value is true or false


@pytest.fixture(scope="module")
def calls():
    """Arguments with which each public function works."""
    data, storm = switching(8), ie.simulate(households=20)
    fit, path = ie.fit(data, SWITCH, starts=1), [0, 1, 1]
    quick, truth = {"replications": 2, "workers": 1}, fit.parameters
    study = ie.validate(fit, data, start="truth", **quick)
    result = {"estimate": 0, "se": 1, "ci_lower": -1, "ci_upper": 1}
    future = data.assign(y=data["y"].where(data["t"] < 5))
    records = {"file": data.assign(t="2024-01-01"), "time": "t", "columns": {"n": "count()"}}
    y = {"family": "gaussian", "inputs": ["x", "random(id)"]}
    mixed = ie.fit(data, SWITCH.replace(emissions={"y": y}), starts=1)
    positional = {
        "Model": [2],
        "align_fit_to_truth": [fit, [1, 0]],
        "compare": [fit, ie.fit(data, SWITCH.replace(transitions={}), starts=1)],
        "compute_coverage": [[0, 0], [-1, -1], [1, 1]],
        "compute_se_ratio": [[[1, 1]], [1, 1]],
        "curves": [fit, data, "x"],
        "diagnose_recovery": [ie.fit(storm.data, storm.model, start_from=storm.parameters), storm],
        "forecast": [fit, future],
        "output_curves": [mixed, data, "x"],
        "random_effects": [mixed],
        "parameter_recovery": [truth, truth],
        "performance_table": [study.estimates, study.truth],
        "planners_measures": [storm.states, storm.data],
        "plot_coverage": [study],
        "plot_curves": [ie.curves(fit, data, "x")],
        "plot_effects": [ie.transition_probabilities(fit)],
        "plot_parameter_recovery": [diagnostics.parameter_recovery(truth, truth)],
        "plot_residuals": [ie.diagnose_residuals(fit, data, simulations=1)],
        "plot_sensitivity": [ie.whatif(fit, data, set={"x": 0}, sensitivity=True)],
        "plot_specification": [ie.diagnose_specification(fit, data)],
        "plot_state_recovery_confusion": [np.eye(2)],
        "plot_whatif": [ie.whatif(fit, data, set={"x": 0})],
        "prepare": [{"id": "id", "step": "1h", "timezone": "UTC", "records": records}],
        "run_monte_carlo": [id, lambda _: result, 0],
        "save_figure": [plt.figure(figsize=(1, 1)), "a.png"],
        "save_fit": [fit, "fit"],
        "save_simulation": [storm, "a.parquet"],
        "save_study": [study, "study"],
        "select": [data, SWITCH, [1]],
        "structural_dml": [data["y"], data["x"], data["t"]],
        "wald_test": [fit, "mu[y,S1]"],
        "write_table": [data, "a.csv"],
    }
    for names, arguments in {
        "align_states state_recovery_accuracy state_recovery_confusion": [path, path],
        "demo simulate": [],
        "fit make_panel": [data, SWITCH],
        "load_fit load_simulation load_study": ["nowhere"],
        "plot_ll_trace sojourn table transition_probabilities": [fit],
        "posterior_mode viterbi": [truth, data],
    }.items():
        positional |= dict.fromkeys(names.split(), arguments)
    keywords = {
        "Model": {"emissions": {"y": "gaussian"}},
        "bootstrap": quick,
        "check": quick,
        "demo": {"households": 20},
        "diagnose_residuals": {"simulations": 1},
        "fit": {"starts": 1},
        "run_monte_carlo": quick,
        "select": {"starts": 1},
        "simulate": {"households": 2},
        "structural_dml": {"verbose": False},
        "validate": quick | {"start": "truth"},
        "whatif": {"set": {"x": 0}},
    }
    return {
        name: inspect.signature(function)
        .bind(*positional.get(name, [fit, data]), **keywords.get(name, {}))
        .arguments
        for name, function in FUNCTIONS.items()
    }


@pytest.mark.parametrize("name", FUNCTIONS)
def test_junk_is_used_or_refused_but_never_crashes(name, calls, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    function, faults = FUNCTIONS[name], []
    for argument, parameter in inspect.signature(function).parameters.items():
        for junk in () if argument in ANYTHING else JUNK:
            if junk is parameter.default or (argument == "scheduler" and isinstance(junk, str)):
                continue
            try:
                function(**calls[name] | {argument: junk})
                if type(junk) is object:
                    faults.append(f"{argument} takes anything")
            except ie.InputError:
                pass
            except Exception as error:
                faults.append(f"{argument}={junk!r}: {error!r}")
            plt.close("all")
    assert faults == []


def test_the_refusal_shows_the_right_form(calls):
    with pytest.raises(ie.InputError, match=r'shift must be .* like {"mandatory": -12}, not -12'):
        ie.whatif(**calls["whatif"] | {"shift": -12})


def test_numpy_numbers_are_settings_like_any_other(tmp_path):
    model = SWITCH.replace(states=np.int8(2), fixed={"beta[S1->S2,x]": np.float32(0.5)})
    fit = ie.fit(switching(20), model, tolerance=np.float32(2**-20), seed=np.int64(1))
    ie.save_fit(fit, tmp_path / "fit")
    assert ie.load_fit(tmp_path / "fit").settings.tolerance == 2**-20
    storm = ie.simulate(households=np.int16(3), feedback=np.float32(0.5), seed=np.uint8(2))
    ie.save_simulation(storm, tmp_path / "a.parquet")
    plain = ie.simulate(households=3, feedback=0.5, seed=2)
    pd.testing.assert_frame_equal(ie.load_simulation(tmp_path / "a.parquet").data, plain.data)
    numbers = {"replications": np.int32(2), "seed": np.int64(1), "workers": np.int8(1)}
    ie.validate(fit, switching(20), output=tmp_path / "study", **numbers)
    assert ie.load_study(tmp_path / "study").settings["seed"] == 1
