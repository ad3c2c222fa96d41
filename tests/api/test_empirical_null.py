import warnings

import numpy as np
import pytest
from helpers import gaussian, shifted, standard
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats

import meanshift_fast as msf
from meanshift_fast.datasets import make_contaminated


@pytest.mark.parametrize("adversary", ["point", "two_sided"])
def test_the_centre_with_30_percent_shifted_by_2(adversary):
    nulls = [
        msf.empirical_null(make_contaminated(20_000, 1, adversary=adversary, shift=2.0, rng=s).X[:, 0])
        for s in range(20)
    ]
    assert np.sqrt(np.mean([null.mean**2 for null in nulls])) < 0.06
    assert np.mean([null.scale for null in nulls]) == pytest.approx(1, abs=0.03)
    assert np.mean([null.null_fraction for null in nulls]) == pytest.approx(0.7, abs=0.03)


@pytest.mark.parametrize("adversary", ["point", "two_sided", "ray"])
def test_selection_by_local_fdr_holds_its_rate(adversary):
    proportions, powers = [], []
    for seed in range(15):
        X, _, shifted = make_contaminated(10_000, 1, contamination=0.15, adversary=adversary, mean=0.3, cov=2, rng=seed)
        fdr = msf.empirical_null(X[:, 0]).local_fdr(X[:, 0])
        order = np.argsort(fdr)
        chosen = order[np.cumsum(fdr[order]) <= 0.1 * np.arange(1, len(fdr) + 1)]
        proportions.append((~shifted[chosen]).mean())
        powers.append(shifted[chosen].sum() / shifted.sum())
    assert np.mean(proportions) < 0.11 and np.mean(powers) > 0.5


def test_pvalues():
    z = np.random.default_rng(0).normal(1, 2, 5000)
    null = msf.empirical_null(z)
    law = stats.norm(null.mean, null.scale)
    assert_allclose(null.pvalues(z, alternative="less"), law.cdf(z), atol=3e-4)
    assert_allclose(null.pvalues(z, alternative="greater"), law.sf(z), atol=3e-4)
    assert (null.pvalues(z) > 2 * np.minimum(law.cdf(z), law.sf(z))).all()  # for the null's own uncertainty
    assert null.pvalues(null.mean) == 1 and null.local_fdr(1e300) == 0
    with pytest.raises(ValueError, match=r"alternative.*'up'"):
        null.pvalues(z, alternative="up")


def test_columns_are_fitted_one_by_one_and_omit_their_own_gaps():
    Z = make_contaminated(4000, 3, shift=6.0, mean=[0, 5, -5]).X
    Z[:50, 1] = np.nan
    null = msf.empirical_null(Z, nan_policy="omit")
    alone = msf.empirical_null(Z[50:, 1])
    assert_array_equal(null.n_omitted, [0, 50, 0])
    assert_allclose([null.mean[1], null.scale[1]], [alone.mean, alone.scale])
    assert_allclose(null.local_fdr(Z)[50:, 1], alone.local_fdr(Z[50:, 1]))
    assert_array_equal(np.isnan(null.pvalues(Z)), np.isnan(Z))


def test_a_given_scale_is_kept_unless_contradicted():
    z = make_contaminated(10_000, 1, cov=4.0, shift=4.0).X[:, 0]
    assert msf.empirical_null(z, scale=2).scale == 2
    with pytest.warns(msf.ModelWarning, match="contradict"):
        assert msf.empirical_null(z, scale=6).scale == pytest.approx(2, abs=0.1)


def test_local_fdr_when_the_null_is_not_gaussian():
    rng = np.random.default_rng(0)
    z = np.concatenate([rng.uniform(-2, 2, 9000), rng.normal(8, 1, 1000)])
    with pytest.warns(msf.ModelWarning):
        null = msf.empirical_null(z)
    assert not null.model_ok and null.null_fraction >= 0.89
    assert np.median(null.local_fdr(z[9000:])) < 0.05 and null.local_fdr(z[:9000]).mean() > 0.7


def efrons_false_discoveries(z, real):
    """By Benjamini and Hochberg's rule, under the Gaussian that fits a central window."""
    kept = z[np.abs(z - np.median(z)) < 1.5 * stats.iqr(z, scale="normal")]

    def loss(p):
        return np.log(np.ptp(stats.norm.cdf([kept.min(), kept.max()], *p))) - stats.norm.logpdf(kept, *p).mean()

    law = stats.norm(*optimize.minimize(loss, [0, 1], method="Nelder-Mead").x)
    return np.sum((stats.false_discovery_control(2 * np.minimum(law.cdf(z), law.sf(z))) <= 0.1) & ~real)


@pytest.mark.filterwarnings("ignore::meanshift_fast.ModelWarning")
@pytest.mark.parametrize("law", [stats.gamma(100), stats.t(30), stats.t(10)], ids=["skew", "t30", "t10"])
@pytest.mark.parametrize("share", [0, 0.05])
def test_an_imperfect_null_makes_no_more_false_discoveries_than_efrons(law, share):
    real, ours, theirs = np.arange(10_000) < share * 10_000, [], []
    for seed in range(8):
        z = standard(law, 10_000, seed) + real * np.random.default_rng(seed).choice([3.5, 3.5, -3.5], 10_000)
        found = msf.empirical_null(z).qvalues(z) <= 0.1
        ours.append(np.sum(found & ~real))
        theirs.append(max(efrons_false_discoveries(z, real), np.sum(found & real) / 9))
    assert np.mean(ours) < 1.2 * (np.mean(theirs) + 5)


@pytest.mark.filterwarnings("ignore::meanshift_fast.ModelWarning")
@pytest.mark.parametrize("dof", [6, 10])
def test_a_heavy_tailed_null_is_not_split_into_near_groups(dof):
    for seed in range(60):
        rng = np.random.default_rng(seed)
        z = rng.standard_t(dof, 10_000) + (rng.random(10_000) < 0.05) * rng.choice([3.5, 3.5, -3.5], 10_000)
        null = msf.empirical_null(z)
        assert null.null_fraction > 0.7 and abs(null.mean) < 0.1


@pytest.mark.parametrize("share", [0, 0.05])
def test_inflation_under_a_given_scale_is_refitted(share):
    for seed in range(8):
        z = shifted(1.2 * gaussian(10_000, seed), share, 3.5)
        with pytest.warns(msf.ModelWarning, match="contradict scale"):
            assert msf.empirical_null(z, scale=1).scale == pytest.approx(1.2, abs=0.06)


@pytest.mark.parametrize("hits", [[], [6], [5, 5, 5], [9, -7]])
def test_the_local_rate_never_rises_along_a_tail(hits):
    null, z = msf.empirical_null(np.r_[hits, gaussian(10_000)]), np.linspace(0, 40, 401)
    for side in (1, -1):
        rates = null.local_fdr(null.mean + side * z)
        assert np.diff(rates).max() <= 1e-6 and rates[20] > 0.95 and rates[60] < 0.01


def test_q_values_are_benjamini_and_hochbergs_times_the_null_fraction():
    z = shifted(gaussian(50_000), 0.1, 3)
    null = msf.empirical_null(z)
    q, expected = null.qvalues(z), null.null_fraction * stats.false_discovery_control(null.pvalues(z))
    assert_allclose(q[q > 1e-4], expected[q > 1e-4], rtol=0.1)
    assert null.qvalues(z[7]) == q[7]


def test_infinite_values_are_far_and_an_empty_column_spoils_no_other():
    Z = np.c_[np.r_[np.inf, -np.inf, gaussian(3000)], np.full(3002, np.nan)]
    null = msf.empirical_null(Z, nan_policy="omit")
    assert null.n_samples.tolist() == [3002, 0] and np.isnan(null.mean).tolist() == [False, True]
    assert null.pvalues(Z)[:2, 0].tolist() == null.local_fdr(Z)[:2, 0].tolist() == [0, 0]
    assert null.zscores(Z)[:2, 0].tolist() == [np.inf, -np.inf] and np.isnan(null.qvalues(Z)[:, 1]).all()
    assert 1 < null.stderr[0] * 3000**0.5 < 1.4  # the central values alone place it


def test_a_learned_null_has_heavy_tails_of_its_own():
    law = stats.t(4)
    z = shifted(law.rvs(40_000, random_state=0), 0.1, 9)
    null, grid = msf.empirical_null(z, noise="auto"), np.array([-12.0, -4, -1, 0.3, 3])
    assert null.noise == "empirical" and null.null_fraction == pytest.approx(0.9, abs=0.005)
    assert_allclose(null.pvalues(grid, "less"), law.cdf(grid), rtol=0.25, atol=1e-4)
    assert np.mean(np.arange(40_000)[null.qvalues(z) <= 0.1] >= 4000) < 0.12


def test_workers_and_progress(capsys):
    Z = make_contaminated(2000, 5, shift=8.0).X
    with warnings.catch_warnings(action="ignore", category=msf.ModelWarning):
        assert_array_equal(msf.empirical_null(Z, workers=1).mean, msf.empirical_null(Z, workers=3, progress=True).mean)
    assert "empirical_null" in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore::meanshift_fast.ModelWarning")
@pytest.mark.parametrize("n", [300, 1000])
@pytest.mark.parametrize("law", [stats.logistic(), stats.t(5), stats.gennorm(1.6)])
def test_a_learned_null_with_heavy_tails_seldom_makes_a_discovery(law, n):
    z = standard(law, (n, 300))
    assert (msf.empirical_null(z, noise="auto").qvalues(z) <= 0.1).any(axis=0).mean() < 0.15
