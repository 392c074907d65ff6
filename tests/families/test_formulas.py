"""Every family's formulas, against SciPy, finite differences and its own draws."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest
from _families import DRAWS, check_derivatives, check_family
from scipy import special, stats

from iohmm_evac.families.continuous import MU, SIGMA, StudentT
from iohmm_evac.families.discrete import Binomial
from iohmm_evac.families.family import Family, Predictor
from iohmm_evac.families.multivariate import MultivariateGaussian
from iohmm_evac.families.registry import FAMILIES
from iohmm_evac.families.zero_inflation import ExtraZeros, Truncated


class Case(NamedTuple):
    reference: Callable  # from the predictors to SciPy's distribution
    family: Family | None = None  # if it is not the one in FAMILIES under the case's name
    centre: tuple[float, ...] = (0,)  # of the random predictors
    cautious: bool = False  # whether a step's curvature may be too large


def categorical(*logits):
    return stats.rv_discrete(values=(range(3), special.softmax(logits)))


def ordinal(first, *gaps):
    cuts = first + np.cumsum([0, *np.log1p(np.exp(gaps))])
    return stats.rv_discrete(values=(range(4), np.diff([0, *special.expit(cuts), 1])))


def von_mises(mu, log_kappa, turn):
    """SciPy's circle, cut open at -pi, where our distribution function begins."""
    mean = np.angle(np.exp(1j * (mu + 2 * np.arctan(turn))))
    law = stats.vonmises(np.exp(log_kappa), mean)
    return SimpleNamespace(
        logpdf=law.logpdf, cdf=lambda y: law.cdf(y) - law.cdf(-np.pi), mean=lambda: mean
    )


def wrapped_cauchy(mu, logit, turn):
    """SciPy's lives on 0 to 2 pi, about a mean of 0."""
    mean = np.angle(np.exp(1j * (mu + 2 * np.arctan(turn))))
    law = stats.wrapcauchy(special.expit(logit))

    def unwrapped(y):
        turns, rest = np.divmod(y - mean, 2 * np.pi)
        return turns + law.cdf(rest)

    return SimpleNamespace(
        logpdf=lambda y: law.logpdf((y - mean) % (2 * np.pi)),
        cdf=lambda y: unwrapped(y) - unwrapped(-np.pi),
        mean=lambda: mean,
    )


def with_hurdle(name):
    def reference(*eta):
        law = CASES[name].reference(*eta[:-1])
        zero = special.expit(eta[-1])
        rest = (1 - zero) / law.sf(0)
        return SimpleNamespace(
            logpmf=lambda y: np.log(np.where(y == 0, zero, rest * law.pmf(y))),
            cdf=lambda y: 1 - rest * law.sf(y),
            mean=lambda: rest * law.mean(),
        )

    return Case(reference, ExtraZeros(Truncated(FAMILIES[name])), cautious=True)


def with_zeros(name):
    """SciPy has no extra zeros, so we write out the mixture around its base."""

    def reference(*eta):
        law = CASES[name].reference(*eta[:-1])
        zero = special.expit(eta[-1])
        return SimpleNamespace(
            logpmf=lambda y: np.log(zero * (y == 0) + (1 - zero) * law.pmf(y)),
            logpdf=lambda y: np.log(np.where(y == 0, zero, (1 - zero) * law.pdf(y))),
            cdf=lambda y: zero + (1 - zero) * law.cdf(y),
            mean=lambda: (1 - zero) * law.mean(),
        )

    base = FAMILIES[name]
    return Case(reference, ExtraZeros(base), cautious=base.discrete)


CASES = {
    "bernoulli": Case(lambda a: stats.bernoulli(special.expit(a))),
    "binomial": Case(lambda a: stats.binom(7, special.expit(a)), Binomial(7)),
    "poisson": Case(lambda a: stats.poisson(np.exp(a))),
    "negative_binomial": Case(lambda a, b: stats.nbinom(np.exp(-b), special.expit(-a - b))),
    "categorical": Case(categorical),
    "ordinal": Case(ordinal),
    "gaussian": Case(lambda mu, b: stats.norm(mu, np.exp(b))),
    "lognormal": Case(lambda mu, b: stats.lognorm(np.exp(b), scale=np.exp(mu))),
    "student_t": Case(lambda mu, b, c: stats.t(np.exp(c), mu, np.exp(b))),
    "gamma": Case(lambda a, b: stats.gamma(np.exp(b), scale=np.exp(a - b))),
    # Below a precision of 2, many of a beta's draws are closer to 1 than a float can tell.
    "beta": Case(lambda a, b: stats.beta(*np.exp(b) * special.expit([a, -a])), centre=(0, 2)),
    "von_mises": Case(von_mises),
    "wrapped_cauchy": Case(wrapped_cauchy),
    "weibull": Case(lambda a, b: stats.weibull_min(np.exp(b), scale=np.exp(a))),
    "weibull_with_zeros": with_zeros("weibull"),
    "poisson_with_hurdle": with_hurdle("poisson"),
    "negative_binomial_with_hurdle": with_hurdle("negative_binomial"),
    "gamma_with_zeros": with_zeros("gamma"),
    "lognormal_with_zeros": with_zeros("lognormal"),
    "negative_binomial_with_zeros": with_zeros("negative_binomial"),
}


@pytest.mark.parametrize("name", CASES)
def test_a_familys_formulas_are_right(name):
    reference, family, centre, cautious = CASES[name]
    check_family(family or FAMILIES[name], reference, np.random.default_rng(0), centre, cautious)


def test_every_family_of_one_column_has_a_case():
    assert FAMILIES.keys() - CASES.keys() == {"multivariate_gaussian"}


def test_the_checks_catch_a_wrong_role():
    class Mistaken(StudentT):
        predictors = (MU, SIGMA, Predictor("df", "log", "scale", has_inputs=False))

    with pytest.raises(AssertionError, match="a predictor has the wrong role"):
        check_family(Mistaken(), CASES["student_t"].reference, np.random.default_rng(0))


def test_the_multivariate_gaussians_formulas_are_right_with_missing_cells():
    rng = np.random.default_rng(0)
    family = MultivariateGaussian(3)
    means = np.array([1.0, -2, 0])
    sigmas = np.array([1, 2, 0.5])
    correlations = np.array([[1, 0.6, -0.3], [0.6, 1, 0.2], [-0.3, 0.2, 1]])
    rho = correlations[np.triu_indices(3, 1)]
    eta = np.concatenate([means, np.log(sigmas), np.arctanh(rho)])[:, None]
    y = family.sample(eta.repeat(DRAWS, axis=1), rng)
    np.testing.assert_allclose(np.corrcoef(y.T), correlations, atol=5 / np.sqrt(DRAWS))

    y[rng.random(y.shape) < 0.2] = np.nan
    covariance = correlations * np.outer(sigmas, sigmas)
    for row, log_density in zip(y[:50], family.log_density(y, eta)[:50], strict=True):
        if (seen := ~np.isnan(row)).any():
            law = stats.multivariate_normal(means[seen], covariance[np.ix_(seen, seen)])
            assert np.isclose(log_density, law.logpdf(row[seen]))
    check_derivatives(family, y, eta)
