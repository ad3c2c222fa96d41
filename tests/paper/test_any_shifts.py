"""One feature with Gaussian noise, and shifts of any law."""

import numpy as np
import pytest
from helpers import codes, rms
from scipy import stats

import meanshift_fast as msf

LAWS = {
    "power tail": lambda rng, m: 1.5 * (1 + rng.pareto(1.2, m)),
    "ray": lambda rng, m: rng.uniform(1.5, 6, m),
    "near and far": lambda rng, m: rng.choice([1.5, 5], m, p=[0.2, 0.8]),
    "rays on both sides": lambda rng, m: rng.uniform(2, 5, m) * rng.choice([1, -2], m, p=[0.7, 0.3]),
}
STATED = [{"scale": 1.0}, {"noise": "gaussian"}]


def draws(law, n, count):
    rng = np.random.default_rng(n)
    x = rng.standard_normal((count, n))
    shifted = rng.random(x.shape) < 0.3
    x[shifted] += LAWS[law](rng, shifted.sum())
    return x


@pytest.mark.parametrize("options", STATED, ids=str)
@pytest.mark.parametrize("law", LAWS)
def test_more_values_remove_shifts_of_any_law(law, options):
    few, many = (msf.robust_location(draws(law, n, 12), 1, **options) for n in (3_000, 300_000))
    assert rms(many.mean) < min(rms(few.mean) / 2.5, 0.04)
    assert many.model_ok.all()
    assert abs(many.contamination.mean() - 0.3) < 0.04


@pytest.mark.filterwarnings("ignore::meanshift_fast.ModelWarning")
@pytest.mark.parametrize("options", STATED, ids=str)
def test_stderr_covers_what_is_left_of_any_shifts(options):
    fits = [msf.robust_location(draws(law, n, 30), 1, **options) for law in LAWS for n in (2_000, 20_000)]
    assert np.mean([np.abs(fit.mean) > 3 * fit.stderr for fit in fits]) < 0.06
    assert np.mean([fit.model_ok for fit in fits]) > 0.95


def test_the_shifts_may_have_a_side_and_the_values_errors():
    x = draws("power tail", 100_000, 6)
    assert rms(msf.robust_location(-x, 1, scale=1.0, side="below").mean) < 0.02
    rng = np.random.default_rng(0)
    errors = rng.lognormal(0, 0.3, x.shape)
    x = rng.standard_normal(x.shape) * errors + (rng.random(x.shape) < 0.3) * LAWS["ray"](rng, x.shape)
    assert rms(msf.robust_location(x, 1, scale=1.0, errors=errors).mean) < 0.02


@pytest.mark.filterwarnings("ignore::meanshift_fast.ModelWarning")
@pytest.mark.parametrize("n", [5_000, 50_000])
def test_a_scale_that_is_too_small_is_not_patched_with_shifts(n):
    x = 1.4 * np.random.default_rng(0).standard_normal((40, n))
    fit = msf.robust_location(x, 1, scale=1.0)
    assert "cov_contradicted" in codes(fit)
    assert np.mean(fit.contamination > 0.05) <= 0.05
    assert rms(fit.mean) < 2 * rms(np.median(x, axis=1))


@pytest.mark.filterwarnings("ignore::meanshift_fast.ModelWarning")
def test_a_real_null_keeps_its_heavy_tails():
    z = stats.t(8).rvs((20_000, 10), random_state=0)
    assert np.median(msf.empirical_null(z).scale) > 1
