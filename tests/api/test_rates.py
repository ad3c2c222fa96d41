"""The error rates that discoveries and intervals promise, by seeded simulation."""

import numpy as np
import pytest
from helpers import gaussian, standard
from scipy import stats

import meanshift_fast as msf

pytestmark = pytest.mark.filterwarnings("ignore::meanshift_fast.ModelWarning")


def rare_counts(shape, rng):
    expected = np.exp(rng.uniform(np.log(0.3), np.log(80), shape))
    k = rng.poisson(expected)
    return stats.norm.isf(stats.poisson.sf(k, expected) + stats.poisson.pmf(k, expected) / 2)


NULLS = {
    "gaussian": lambda shape, rng: rng.standard_normal(shape),
    "zeros": lambda shape, rng: rng.standard_normal(shape) * (rng.random(shape) > 0.05),
    "rounded": lambda shape, rng: rng.standard_normal(shape).round(1),
    "rare counts": rare_counts,
    "skewed": lambda shape, rng: standard(stats.gamma(100), shape),
}


@pytest.mark.parametrize("n", [30, 100, 1000])
@pytest.mark.parametrize("name", ["gaussian", "zeros", "rounded"])
def test_when_nothing_is_real_a_discovery_is_rare(name, n):
    z = NULLS[name]((n, 600), np.random.default_rng(n))
    assert (msf.empirical_null(z).qvalues(z) <= 0.1).any(axis=0).mean() < 0.14


@pytest.mark.parametrize("n", [150, 5000])
@pytest.mark.parametrize("effect", ["at 3.5", "wide"])
@pytest.mark.parametrize("name", NULLS)
def test_the_false_share_holds_and_never_floods(name, effect, n):
    rng, shape = np.random.default_rng(n), (n, 60_000 // n + 20)
    real = rng.random(shape) < 0.15
    z = NULLS[name](shape, rng) + real * (
        rng.normal(0, 3, shape) if effect == "wide" else rng.choice([-3.5, 3.5], shape)
    )
    found = msf.empirical_null(z).qvalues(z) <= 0.1
    false, true = (found & ~real).sum(axis=0), (found & real).sum(axis=0)
    assert np.mean(false / np.maximum(false + true, 1)) < 0.125 and np.mean(false > true / 2 + 10) < 0.01
    assert true.sum() > (0.2 if effect == "wide" else 0.45) * real.sum()


@pytest.mark.parametrize("side", [None, "above"])
@pytest.mark.parametrize("noise", ["gaussian", "auto"])
def test_every_rate_is_monotone_in_the_distance_from_the_null(noise, side):
    null = msf.empirical_null(
        np.r_[np.zeros(300), standard(stats.t(8), 5000), 4 + gaussian(700)], noise=noise, side=side
    )
    for rate in (null.qvalues, null.local_fdr, null.pvalues):
        for z in (np.linspace(0.3, 30, 500), np.linspace(-0.3, -30, 500))[: 1 if side else 2]:
            assert np.diff(rate(z)).max() <= 1e-12
    assert side is None or null.qvalues(-9.0) > 0.5


@pytest.mark.parametrize(
    "law",
    [stats.poisson(0.1), stats.bernoulli(0.3), stats.binom(4, 0.55), stats.gamma(1.5), stats.lognorm(0.5)],
    ids=lambda law: law.dist.name,
)
@pytest.mark.parametrize("n", [40, 400])
def test_intervals_cover_on_ordinary_values(law, n):
    x = law.rvs((n, 40), random_state=n)
    interval = msf.mean_interval(x := x[:, np.ptp(x, axis=0) > 0])
    assert np.mean((interval.low <= law.mean()) & (law.mean() <= interval.high)) >= 0.925
    assert (interval.low < interval.high).all()
