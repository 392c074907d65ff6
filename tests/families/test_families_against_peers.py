"""The further families, lags and known states, against statsmodels, SciPy and hmmlearn."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from _panels import by_name, drawn
from hmmlearn.hmm import GaussianHMM
from scipy import optimize, special, stats
from statsmodels.discrete.truncated_model import TruncatedLFNegativeBinomialP, TruncatedLFPoisson
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.othermod.betareg import BetaModel

import iohmm_evac as ie

pytestmark = pytest.mark.filterwarnings("error::iohmm_evac.FitWarning")
N = 1_500
X = np.random.default_rng(1).normal(40, 5, N)
Z, DESIGN = (X - 40) / 5, sm.add_constant(X)
TIGHT = {"disp": False, "method": "newton", "maxiter": 200}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def one_state(y, family, more=None, **keys):
    """The fit, with its estimates and standard errors on the link scale."""
    table = pd.DataFrame({"y": y, "x": X, **(more or {})})
    fit = ie.fit(table, ie.Model(1, emissions={"y": {"family": family, **keys}}), tolerance=1e-11)
    layout, vector = fit.parameters.layout, fit.parameters.vector
    errors = np.linalg.norm(layout.link_jacobian(vector) @ fit.uncertainty.root, axis=1)
    return fit, layout.link_values(vector)[1:], errors[1:]


def assert_agree(ours, theirs, order=slice(None)):
    fit, estimates, errors = ours
    assert fit.log_likelihood == pytest.approx(theirs.llf, abs=1e-6)
    np.testing.assert_allclose(estimates[order], theirs.params, rtol=1e-4, atol=1e-6)
    np.testing.assert_allclose(errors[order], theirs.bse, rtol=2e-3)


def test_gamma(rng):
    y = rng.gamma(2.5, 300 * np.exp(0.4 * Z))
    shape, _, scale = stats.gamma.fit(y, floc=0)
    fit, estimates, _ = one_state(y, "gamma")
    np.testing.assert_allclose(np.exp(estimates), [shape * scale, shape], rtol=1e-6)
    assert fit.log_likelihood == pytest.approx(stats.gamma.logpdf(y, shape, 0, scale).sum())
    theirs = sm.GLM(y, DESIGN, sm.families.Gamma(sm.families.links.Log())).fit(tol=1e-12)
    np.testing.assert_allclose(one_state(y, "gamma", inputs=["x"])[1][:2], theirs.params, 1e-5)


def test_beta(rng):
    y = rng.beta(6 * special.expit(Z / 2), 6 * special.expit(-Z / 2))
    assert_agree(one_state(y, "beta", inputs=["x"]), BetaModel(y, DESIGN).fit(**TIGHT))


@pytest.mark.parametrize("mean", [0.5, np.pi - 0.001, -3])
def test_von_mises(rng, mean):
    kappa, mu, _ = stats.vonmises.fit(y := rng.vonmises(mean, 2, N), fscale=1)
    np.testing.assert_allclose(one_state(y, "von_mises")[1], [mu, np.log(kappa)], rtol=1e-6)

    def loss(p):
        return -stats.vonmises.logpdf(y, np.exp(p[1]), p[0] + 2 * np.arctan(p[2] * u)).sum()

    y = rng.vonmises(mean + 2 * np.arctan(0.4 * (u := Z - Z.mean())), 2)
    best = optimize.minimize(loss, [mean, 0.7, 0.4], tol=1e-9)
    fit, estimates, _ = one_state(y, "von_mises", {"u": u + 7}, inputs=["u"])
    assert fit.log_likelihood == pytest.approx(-best.fun, abs=1e-6)
    np.testing.assert_allclose(estimates, [np.angle(np.exp(1j * best.x[0])), *best.x[1:]], 1e-4)


def test_binomial(rng):
    y = rng.binomial(n := rng.integers(1, 30, N), special.expit(Z - 1))
    theirs = sm.GLM(np.c_[y, n - y], DESIGN, sm.families.Binomial()).fit(tol=1e-12)
    assert_agree(one_state(y, "binomial", {"n": n}, trials="n", inputs=["x"]), theirs)


def test_ordinal(rng):
    codes, levels = (
        np.digitize(Z + rng.logistic(size=N), [-1, 0, 2]),
        ["none", "low", "mid", "high"],
    )
    theirs = OrderedModel(codes, X[:, None], distr="logit").fit(**TIGHT)
    fit, estimates, errors = one_state(
        np.take(levels, codes), "ordinal", levels=levels, inputs=["x"]
    )
    assert fit.log_likelihood == pytest.approx(theirs.llf, abs=1e-6)
    cuts = theirs.model.transform_threshold_params(theirs.params)[1:-1]
    np.testing.assert_allclose(estimates, [cuts[0], theirs.params[0], *cuts[1:]], rtol=1e-4)
    gradient = np.array([0, 1, *np.exp(theirs.params[2:])])  # of their last cut
    last = np.sqrt(gradient @ theirs.cov_params() @ gradient)
    np.testing.assert_allclose(errors[[1, 0, 3]], [*theirs.bse[:2], last], rtol=2e-3)
    assert list(by_name(fit).index[1:3]) == ["cut[y=none,S1]", "slope[y,S1,x]"]


@pytest.mark.parametrize("scale", [1e-6, 1, 1e9])
def test_an_exposure(rng, scale):
    hours = rng.uniform(0.5, 8, N)
    y, more = rng.poisson(hours * np.exp(Z / 3) * rng.gamma(3, 1 / 3, N)), {"n": scale * hours}
    theirs = sm.Poisson(y, DESIGN, exposure=more["n"]).fit(**TIGHT)
    assert_agree(one_state(y, "poisson", more, exposure="n", inputs=["x"]), theirs)
    start = [*theirs.params, 0.3]
    theirs = sm.NegativeBinomialP(y, DESIGN, exposure=more["n"]).fit(start, **TIGHT)
    fit, estimates, _ = one_state(y, "negative_binomial", more, exposure="n", inputs=["x"])
    assert fit.log_likelihood == pytest.approx(theirs.llf, abs=1e-6)
    np.testing.assert_allclose([*estimates[:2], np.exp(estimates[2])], theirs.params, rtol=1e-4)


def test_extra_zeros_in_counts(rng):
    hours, kept = rng.uniform(0.5, 3, N), rng.random(N) > 0.3
    y = kept * rng.poisson(hours * np.exp(Z / 3 + 0.5))
    theirs = sm.ZeroInflatedPoisson(y, DESIGN, exposure=hours).fit([-1, -2, 0.07], **TIGHT)
    fit, estimates, _ = one_state(
        y, "poisson", {"n": hours}, zeros=True, exposure="n", inputs=["x"]
    )
    assert fit.log_likelihood == pytest.approx(theirs.llf, abs=1e-6)
    np.testing.assert_allclose(estimates[[2, 0, 1]], theirs.params, rtol=1e-4)

    y = kept * rng.poisson(rng.gamma(3, np.exp(Z / 3 + 0.5)))
    theirs = sm.ZeroInflatedNegativeBinomialP(y, DESIGN).fit([-1, -1, 0.07, 0.3], **TIGHT)
    fit, estimates, _ = one_state(y, "negative_binomial", zeros=True, inputs=["x"])
    assert fit.log_likelihood == pytest.approx(theirs.llf, abs=1e-6)
    np.testing.assert_allclose(estimates[[3, 0, 1]], theirs.params[:3], rtol=1e-4)


@pytest.mark.parametrize("family", ["gamma", "lognormal", "beta"])
def test_extra_zeros_leave_a_measurements_other_values_alone(rng, family):
    y, zero = rng.beta(2, 5, N), np.arange(N) % 5 == 0
    fit, estimates, errors = one_state(y * ~zero, family, zeros=True, inputs=["x"])
    rest, expected, _ = one_state(np.where(zero, np.nan, y), family, inputs=["x"])
    np.testing.assert_allclose(estimates, [*expected, special.logit(0.2)], rtol=1e-4)
    assert errors[-1] == pytest.approx(1 / np.sqrt(N * 0.2 * 0.8))
    coin = stats.bernoulli.logpmf(zero, 0.2).sum()
    assert fit.log_likelihood == pytest.approx(rest.log_likelihood + coin, abs=1e-6)


def test_a_multivariate_gaussian_is_hmmlearns_full_covariance():
    joint = {"all": {"family": "multivariate_gaussian", "columns": list("abc")}}
    model, table = ie.Model(2, id="id", emissions=joint), pd.DataFrame({"id": np.arange(N) // 30})
    values = {"alpha[S1->S2]": -2, "alpha[S2->S1]": -1.5, "mu[a,S2]": 2, "mu[c,S1]": 1_000}
    values |= {"mu[c,S2]": 1_010, "sigma[c,S1]": 30, "sigma[c,S2]": 20, "rho[a:b,S1]": 0.7}
    table = drawn(model, values | {"rho[b:c,S2]": -0.5}, table.assign(a=0, b=0, c=0))
    fit, data = ie.fit(table, model, tolerance=1e-10), (table[list("abc")].to_numpy(), [30] * 50)
    peer = GaussianHMM(2, "full", covars_prior=0, n_iter=2_000, tol=1e-10, init_params="stc")
    peer.random_state, peer.means_ = 0, np.array([[0, 0, 1_000], [2, 0, 1_010.0]])
    assert fit.log_likelihood == pytest.approx(peer.fit(*data).score(*data), abs=1e-5)
    found = fit.parameters.to_dict()
    for state, means, covariance in zip(model.states, peer.means_, peer.covars_, strict=True):
        sigmas = np.sqrt(np.diag(covariance))
        rho = (covariance / np.outer(sigmas, sigmas))[np.triu_indices(3, 1)]
        ours = [value for name, value in found.items() if name.endswith(f",{state}]")]
        np.testing.assert_allclose(ours, [*means, *sigmas, *rho], atol=1e-3)
    np.testing.assert_array_equal(fit.posterior_states["state"], peer.predict(*data))


def test_a_lagged_output_is_statsmodels_markov_regression(rng):
    y, state = np.zeros(600), np.cumsum(rng.random(600) < 0.06) % 2
    for t in range(1, 600):
        y[t] = rng.normal(*[(0.7 * y[t - 1], 0.5), (3 - 0.2 * y[t - 1], 1)][state[t]])
    emissions = {"y": {"family": "gaussian", "inputs": ["lag(y)"]}}
    model = ie.Model(2, initial={"stationary": True}, emissions=emissions)
    fit = ie.fit(pd.DataFrame({"y": y}), model, tolerance=1e-10)
    peer = sm.tsa.MarkovRegression(y[1:], 2, exog=y[:-1], switching_variance=True)
    theirs = peer.fit([0.9, 0.1, 0, 3, 0.7, -0.2, 0.25, 1], em_iter=0, gtol=1e-8, maxiter=500)
    assert fit.log_likelihood == pytest.approx(theirs.llf, abs=1e-6)
    assert (fit.n_parameters, fit.data_summary.n_observations) == (8, 599)
    names = ["mu[y,S1]", "mu[y,S2]", "slope[y,S1,lag(y)]", "slope[y,S2,lag(y)]"]
    np.testing.assert_allclose(by_name(fit).loc[names, "estimate"], theirs.params[2:6], atol=1e-4)
    np.testing.assert_allclose(by_name(fit).loc[names, "se"], theirs.bse[2:6], rtol=1e-3)


def test_with_every_state_known_the_moves_are_a_multinomial_logit(rng):
    z, names = np.zeros(N, int), np.array(["a", "b", "c"])
    for t in range(1, N):
        z[t] = np.argmax(np.eye(3)[z[t - 1]] + [0, Z[t], -Z[t] / 2] + rng.gumbel(size=3))
    table = pd.DataFrame({"id": np.arange(N) // 10, "x": X, "z": names[z]})
    model = ie.Model(names, id="id", known="z", transitions={"inputs": ["x"]})
    fit, moved = ie.fit(table, model, tolerance=1e-11), np.arange(N) % 10 > 0
    began = np.bincount(z[~moved])
    total = began @ np.log(began / began.sum())
    for k, origin in enumerate(names):
        rows, order = moved & (np.roll(z, 1) == k), [k, *np.delete(range(3), k)]
        theirs = sm.MNLogit(np.argsort(order)[z[rows]], DESIGN[rows]).fit(**TIGHT)
        ours = by_name(fit).filter(like=f"[{origin}->", axis=0)
        np.testing.assert_allclose(ours["estimate"], theirs.params.T.ravel(), rtol=1e-5)
        np.testing.assert_allclose(ours["se"], theirs.bse.T.ravel(), rtol=1e-5)
        total += theirs.llf
    assert fit.log_likelihood == pytest.approx(total) and fit.n_parameters == 14
    assert fit.posterior_states["label"].tolist() == table["z"].tolist()


def test_weibull(rng):
    y = 300 * rng.weibull(1.7, N)
    shape, _, scale = stats.weibull_min.fit(y, floc=0)
    fit, estimates, _ = one_state(y, "weibull")
    np.testing.assert_allclose(np.exp(estimates), [scale, shape], rtol=1e-5)
    assert fit.log_likelihood == pytest.approx(stats.weibull_min.logpdf(y, shape, 0, scale).sum())


@pytest.mark.parametrize("mean", [0.5, np.pi - 0.001])
def test_wrapped_cauchy(rng, mean):
    def loss(p):
        return -stats.wrapcauchy.logpdf((y - p[0]) % (2 * np.pi), special.expit(p[1])).sum()

    y = np.angle(np.exp(1j * (mean + stats.wrapcauchy.rvs(0.6, size=N, random_state=rng))))
    best = optimize.minimize(loss, [mean, 0.4], tol=1e-9)
    fit, (mu, logit), _ = one_state(y, "wrapped_cauchy")
    assert fit.log_likelihood == pytest.approx(-best.fun, abs=1e-6)
    np.testing.assert_allclose([np.sin(mu - best.x[0]), logit], [0, best.x[1]], atol=1e-4)


@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
@pytest.mark.parametrize("zeros", [0.02, 0.6])  # fewer than the count would have, and more
def test_a_hurdle_is_a_coin_and_a_truncated_count(rng, family, zeros):
    counts = rng.poisson(np.exp(Z / 3 + 0.5) * rng.gamma(3, 1 / 3, (60, N)))
    y = counts[(counts > 0).argmax(axis=0), np.arange(N)] * (rng.random(N) > zeros)
    peer = TruncatedLFPoisson if family == "poisson" else TruncatedLFNegativeBinomialP
    peer, share = peer(y[y > 0], DESIGN[y > 0]), np.mean(y == 0)
    rough = peer.fit([-2, 0.07, 0.3][: 2 + (family != "poisson")], "nm", 5_000, disp=False)
    theirs = peer.fit(rough.params, **TIGHT)
    fit, estimates, errors = one_state(y, family, zeros="hurdle", inputs=["x"])
    coin = stats.bernoulli.logpmf(y == 0, share).sum()
    assert fit.log_likelihood == pytest.approx(theirs.llf + coin, abs=1e-6)
    np.testing.assert_allclose(
        estimates[[0, 1, -1]], [*theirs.params[:2], special.logit(share)], 1e-4
    )
    np.testing.assert_allclose(errors[:2], theirs.bse[:2], rtol=2e-3)


def test_inputs_to_the_scale(rng):
    y = rng.beta(*np.exp(2 + 0.4 * Z) * special.expit([Z / 2, -Z / 2]))
    theirs = BetaModel(y, DESIGN, DESIGN).fit(**TIGHT)
    assert_agree(one_state(y, "beta", inputs=["x"], scale_inputs=["x"]), theirs)


def test_a_ridge_on_an_output_is_ridge_regression(rng):
    y, z = Z / 10 + rng.normal(size=N), (X - X.mean()) / X.std()
    model = ie.Model(
        1,
        emissions={"y": {"family": "gaussian", "inputs": ["x"], "ridge": 500}},
        fixed={"sigma[y,S1]": 1},
    )
    slope = ie.fit(pd.DataFrame({"y": y, "x": X}), model, se="none").parameters.to_dict()
    assert slope["slope[y,S1,x]"] * X.std() == pytest.approx(z @ y / (N + 500 / y.var()), rel=1e-3)


def test_what_the_states_share_is_one_regressions(rng):
    y = 3 * (high := rng.random(N) < 0.4) + Z + rng.normal(size=N)
    table = pd.DataFrame({"y": y, "x": X, "seen": np.where(high, "S2", "S1")})
    output = {"family": "gaussian", "inputs": ["x"], "shared": ["sigma", "x"]}
    fit = ie.fit(table, ie.Model(2, known="seen", emissions={"y": output}), tolerance=1e-11)
    ours, theirs = by_name(fit), sm.OLS(y, np.c_[~high, high, X]).fit()
    names = ["mu[y,S1]", "mu[y,S2]", "slope[y,S1,x]", "slope[y,S2,x]"]
    np.testing.assert_allclose(ours["estimate"][names], theirs.params[[0, 1, 2, 2]], rtol=1e-5)
    np.testing.assert_allclose(ours["se"][names], theirs.bse[[0, 1, 2, 2]], rtol=2e-3)
    sigmas = ours["estimate"][["sigma[y,S1]", "sigma[y,S2]"]]
    np.testing.assert_allclose(sigmas, np.sqrt(theirs.ssr / N), rtol=1e-6)
