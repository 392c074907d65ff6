"""Smooths and random effects, against mgcv, statsmodels and closed forms."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from _faults import MODEL, faulty
from scipy import special

import iohmm_evac as ie
from iohmm_evac.likelihood.likelihood import Likelihood
from iohmm_evac.model.parameters import Layout, relabel, with_new_levels
from iohmm_evac.testing.recursions import chains, forward_backward


def summary(fit):
    return fit.summary().set_index("name")


def output(family, *inputs, **keys):
    return {"family": family, "inputs": list(inputs), **keys}


def curved():
    rng = np.random.default_rng(0)
    u = rng.gamma(3, 0.7, 1_200).round(4)
    hour = rng.uniform(0, 24, len(u)).round(3)
    y = 50 * (np.sin(1.5 * u) + np.cos(hour * np.pi / 12) + rng.normal(size=len(u)))
    away = [False]
    for chance in special.expit(1.5 * np.sin(1.5 * u[1:]) - 1):
        away.append(rng.random() < (0.4 if away[-1] else chance))
    columns = {"u": u, "hour": hour, "y": y.round(3), "n": rng.poisson(np.exp(np.sin(u)))}
    return pd.DataFrame(columns).assign(z=np.where(away, "away", "home"))


@pytest.mark.parametrize("name", ["gaussian", "periodic", "poisson", "move"])
def test_a_smooth_is_mgcvs(name):
    theirs = pd.read_csv(Path(__file__).with_name("mgcv.csv")).query("name == @name")
    table = curved()
    if name == "move":
        moves = {"inputs_by_move": {"home->away": ["smooth(u)"]}}
        fit = ie.fit(table, ie.Model(["home", "away"], known="z", transitions=moves))
        ours = ie.curves(fit, table, "u", points=15).query("`from` == 'home' and to == 'away'")
        link = special.logit
    elif name == "poisson":
        fit = ie.fit(table, ie.Model(1, emissions={"n": output("poisson", "smooth(u)")}))
        ours = ie.output_curves(fit, table, "u", points=15)
        link = np.log
    else:
        y = output("gaussian", "smooth(u)", "smooth(hour, 24)")
        fit = ie.fit(table, ie.Model(1, emissions={"y": y}))
        over, at = ("u", {"hour": 6}) if name == "gaussian" else ("hour", {"u": 2})
        ours = ie.output_curves(fit, table, over, at=at, points=15)
        link = np.asarray
    values, lower, upper = link(ours[["estimate", "ci_lower", "ci_upper"]].to_numpy()).T
    assert np.abs((values - theirs["fit"]) / theirs["se"]).max() < 0.1
    np.testing.assert_allclose((upper - lower) / 3.92, theirs["se"], rtol=0.06)
    assert [*fit.edf.values()][name == "periodic"] == pytest.approx(theirs["edf"].iloc[0], abs=0.1)


def litters(groups, size, sd=1.0, seed=0):
    """Groups of unequal size, with a random intercept and a random slope."""
    rng = np.random.default_rng(seed)
    g = np.repeat(np.arange(groups), rng.integers(2, 2 * size - 1, groups))
    x = rng.normal(3, 2, len(g))
    y = 1 + sd * rng.normal(size=groups)[g] + (0.5 + 0.3 * sd * rng.normal(size=groups)[g]) * x
    return pd.DataFrame({"g": g, "x": 100 * x, "y": 1e3 * (y + rng.normal(size=len(g)))})


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("groups", "size"), [(12, 40), (60, 3), (300, 5)])
@pytest.mark.parametrize("slopes", [False, True])
def test_random_effects_are_mixedlms(groups, size, slopes):
    table = litters(groups, size)
    terms = ["x", "random(g)", *(["x:random(g)"] if slopes else [])]
    fit = ie.fit(table, ie.Model(1, id="g", emissions={"y": output("gaussian", *terms)}))
    small = table.assign(x=table["x"] / 100, y=table["y"] / 1e3)
    extra = {"x": "0 + x"} if slopes else None
    theirs = smf.mixedlm("y ~ x", small, groups="g", re_formula="1", vc_formula=extra).fit()
    expected = {
        "mu[y,S1]": 1e3 * theirs.params["Intercept"],
        "slope[y,S1,x]": 10 * theirs.params["x"],
    }
    expected["sigma[y,S1]"] = 1e3 * np.sqrt(theirs.scale)
    expected["sd[y,S1,random(g)]"] = 1e3 * np.sqrt(theirs.cov_re.iloc[0, 0])
    expected |= {"sd[y,S1,x:random(g)]": 10 * np.sqrt(theirs.vcomp[0])} if slopes else {}
    ours = summary(fit).loc[list(expected)]
    assert (np.abs(ours["estimate"] - pd.Series(expected)) < 0.1 * ours["se"]).all()
    np.testing.assert_allclose(ours["se"][:2] / [1e3, 10], theirs.bse_fe, rtol=0.03)
    effects = ie.random_effects(fit).query("term == 'random(g)'")
    blups = [1e3 * theirs.random_effects[int(level)].iloc[0] for level in effects["level"]]
    assert (np.abs(effects["estimate"] - blups) < 0.1 * effects["se"]).all()


def test_a_variance_of_zero_is_a_boundary_and_gives_the_plain_fit():
    table = litters(20, 10, sd=0)
    table["y"] -= table.groupby("g")["y"].transform("mean")
    model = ie.Model(1, emissions={"y": output("gaussian", "random(g)")})
    for fit in (ie.fit(table, m) for m in (model, model.replace(fixed={"sd[y,S1,random(g)]": 0}))):
        row = summary(fit).loc["sd[y,S1,random(g)]"]
        assert row["estimate"] == 0 and np.isnan(row["se"]) and row["note"]
        assert fit.n_parameters == pytest.approx(2, abs=1e-6)
        effects = ie.random_effects(fit)
        assert (effects["estimate"] == 0).all() and effects["se"].isna().all()
        assert summary(fit).loc["mu[y,S1]", "se"] == pytest.approx(table["y"].sem(), rel=1e-3)


def test_a_ridge_counts_by_its_effective_degrees_of_freedom():
    table = litters(10, 5, sd=0)
    fit = ie.fit(table, ie.Model(1, emissions={"y": output("gaussian", "x", ridge=40)}))
    values = fit.parameters.to_dict()
    information = len(table) * table["y"].var(ddof=0) / values["sigma[y,S1]"] ** 2
    share = information / (information + 40)
    assert values["slope[y,S1,x]"] == pytest.approx(
        share * np.polyfit(table["x"], table["y"], 1)[0], 1e-3
    )
    slope = values["slope[y,S1,x]"] * table["x"].std(ddof=0) / table["y"].std(ddof=0)
    information -= (2 * 40 * slope) ** 2 / (2 * len(table))  # what sigma takes, off the maximum
    assert fit.n_parameters == pytest.approx(2 + information / (information + 40), abs=0.002)
    assert share < 0.8
    assert fit.aic == pytest.approx(2 * fit.n_parameters - 2 * fit.log_likelihood)


def test_a_sandwich_by_the_levels_is_the_spread_of_their_means():
    rng = np.random.default_rng(0)
    y = rng.normal(size=(40, 1)) + rng.normal(size=(40, 4))
    table = pd.DataFrame({"g": np.arange(160) // 4, "id": np.arange(160), "y": y.ravel()})
    model = ie.Model(1, id="id", emissions={"y": output("gaussian", "random(g)")})
    exact = y.mean(axis=1).std(ddof=1) / np.sqrt(40)
    nested = ie.fit(table, model, cluster="g")
    assert summary(nested).loc["mu[y,S1]", "se"] == pytest.approx(exact, rel=0.01)
    for fit in (nested, ie.fit(table, model, se="sandwich")):
        assert summary(fit).loc["mu[y,S1]", "se"] == pytest.approx(exact, rel=0.05)
        errors = (ie.random_effects(f)["se"].mean() for f in (fit, ie.fit(table, model)))
        assert next(errors) == pytest.approx(next(errors), rel=0.15)


HERD = ie.Model(
    ["rest", "go"],
    id=["animal", "trip"],
    time="t",
    transitions={"inputs": ["x", "random(animal)"]},
    emissions={"y": output("gaussian", "random(animal)")},
)


def herd(model=HERD, animals=24, sd=0.8, seed=0, **values):
    rows = np.arange(animals * 200)
    plan = pd.DataFrame({"animal": rows // 200, "trip": rows // 100 % 2, "t": rows % 100})
    plan["x"] = np.random.default_rng(seed).normal(size=len(rows))
    plan = plan[plan["t"] < 100 - 15 * (plan["animal"] % 4)].assign(day=lambda p: p["t"] // 10)
    names = ie.FitParameters.from_values(model, {}).to_dict()
    chosen = {name: sd for name in names if name.startswith("sd[")}
    chosen |= {"alpha[rest->go]": -2, "alpha[go->rest]": -2, "beta[rest->go,x]": 0.7, "mu[y,go]": 4}
    return ie.sample(ie.FitParameters.from_values(model, chosen | values), plan, seed=seed)


@pytest.fixture(scope="module")
def table():
    return herd()


@pytest.fixture(scope="module")
def fit(table):
    return ie.fit(table, HERD)


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"classes": {"count": 2, "vary": ["alpha", "mu"]}},
        {"initial": {"inputs": ["random(animal)"]}, "random": {"outputs": ["y"]}},
        {"transitions": {"inputs": ["random(day)", "x:random(animal)"], "clock": "continuous"}},
        {
            "emissions": {
                "y": output("gaussian", "smooth(x)", "random(day)", memory=1, scale_inputs=["x"])
            }
        },
    ],
)
def test_blocks_of_few_levels_add_up_to_the_whole_model(keys):
    model = HERD.replace(**keys)
    panel = ie.make_panel(herd(animals=60).query("t < 12"), model)
    rng = np.random.default_rng(0)
    at = with_new_levels(
        ie.FitParameters.from_values(model, {"mu[y,go]": 3} if not keys else {}, panel.coding), rng
    )
    likelihood = Likelihood(at.layout, panel)
    x = likelihood.coordinates.to_standard(at)
    known = likelihood.information(x, with_scores=True)
    assert len(known.complete.moves) > 1
    every = tuple((n, tuple(range(len(codes)))) for n, codes in panel.coding.levels.items())
    dense = Likelihood(Layout(model, panel.coding.showing(every)), panel).evaluate(x)
    assert len(dense.moves) == 1
    assert known.complete.log_likelihood == pytest.approx(dense.log_likelihood, rel=1e-12)
    np.testing.assert_allclose(known.scores.sum(axis=0), known.complete.gradient, atol=1e-7)
    tangent = likelihood.constraints.tangent(x)
    step = 1e-6 * tangent @ rng.normal(size=tangent.shape[1])
    up, down = (likelihood.evaluate(x + h) for h in (step, -step))
    assert (up.log_likelihood - down.log_likelihood) / 2 == pytest.approx(
        known.complete.gradient @ step, 1e-5
    )
    falls = (down.gradient - up.gradient) @ tangent / 2
    np.testing.assert_allclose(step @ known.observed @ tangent, falls, atol=1e-8)


def test_animals_that_differ_by_more_than_the_states_are_not_taken_for_states():
    model = HERD.replace(
        emissions={"y": output("gaussian", "random(animal)", shared=["random(animal)"])}
    )
    table = herd(model, **{f"sd[y,{state},random(animal)]": 15 for state in HERD.states})
    fit = ie.fit(table, model)
    assert (fit.posterior_states["label"] == table["label"].to_numpy()).mean() > 0.97
    assert summary(fit).loc["sd[y,go,random(animal)]", "estimate"] == pytest.approx(15, rel=0.45)


def test_a_term_on_one_move_finds_its_own_move_whatever_the_order_of_the_means():
    model = HERD.replace(
        transitions={"inputs": ["x"], "inputs_by_move": {"rest->go": ["x", "random(animal)"]}}
    )
    for mean in (4, -4):
        fit = ie.fit(herd(model, sd=1.5, **{"mu[y,go]": mean}), model)
        values = fit.parameters.to_dict()
        assert values["mu[y,go]"] - values["mu[y,rest]"] == pytest.approx(mean, abs=1.5)


def test_a_term_on_one_move_outweighs_a_weak_input_that_favours_the_other():
    moves = {"rest->go": ["x", "random(animal)"], "go->rest": []}
    model = HERD.replace(transitions={"inputs_by_move": moves})
    drawn = model.replace(transitions={"inputs_by_move": moves | {"go->rest": ["x"]}})
    table = herd(drawn, sd=1.5, **{"beta[rest->go,x]": 0, "beta[go->rest,x]": 0.7})
    values = ie.fit(table, model).parameters.to_dict()
    assert values["mu[y,go]"] - values["mu[y,rest]"] == pytest.approx(4, abs=1.5)


@pytest.mark.parametrize(
    ("fault", "term"), [("curvature", "smooth(x)"), ("groups differ", "random(county)")]
)
def test_a_move_gets_no_slope_from_the_other_in_an_exchange_of_labels(fault, term):
    moves = {"inputs": ["x"], "inputs_by_move": {"off->on": [term]}}
    model = MODEL.replace(transitions=moves, start={})
    found = ie.fit(faulty(fault, 300), model).parameters
    transitions = found.layout.transitions
    assert transitions.of(found.vector)[0, 1 + transitions.columns.index("x")] == 0


def test_a_labelling_that_a_term_hardly_decides_is_a_rival_maximum():
    model = HERD.replace(
        transitions={"inputs": ["x"], "inputs_by_move": {"rest->go": ["x", "random(animal)"]}}
    )
    with pytest.warns(ie.FitWarning, match="rival_maximum"):
        ie.fit(herd(model, **{"sd[rest->go,random(animal)]": 0.01}), model)


def over_levels(function, *sds):
    """The mean of a function of independent normal effects, by Gauss and Hermite's rule."""
    z, weights = special.roots_hermitenorm(24)
    grids = np.meshgrid(*(sd * z for sd in sds))
    products = np.prod(np.meshgrid(*[weights / weights.sum()] * len(sds)), axis=0)
    return (function(*grids) * products).sum()


def test_probabilities_and_stays_average_over_the_population_or_take_one_level(fit):
    v = fit.parameters.to_dict()
    logit = v["alpha[rest->go]"] + v["beta[rest->go,x]"]
    sd = v["sd[rest->go,random(animal)]"]
    mean = ie.transition_probabilities(fit, {"x": 1}).iloc[1]
    assert mean["estimate"] == pytest.approx(
        over_levels(lambda b: special.expit(logit + b), sd), 1e-4
    )
    stay = ie.sojourn(fit, {"x": 1})["estimate"][0]
    assert stay == pytest.approx(1 + np.exp(sd**2 / 2 - logit), 1e-3)
    effect = ie.random_effects(fit).query("acts_on == 'rest->go' and level == '7'")["estimate"]
    one = ie.transition_probabilities(fit, {"x": 1, "animal": 7}).iloc[1]
    assert one["estimate"] == pytest.approx(special.expit(logit + effect.item()))
    names = ["alpha[rest->go]", "beta[rest->go,x]", "sd[rest->go,random(animal)]"]
    slope = over_levels(lambda b: special.expit(logit + b) * special.expit(-logit - b), sd)
    in_sd = over_levels(lambda b: special.expit(logit + b) * special.expit(-logit - b) * b / sd, sd)
    gradient = np.array([slope, slope, in_sd])
    assert mean["se"] == pytest.approx(
        np.sqrt(gradient @ fit.covariance().loc[names, names] @ gradient), 1e-3
    )


def test_a_what_if_and_the_long_run_average_over_both_moves_effects(fit, table):
    v = fit.parameters.to_dict()

    def long_run(up, down):
        out = special.expit(v["alpha[rest->go]"] + v["beta[rest->go,x]"] + up)
        return out / (out + special.expit(v["alpha[go->rest]"] + v["beta[go->rest,x]"] + down))

    expected = over_levels(
        long_run, v["sd[rest->go,random(animal)]"], v["sd[go->rest,random(animal)]"]
    )
    answer = ie.whatif(fit, table, set={"x": 1}).headline.set_index("label").loc["go"]
    assert answer["changed"] == pytest.approx(expected, abs=1e-3)
    assert answer["ci_lower"] < answer["difference"] < answer["ci_upper"]
    shares = ie.curves(fit, table.assign(x=np.sign(table["x"])), "x").query("kind == 'share'")
    assert shares["estimate"].iloc[-1] == pytest.approx(expected, abs=1e-3)


def test_a_new_level_gets_the_populations_value(fit, table):
    stranger = table[table["animal"] == 3].assign(animal=99)
    plain = HERD.replace(transitions={"inputs": ["x"]}, emissions={"y": "gaussian"})
    values = {n: value for n, value in fit.parameters.to_dict().items() if "random" not in n}
    at = ie.FitParameters.from_values(plain, values)
    expected = sum(
        forward_backward(c).log_likelihood for c in chains(at, ie.make_panel(stranger, plain))
    )
    assert ie.score(fit, stranger)["log_likelihood"].sum() == pytest.approx(expected)
    assert len(ie.forecast(fit, stranger.assign(y=stranger["y"].where(stranger["t"] < 50)))) == 10


def test_relabelling_and_a_bundle_keep_every_level(fit, table, tmp_path):
    swapped = relabel(fit.parameters, [1, 0]).to_dict()
    values = fit.parameters.to_dict()
    assert swapped["sd[go->rest,random(animal)]"] == values["sd[rest->go,random(animal)]"]
    assert swapped["slope[y,go,random(animal)=5]"] == values["slope[y,rest,random(animal)=5]"]
    ie.save_fit(fit, tmp_path)
    loaded = ie.load_fit(tmp_path)
    assert (loaded.aic, loaded.edf, loaded.parameters.to_dict()) == (fit.aic, fit.edf, values)
    pd.testing.assert_frame_equal(ie.random_effects(loaded), ie.random_effects(fit))
    assert ie.score(loaded, table)["log_likelihood"].sum() == pytest.approx(fit.log_likelihood)


def test_the_bootstrap_and_validate_draw_new_levels(fit, table):
    """With the levels held, a mean would vary by its noise alone, which is a sixth as much."""
    error = summary(fit).loc["mu[y,rest]", "se"]
    draws = ie.bootstrap(fit, table, replications=12, workers=1, level=0.8).draws["mu[y,rest]"]
    study = ie.validate(fit, table, replications=12, start="truth", workers=1)
    for values in (draws, study.estimates.query("name == 'mu[y,rest]'")["estimate"]):
        assert len(values) == 12 and 0.45 < values.std() / error < 1.7


def test_a_rival_with_a_random_effect_gains_its_marginal_likelihood():
    table = litters(30, 8, sd=1).assign(pup=lambda rows: np.arange(len(rows)))
    plain = ie.fit(table, ie.Model(1, id="pup", emissions={"y": "gaussian"}))
    rivals = ie.check(plain, table, group="g", replications=2, workers=1).rivals
    rival = rivals[rivals["rival"].str.contains("random effect")].iloc[0]
    theirs = smf.mixedlm("y ~ 1", table, groups="g").fit(reml=False)
    assert rival["gain"] == pytest.approx(theirs.llf - plain.log_likelihood, abs=0.1)
    assert rival["df"] == 1


def test_check_gives_groups_that_differ_a_random_effect():
    model = HERD.replace(emissions={"y": "gaussian"})
    table = herd(model, sd=2, animals=30)
    plain = ie.fit(table, model.replace(transitions={"inputs": ["x"]}))
    found = ie.check(plain, table, claims=["beta[rest->go,x]"], replications=2, workers=1)
    assert "random(animal)" in found.mended.model.transition_inputs
    assert "a random effect of 'animal' on the moves" in found.next_steps[0]
    (claim,) = found.claims.itertuples()
    assert claim.ci_upper < 0.7 and claim.mended_lower < 0.7 < claim.mended_upper


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"weights": "w"}, r"random\(animal\) together with weights"),
        ({"transitions": {"inputs": ["smooth(x):random(animal)"]}}, "the product of smooth"),
        ({"classes": {"count": 2, "inputs": ["smooth(x)"]}}, "not supported for the classes"),
        ({"transitions": {"inputs": ["animal"]}}, "can be used only as random"),
        ({"transitions": {"inputs": ["random(x)"]}}, "levels are over the limit of 1,000"),
        ({"transitions": {"inputs": ["smooth(trip)"]}}, "needs over 2 distinct values"),
        ({"transitions": {"inputs": ["(1 | animal)"]}}, r'Write "random\(animal\)"'),
        ({"transitions": {"inputs": ['s(animal, bs = "re")']}}, r'Write "random\(animal\)"'),
        ({"emissions": {"y": output("gaussian", "x", shared=["sigm"])}}, "Did you mean 'sigma'"),
    ],
)
def test_what_cannot_be_fitted_is_refused_by_name(table, keys, message):
    with pytest.raises(ie.InputError, match=message):
        ie.fit(table, HERD.replace(**keys))


def test_what_cannot_be_asked_is_refused_by_name(fit, table):
    with pytest.raises(ie.InputError, match="not supported with a smooth or a random effect"):
        ie.compare(fit, ie.fit(table, HERD.replace(emissions={"y": "gaussian"}), start_from=fit))
    with pytest.raises(ie.InputError, match="holds the levels of a random effect"):
        ie.whatif(fit, table, set={"animal": 3})
    daily = ie.fit(table, HERD.replace(transitions={"inputs": ["random(day)"]}), start_from=fit)
    with pytest.raises(ie.InputError, match="changes within a sequence"):
        ie.sojourn(daily)


def test_select_takes_what_is_shared_and_counts_effective_parameters(table):
    y = output("gaussian", "random(animal)", shared=["sigma"])
    criteria = ie.select(
        table.query("t < 40"),
        HERD.replace(states=1, transitions={}, emissions={"y": y}),
        [1, 2],
        starts=3,
    )
    assert criteria["bic"].idxmin() == 1 and 35 < criteria["n_parameters"][1] < 52


if __name__ == "__main__":
    print(curved().to_csv(index=False))
