import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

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
    assert_allclose(null.pvalues(z, alternative="less"), law.cdf(z))
    assert_allclose(null.pvalues(z, alternative="greater"), law.sf(z))
    assert_allclose(null.pvalues(z), 2 * np.minimum(law.cdf(z), law.sf(z)))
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
    assert not null.model_ok and null.null_fraction == pytest.approx(0.9, abs=0.01)
    assert null.local_fdr(z[9000:]).max() < 0.05 and null.local_fdr(z[:9000]).mean() > 0.7
