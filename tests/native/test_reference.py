"""Every instruction set against the NumPy reference, on random inputs."""

from functools import cache

import numpy as np
import pytest
import reference
from helpers import codes

from meanshift_fast._model.feature import Stated
from meanshift_fast._univariate.feature import fit_values

DRAWS = 100
OPTIONS = {
    "default": Stated(),
    "mean": Stated(plain_mean=True),
    "scale": Stated(scale=1.0),
    "gaussian": Stated(gaussian=True),
    "side": Stated(side=1),
    "errors": Stated(),
}


def random_values(rng, n):
    noise = [
        rng.standard_normal(n),
        rng.standard_normal(n),
        rng.standard_t(4, n),
        rng.gamma(2, size=n),
        rng.uniform(-2, 2, n),
        rng.lognormal(0, 1.5, n),
        rng.poisson(rng.uniform(0.1, 6), n) / rng.choice([1, 100, 0.7]),
        rng.poisson(1, n) + rng.normal(0, 0.01, n),
        rng.lognormal(1, 0.5, n) * (rng.random(n) < rng.uniform(0.3, 0.9)),
        np.where(rng.random(n) < 0.2, 0.3, rng.standard_normal(n)),
    ][rng.integers(10)]
    shifts = [np.full(n, rng.uniform(2, 8)), 2 + rng.exponential(5, n), rng.choice([-4.0, 5.0], n), np.full(n, 1e4)]
    return noise + (rng.random(n) < rng.choice([0, 0.1, 0.25, 0.4])) * shifts[rng.integers(4)]


@cache
def fitted_by_reference(option):
    rng = np.random.default_rng(list(OPTIONS).index(option))
    fits = []
    for _ in range(DRAWS):
        n = int(np.exp(rng.uniform(np.log(3), np.log(3000))))
        errors = rng.lognormal(0, 0.6, n) if option == "errors" else None
        values = random_values(rng, n) * (1 if errors is None else errors)
        fits.append((values, errors, reference.fit(values, errors, OPTIONS[option])))
    return fits


@pytest.mark.parametrize("option", OPTIONS)
def test_the_kernels_give_the_references_answer(option):
    """Single precision can send a curve's fit along another path, so a few may differ by part of a standard error.
    So can a deconvolution of values that are not Gaussian, whose optimum is flat."""
    differences = []
    knot_differences = []
    same_doubts = []
    for values, errors, expected in fitted_by_reference(option):
        found = fit_values(values, errors, OPTIONS[option])
        apart = np.subtract([found.mean, found.stderr], [expected.mean, expected.stderr]) / (expected.stderr + 1e-9)
        scale = (found.scale - expected.scale) / (expected.scale + 1e-9)
        knots = np.array(found.answer["knots"]) - expected.knots / (expected.scale or np.inf)
        knot_differences.append(np.abs(knots).max())
        differences.append(np.abs([*apart, scale, found.contamination - expected.contamination]).max())
        same_doubts.append({"no_majority", "unsettled", "lopsided_tails"} & set(codes(found)) == expected.codes)
    assert np.quantile(differences, 0.9) < 1e-3
    assert np.quantile(differences, 0.92 if option == "gaussian" else 0.98) < 0.01
    assert max(differences) < (1 if option == "gaussian" else 0.5)
    assert np.quantile(knot_differences, 0.9) < 0.01
    assert np.mean(same_doubts) >= 0.98
